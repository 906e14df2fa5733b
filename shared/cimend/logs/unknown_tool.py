"""The lines that make up the failure of a tool that no rule knows. They are its evidence and its fingerprint."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from cimend.logs import cues
from cimend.logs.ranker import Ranked
from cimend.logs.scan import Scan
from cimend.logs.steps import Step
from cimend.logs.text import Log
from cimend.logs.verdict import cluster_of

MAX_ENTRIES, LIST_GAP, MAX_LINES_ABOVE = 200, 6, 40
STAND_INS = 4

# A path, a quotation, or a name with more than letters in it.
_NAMES = re.compile(rb"""\w[/_]\w|[A-Za-z]\.[A-Za-z]|['"`][^'"`]{2,}['"`]|[a-z][A-Z]|::|\xe2\x80\x98""")


def errors(found: Scan, ranked: Sequence[Ranked]) -> list[int]:
    """The headline comes first. Then come its heading, and the other entries of its list."""
    log, step, hits, headline = found.log, found.layout.failing, found.hits, ranked[0].number
    lead = next((hit for hit in hits if hit.number == headline), None)
    entries = list(_entries(log, step, headline))
    if lead and lead.is_error:
        entries += [hit.number for hit in cluster_of(lead, [hit for hit in hits if hit.rule is lead.rule])]
    numbers = [each for n in (headline, *sorted(entries)[:MAX_ENTRIES]) for each in (n, heading(log, step, n)) if each]
    numbers += _details(found, headline)
    if not any(_is_specific(log.line(number)) for number in numbers):
        # Lines such as "Upload failed" are the same for every cause, so the next likeliest lines tell failures apart.
        others = [each.number for each in ranked[1:] if abs(each.number - headline) <= MAX_LINES_ABOVE]
        others += [number for number in (headline - 1, headline - 2) if found.is_output(number)]
        specific = [number for number in others if _is_specific(log.line(number))]
        numbers += specific[:1] if lead and specific else (specific or others)[:STAND_INS]
    return list(dict.fromkeys(numbers))


def heading(log: Log, step: Step, number: int) -> int | None:
    """Returns the line that names the file or the test under which this one is indented."""
    if not (depth := _indent(log.line(number))):
        return None
    above = range(number - 1, max(step.output, number - MAX_LINES_ABOVE) - 1, -1)
    nearest = next((n for n in above if log.line(n) and _indent(log.line(n)) < depth), None)
    return nearest if nearest and not cues.HEADINGS.isdisjoint(cues.of(log.line(nearest))) else None


def _details(found: Scan, headline: int) -> Iterator[int]:
    """A line such as "a.whl: FAILED" says what failed, and the lines below it say how."""
    log, said = found.log, cues.of(found.log.line(headline))
    if cues.FAILED not in said or not found.is_output(first := headline + 1):
        return
    if first in {hit.number for hit in found.hits if hit.is_error} or _indent(log.line(first)) > _indent(
        log.line(headline)
    ):
        below = range(first + 1, first + STAND_INS)
        block = [first, *takewhile(lambda number: _indent(log.line(number)) > _indent(log.line(first)), below)]
        yield from filter(found.is_output, block)


def _entries(log: Log, step: Step, headline: int) -> Iterator[int]:
    """One more finding in a list makes another failure."""
    if not (kind := next((cue for cue in cues.of(log.line(headline)) if cue in cues.LISTED), None)):
        return
    ignored = {cues.WARNING} - {*cues.of(log.line(headline))}  # beside errors, warnings fail nothing
    for direction in (-1, 1):
        number = last = headline
        while step.output <= (number := number + direction) <= step.last and abs(number - last) <= LIST_GAP:
            if abs(number - headline) > MAX_ENTRIES * LIST_GAP:
                break
            if kind in (said := cues.of(log.line(number))) and ignored.isdisjoint(said):
                yield (last := number)


def _is_specific(line: bytes) -> bool:
    said = cues.of(line)
    return cues.PLACED in said or (cues.SUMMING_UP.isdisjoint(said) and bool(_NAMES.search(line)))


def _indent(line: bytes) -> int:
    return len(line) - len(line.lstrip())
