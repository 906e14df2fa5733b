"""Telling which test of a report is which test of a log."""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from cimend.events.findings import Reading
from cimend.events.test_results import TestOutcome, TestResult
from cimend.evidence.found import Evidence

_WORD = re.compile(r"\w+")


def with_names_of(reading: Reading, evidence: Evidence) -> Evidence:
    """Takes the log's name for a test wherever the two can be paired beyond doubt.

    A flaky test is left out if the log's failure of that name may as well be one that the report lists as failed.
    """
    logged = list(dict.fromkeys((*reading.failed_tests, *(test.name for test in reading.tests))))
    pairs = _pairs(evidence.tests, logged)
    named = Evidence(tuple(replace(test, name=pairs.get(test.name, test.name)) for test in evidence.tests))
    failed = {test.name for test in named.failed}
    unpaired = [words_of(name) for name in failed.difference(logged)]

    def is_doubtful(name: str) -> bool:
        words = words_of(name)
        return name in failed or (name in reading.failed_tests and any(end_alike(words, each) for each in unpaired))

    return replace(evidence, tests=(*named.failed, *(test for test in named.flaky if not is_doubtful(test.name))))


def end_alike(one: str, other: str) -> bool:
    return one.endswith(other) or other.endswith(one)


def _pairs(tests: Sequence[TestResult], logged: Sequence[str]) -> dict[str, str]:
    """A log and a report may join a name's parts differently, and one of them may leave out the first few."""
    names, pairs = {test.name for test in tests}, {}
    flaky = {test.name for test in tests if test.outcome is TestOutcome.FLAKY}
    unpaired = {name: words_of(name) for name in names - set(logged)}
    free = {name: words_of(name) for name in logged if name not in names}
    for is_match in (str.__eq__, end_alike):
        fits = {name: [n for n, other in free.items() if is_match(words, other)] for name, words in unpaired.items()}
        claimed = Counter(name for fitting in fits.values() for name in fitting)
        for name, fitting in fits.items():
            is_only = len(fitting) == 1 and claimed[fitting[0]] == 1
            if is_only and (name not in flaky or _differ_only_in_package(name, fitting[0])):
                pairs[name] = fitting[0]
                del unpaired[name], free[fitting[0]]
    return pairs


def _differ_only_in_package(one: str, other: str) -> bool:
    """Of names that end alike. A runner may leave out a binary, a package or a folder, but not a module or a suite."""
    shorter, longer = sorted((list(_WORD.finditer(name)) for name in (one, other)), key=len)
    if not shorter or not (extra := len(longer) - len(shorter)):
        return True
    return longer[0].string[longer[extra - 1].end() : longer[extra].start()] in (" ", ".", "/")


def words_of(name: str) -> str:
    return "".join(f" {word}" for word in _WORD.findall(name)) or name
