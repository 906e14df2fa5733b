"""The five measures of a reader. docs/figures.md says what each means."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

from benchmarks.reading.cases import Case, Ranges
from cimend.events.findings import Reading
from cimend.logs.excerpt import cost

BUDGET, SIGNALS_BUDGET = 8000, 22_000
NAMES = ("kept", "signals", "headline", "same", "different")

Read = Callable[[Case, int], Reading]


class Result(NamedTuple):
    measure: str
    cases: tuple[Case, ...]
    value: float


def results(cases: Sequence[Case], read: Read) -> Iterator[Result]:
    projects = defaultdict[str, list[tuple[Case, str, list[str]]]](list)
    for case in cases:
        if case.evidence:
            reading = read(case, BUDGET)
            yield Result("kept", (case,), _share_kept(case, case.evidence, _shown(case, reading, BUDGET)))
            yield Result("headline", (case,), bool(reading.headline and reading.headline.number in case.labelled))
            projects[case.project].append((case, reading.fingerprint, _words(case)))
        if case.signals:
            shown = _shown(case, read(case, SIGNALS_BUDGET), SIGNALS_BUDGET)
            yield Result("signals", (case,), fmean(_share_kept(case, each, shown) == 1 for each in case.signals))
    for members in projects.values():
        for (one, its_key, its_words), (other, key, words) in combinations(members, 2):
            if words == its_words:
                yield Result("same", (one, other), key == its_key)
            elif len({*words} & {*its_words}) < len({*words, *its_words}) / 2:
                yield Result("different", (one, other), key != its_key)


def average(found: Sequence[Result], measure: str) -> float | None:
    """Each project counts once, since its logs are much alike."""
    by_project = defaultdict[str, list[float]](list)
    for result in found:
        if result.measure == measure:
            by_project[result.cases[0].project].append(result.value)
    return fmean(map(fmean, by_project.values())) if by_project else None


def _shown(case: Case, reading: Reading, budget: int) -> set[int]:
    shown = set()
    for number in case.lines([list(each) for each in reading.excerpt]):
        if (budget := budget - cost(case.log, number)) < 0:
            break
        shown.add(number)
    return shown


def _share_kept(case: Case, labellings: Sequence[Ranges], shown: set[int]) -> float:
    wanted = filter(None, (set(case.lines(ranges)) for ranges in labellings))
    return max((len(lines & shown) / len(lines) for lines in wanted), default=1)


def _words(case: Case) -> list[str]:
    said = " ".join(case.log.text(number)[:400] for number in case.lines(case.evidence[0]))
    return re.sub(r"\b[0-9a-f]{7,}\b|\d+", "0", said).split()
