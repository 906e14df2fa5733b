"""What a line says, whatever tool printed it. The patterns are in cues.toml."""

import tomllib
from collections.abc import Callable
from functools import cache
from importlib.resources import files

from cimend.logs import patterns

FRAME, PLACED, SUCCESS = "is a frame of a stack trace", "starts with a file and a line", "reports success"
WARNING, INFORMATION, FAILED = "is a warning", "is logged as information", "marks something as failed"
PROGRESS = "reports progress"
RETRIED = "says that it will be tried again or ignored"
LISTED = (PLACED, "starts with a line and a column", "is an entry of a numbered list")
HEADINGS = frozenset({"is only a file's name", "is an entry of a numbered list", "marks something as failed", PLACED})
SUMMING_UP = frozenset({"counts failures", "gives an exit status", "says that a command failed", "points elsewhere"})
TELLING = frozenset(
    {
        *(*LISTED, "names a file and a line", "names an exception", "marks something as failed", "is a line of a diff"),
        *("compares what was expected", "says that something is missing", "says that something is wrong"),
        *("says that something cannot be done", "reports a crash", "reports a time-out"),
    }
)


def of(line: bytes) -> list[str]:
    return _matcher()(line) if line else ["is empty"]


@cache
def _matcher() -> Callable[[bytes], list[str]]:
    table = tomllib.loads((files("cimend.logs") / "cues.toml").read_text("utf-8"))
    names, match = list(table), patterns.any_of(list(table.values()))
    return lambda line: [names[index] for index in sorted(match(line[:300]) or ())]
