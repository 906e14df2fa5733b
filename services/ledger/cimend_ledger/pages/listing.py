"""Logs, as the lines that a page shows."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from cimend.core import untrusted
from cimend.events.findings import Reading
from cimend.logs import quotes

WHOLE_LINES = 200  # a log of no more is shown whole
MOST_LINES = 600
PAGE_LINES = 2000
CONTEXT_LINES = 3
LINE_CHARACTERS = 2000
QUOTED_LINES = 12  # at the top of a failure's page
QUOTED_WHOLE = 20  # a log of no more is quoted whole, if its error is near the top
QUOTED_EVIDENCE = 6  # of those, so that each keeps some of its surroundings
QUOTED_CHARACTERS = 400  # the length at which a diagnosis cuts a line too
_STRIDE = 8192  # bytes in which line breaks are counted at once


@dataclass(frozen=True)
class Listing:
    lines: list[tuple[int, str, bool]]  # each one's number and text, and whether it is evidence
    total: int
    focus: int | None = None  # the line at which the view opens

    @property
    def is_whole(self) -> bool:
        return len(self.lines) == self.total


@dataclass(frozen=True)
class Excerpts:
    """What a failure's page shows of its log."""

    quoted: Listing  # the few lines that say why it failed
    around: Listing | None  # more, unless that is the whole log already
    evidence: Sequence[int]  # most telling first


def excerpts(log: bytes, reading: Reading, quoted_by_model: Sequence[str]) -> Excerpts:
    total, evidence = _count(log), _evidence(log, reading, quoted_by_model)
    lead = [line.number for line in reading.diff[:QUOTED_LINES]] or evidence[:QUOTED_EVIDENCE]
    spans = [*((line - CONTEXT_LINES, line + CONTEXT_LINES) for line in (*lead, *evidence)), *reading.excerpt]
    spans = [(1, total)] if total <= WHOLE_LINES else spans or [(total - 40, total)]
    wanted = islice(_once(line for first, last in spans for line in range(first, last + 1)), MOST_LINES)
    around = Listing(_lines(log, _kept(wanted, total, reading), evidence), total)
    is_short = total <= QUOTED_WHOLE and next(iter(lead), total) <= QUOTED_LINES
    lines = around.lines if is_short else _quote(around.lines, lead)
    quoted = Listing([(number, untrusted.cut(text, QUOTED_CHARACTERS), mark) for number, text, mark in lines], total)
    return Excerpts(quoted, None if quoted == around else around, evidence)


def without_log(reading: Reading) -> Excerpts:
    """What the failure's own event holds."""
    lines = sorted((line.number, line.text, line in reading.evidence) for line in {*reading.evidence, *reading.diff})
    return Excerpts(Listing(lines, 0), None, [line.number for line in reading.evidence])


def page(log: bytes, line: int | None, reading: Reading | None, quoted_by_model: Sequence[str] = ()) -> Listing:
    """The page that has this line. With none, it has the evidence, or else the log's end."""
    total = _count(log)
    evidence = _evidence(log, reading, quoted_by_model) if reading else []
    focus = max(min(line or next(iter(evidence), total), total), 1)
    if reading and (cut := reading.left_out) and cut[0] <= focus <= cut[1]:
        # Paging onwards from either edge of the cut leads to its other side.
        focus = cut[0] - 1 if focus == cut[1] and cut[0] > 1 else min(cut[1] + 1, total)
    first = (focus - 1) // PAGE_LINES * PAGE_LINES + 1
    return Listing(_lines(log, _kept(range(first, first + PAGE_LINES), total, reading), evidence), total, focus)


def _quote(lines: list[tuple[int, str, bool]], lead: Sequence[int]) -> list[tuple[int, str, bool]]:
    """The leading lines, and as much as fits of what follows it, where tools put the code, the diff or the values."""
    if len(lines) <= QUOTED_LINES or not lead:
        return lines[-QUOTED_LINES:]
    known = {line[0]: line for line in lines}
    steps = (1, 2, 3, -1, 4, 5, 6, 7, 8, -2, *range(9, QUOTED_LINES), *range(-3, -QUOTED_LINES, -1))
    near = (*(lead[0] + step for step in steps[:4]), *(line + step for step in steps for line in lead[:2]))
    wanted = [line for line in _once(chain(lead, near)) if line in known]
    too_high = [line for line in wanted if line < lead[0]][CONTEXT_LINES:]  # would push the error off a phone's screen
    chosen = set([line for line in wanted if line not in too_high][:QUOTED_LINES])
    # A blank line is worth showing only between two others.
    return [known[n] for n in sorted(chosen) if known[n][1] or {n - 1, n + 1} <= chosen]


def _once(numbers: Iterable[int]) -> Iterator[int]:
    seen: set[int] = set()
    for number in numbers:
        if number not in seen:
            seen.add(number)
            yield number


def _kept(numbers: Iterable[int], total: int, reading: Reading | None) -> list[int]:
    first, last = (reading and reading.left_out) or (0, 0)
    return sorted(number for number in numbers if 1 <= number <= total and not first <= number <= last)


def _count(log: bytes) -> int:
    return log.count(b"\n") + (bool(log) and not log.endswith(b"\n"))


def _evidence(log: bytes, reading: Reading, quoted_by_model: Sequence[str]) -> list[int]:
    """A diagnosis quotes lines without their numbers, and the same line may be in the log many times."""
    by_rules = {line.text: line.number for line in reversed(reading.evidence)}
    if not quoted_by_model:
        return [line.number for line in reading.evidence]
    failed = reading.headline.number if reading.headline else _count(log)
    failed_at, log = _skip(log, 0, failed - 1), b"\n%b\n" % log  # so that every line is between two breaks
    found = (by_rules.get(text) or _number_of(text, log, failed, failed_at) for text in quoted_by_model)
    return list(_once(filter(None, (*found, failed if reading.headline else None))))


def _number_of(text: str, log: bytes, failed: int, failed_at: int) -> int | None:
    quote = text.encode(errors="replace")
    for wanted in (b"\n%b\n" % quote, b"\n%b" % quote, quote):  # a whole line, before one that only has it
        if (at := quotes.nearest(log, wanted, failed_at)) is not None:
            return failed + log.count(b"\n", failed_at + 1, at + 1) - log.count(b"\n", at + 1, failed_at + 1)
    return None


def _skip(log: bytes, at: int, lines: int) -> int:
    """Returns the offset of the line that begins this many lines after the one at `at`."""
    while lines and at + _STRIDE < len(log) and (passed := log.count(b"\n", at, at + _STRIDE)) < lines:
        at, lines = at + _STRIDE, lines - passed
    for _ in range(lines):
        if not (at := log.find(b"\n", at) + 1):
            return len(log)
    return at


def _lines(log: bytes, numbers: Iterable[int], evidence: Collection[int]) -> list[tuple[int, str, bool]]:
    at, current, lines = 0, 1, []
    for number in numbers:
        at = _skip(log, at, number - current)
        end = stop if (stop := log.find(b"\n", at)) >= 0 else len(log)
        text = log[at : min(end, at + 4 * LINE_CHARACTERS)].decode(errors="replace")
        lines.append((number, untrusted.cut(text, LINE_CHARACTERS), number in evidence))
        at, current = end + 1, number + 1
    return lines
