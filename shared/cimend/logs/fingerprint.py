"""Fingerprints, which decide whether two failures are the same."""

import re
from collections.abc import Callable, Collection, Sequence

from cimend.core.values import derive_id
from cimend.logs.hits import Hit
from cimend.logs.shapes import essence
from cimend.logs.text import Log

# Fingerprints are stored. Raise this with any change that gives an old log a new one.
VERSION = 2
CONTEXT_LINES = 2

ADDRESS = re.compile(r"0x[0-9a-fA-F]{8,}|\b[0-9a-f]{8}-[0-9a-f-]{27}\b|/tmp/[^\s\]]+")


def keys(
    log: Log, causes: Sequence[Hit], lines: Sequence[int], diff: Sequence[int], prefix: Callable[[int], str]
) -> set[str]:
    """One key for each error: those of known tools, and either a diff's changes or the lines that were chosen."""
    changes = [number for number in diff if log.line(number).startswith((b"-", b"+"))]
    found = [(hit.number, _key(log, hit)) for hit in causes]
    found += [(n, essence(log.text(n))) for n in changes] or [(n, _with_context(log, n)) for n in lines]
    return {prefix(number) + key for number, key in found}


def of(keys: Collection[str], command: str) -> str:
    """Neither the errors' order nor their repetition matters. With no output, only the command identifies it."""
    return f"{VERSION}:{derive_id(*sorted(keys or [essence(command)]))}"


def each(keys: Collection[str]) -> tuple[str, ...]:
    return tuple(sorted(derive_id(key)[:8] for key in keys))


def _key(log: Log, hit: Hit) -> str:
    found = hit.found
    if not found:
        return _with_context(log, hit.number)
    # A test's numbers are part of its name; a message's are not.
    test = ADDRESS.sub("", test_name(hit) or "")
    return f"{test}|{essence(found.get('file', ''))}|{found.get('code', '')}|{essence(found.get('message', ''))}"


def _with_context(log: Log, number: int) -> str:
    """A line that only announces an error, such as "Error:", is told apart by what follows it."""
    said = essence(log.text(number).removeprefix("##[error]"))
    if len(said.split()) >= 5 and not said.endswith(":"):
        return said
    following = [text for n in range(number + 1, number + 6) if (text := log.text(n))]
    own = [text for text in following[:CONTEXT_LINES] if text[0].isspace() or said.endswith(":")]
    return "\n".join([said, *map(essence, own)])


def test_name(hit: Hit) -> str | None:
    test, suite = hit.found.get("test"), hit.found.get("suite")
    return ".".join(part.strip() for part in (suite, hit.found.get("inner"), test) if part) if test else None
