"""Taking away what a task runner or a container puts before each line, so that the rules see a tool's own output."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from cimend.logs.steps import Step
from cimend.logs.text import Log

SAMPLE_BYTES = 32 << 10
LEAST_LINES = 4
MAX_PREFIXES = 200

# As in `web-1  | `, `[api] `, `@shop/cart:test: `, `packages/cart test: ` and `cart: `.
_NAME = rb"[A-Za-z@][\w@/.#-]{0,80}"
_PREFIX = rb"%b {1,40}\||\[[\w@/.: #-]{1,60}\]|%b(?:[: ][a-z][\w:-]{0,40})?:" % (_NAME, _NAME)
_LINE = re.compile(rb"\n(%b)(?:(?=\n)|( )( ?))" % _PREFIX)
# These belong to a tool's own output, and the rules expect them.
_OWN = re.compile(
    rb"(?i)\W*(?:error|fatal|warn\w*|info|debug|note|hint|help|fail\w*|pass\w*|ok|pipeline|junit\w*|ant:\w+|gw\d+"
    rb"|xunit.*|cimend|stdout|stderr|expected|actual|got|message|with|env)\W*|.*\.\w+:\d.*|.*(?:Error|Exception):"
)


def of(log: Log, step: Step) -> list[bytes]:
    """Returns the step's prefixes. Most steps have none, which their last lines are enough to show."""
    blocks = [block for block in log.blocks if block.first <= step.last and step.output < block.first + block.count]
    if not blocks:
        return []
    last = b"\n".join(blocks[-1].data.split(b"\n")[: step.last - blocks[-1].first + 1])
    if not _found(((blocks[-2].data if blocks[1:] else b"") + b"\n" + last)[-SAMPLE_BYTES:]):
        return []
    return list(dict.fromkeys(name for block in blocks[-16:] for name in _found(block.data)))[:MAX_PREFIXES]


def without(log: Log, prefixes: Sequence[bytes]) -> Log:
    """Returns a log with the same line numbers."""
    if not prefixes:
        return log
    prefix = re.compile(rb"\n(?:%b)(?: |(?=\n))" % b"|".join(map(re.escape, prefixes)))
    blocks = [replace(block, data=prefix.sub(b"\n", b"\n%b\n" % block.data)[1:-1]) for block in log.blocks]
    return Log(blocks, left_out=log.left_out, titles=log.titles)


def name(whole: bytes, rest: bytes) -> str:
    return re.sub(rb"[\W\d_]+", b" ", whole.removesuffix(rest)).decode().strip()


def _found(data: bytes) -> list[bytes]:
    """A prefix carries whole output, with its empty or indented lines. A label, such as "Running:", carries none."""
    seen = Counter(_LINE.findall(b"\n%b\n" % data))
    said, laid_out = Counter[bytes](), set[bytes]()
    for (name, space, indent), count in seen.items():
        said[name] += count * bool(space)
        if indent or not space or name.endswith((b"|", b"]")) or name.count(b":") > 1:
            laid_out.add(name)
    return [name for name in sorted(laid_out) if said[name] >= LEAST_LINES and not _OWN.fullmatch(name)]
