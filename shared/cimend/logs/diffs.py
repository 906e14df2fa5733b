"""Finding the diff that a formatter or a generator prints. It says more than the header that the rules match."""

import re
from collections.abc import Sequence
from itertools import islice, takewhile

from cimend.events.findings import LineRange
from cimend.logs.text import Log

MAX_LINES = 20
HEADER_LINES = 8

_HUNK = re.compile(rb"(\[\w+\])? *@@ -\d+(?:,\d+)? \+\d+")
_FILE = re.compile(rb"(?:\+\+\+|---) \S")
_CHANGE = re.compile(rb"[-+](?![-+]{2})| *\d* +[-+] ")  # ruff and Biome number their lines
_BODY = re.compile(rb"$|[-+ \\]|@@ |\d+ +[-+|]")


def around(log: Log, excerpt: Sequence[LineRange], header: LineRange, is_formatter: bool) -> list[int]:
    """Returns the first lines of the nearest diff, or none. Some formatters print theirs with no hunk header."""
    shown = sorted(number for first, last in excerpt for number in range(first, last + 1))
    hunks = [number for number in shown if _HUNK.match(log.line(number))]
    first, last = header
    start = next((number for number in hunks if number >= first), hunks[0] if hunks else None)
    if is_formatter and not (start and abs(start - first) <= HEADER_LINES):
        below = range(last + 1, last + 1 + HEADER_LINES)
        if any(_CHANGE.match(log.line(number)) for number in takewhile(lambda n: _BODY.match(log.line(n)), below)):
            return [*range(first, last + 1), *_body(log, last + 1, b"")]
    if not start or not (hunk := _HUNK.match(log.line(start))):
        return []
    names = [start - 1] if _FILE.match(log.line(start - 1)) else []
    return [*names, *_body(log, start, hunk[1] or b"")]


def _body(log: Log, start: int, prefix: bytes) -> list[int]:
    def goes_on(number: int) -> bool:
        line = log.line(number)
        return line.startswith(prefix) and bool(_BODY.match(line[len(prefix) :])) and not line.startswith(b"--- ")

    numbers = list(islice(takewhile(goes_on, range(start, log.count + 1)), MAX_LINES))
    while numbers and not log.line(numbers[-1])[len(prefix) :].strip():
        numbers.pop()
    return numbers
