"""Lines with what varies from run to run taken out."""

import re
from functools import lru_cache

from cimend.logs.text import Log

_DIGITS = b"0123456789"
_WORD = r"[\w.@+~-]"
# In order. Each has a bound, or cannot start again inside its own match, so none is slow on a long line.
_VARYING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\+", "/"),
        (r"(?<=\w)\?[\w%=&.-]+", ""),  # a URL's query
        (r"(?i)\b(GET|POST|PUT|PATCH|DELETE) /", r"\1 "),  # a route is no folder
        (r"(?i)\b(error|status|code|HTTP)\W{1,3}([1-5]\d\d)\b", r"\1\2"),  # nor is a status any number
        (r"-[0-9a-f]{8,10}-[a-z0-9]{5}\b", ""),  # a pod
        (r"\{[^{}:]*,[^{}:]*\}", "{}"),  # a set, which prints in any order
        (rf"(?<![\w.:/@+~-])(?:file:/{{0,2}}|[A-Za-z]:|~)?/(?:{_WORD}+/)+", ""),  # a machine's folders
        (r"(?<![\w.])\./", ""),
        (r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b|\b0x[0-9a-fA-F]+\b", "0"),
        (r"(?<![A-Za-z0-9])(?=[a-f]{0,63}\d)[0-9a-f]{6,64}(?![A-Za-z0-9])", "0"),
        (r"(?i)\b(?:tmp|temp)[._-]?[A-Za-z0-9_]{6,12}\b", "tmp"),
        (r"(?i)\b(py|cp|pypy|python|node|ruby|go|jdk|java|net|gw|php|v)-?\d[\d.]*", r"\1"),
        (r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\b", "0"),
        (
            r"(?<![A-Za-z\d])\d[\d.,:_]*(?:T[\d:.]+Z?)?"
            r"(?: ?(?:ns|us|µs|ms|s|secs?|seconds?|m|min|h|[kKMG]i?B)\b)?",
            "0",
        ),
        (r"[A-Za-z]+\d{5,}|(?<=[A-Za-z])\d{5,}", "0"),
        (r"0(?:[ :.,-]*0)+", "0"),
        (r"([^\w\s])\1{2,}", r"\1"),  # rules, whose length follows the terminal's width
    )
]


def shape(line: bytes) -> bytes:
    """Returns the line without its digits: a quick, rough key for spotting repeats."""
    return line[:200].translate(None, _DIGITS).strip()


def essence(text: str) -> str:
    """Returns an error message without the details of the machine, the run or the position in the file."""
    return _essence(text[:400])


@lru_cache(maxsize=1024)  # errors repeat their files and their messages
def _essence(text: str) -> str:
    for pattern, replacement in _VARYING:
        text = pattern.sub(replacement, text)
    return " ".join(text.split())


class Baseline:
    """The lines of a run that passed."""

    def __init__(self, log: Log | None = None) -> None:
        self._log = log
        self._shapes: set[int] | None = None

    def __contains__(self, line: bytes) -> bool:
        if not self._log:
            return False
        if self._shapes is None:
            lines = (line for block in self._log.blocks for line in block.data.split(b"\n"))
            self._shapes = {hash(_rough(line)) for line in lines}
        return hash(_rough(line)) in self._shapes


def _rough(line: bytes) -> bytes:
    # Keep zero distinct: "Failures: 0" in the green run must not hide "Failures: 2".
    return shape(line.replace(b" 0", b" zero"))
