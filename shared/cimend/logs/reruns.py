"""Tests that failed, and then passed when their runner ran them again."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice, pairwise, takewhile

from cimend.logs import patterns
from cimend.logs.fingerprint import test_name
from cimend.logs.hits import Hit
from cimend.logs.steps import Layout
from cimend.logs.text import Log

MAX_SECTION_LINES, MAX_MENTIONS = 500, 2000

# How runners say that a test passed when they ran it again: on the test's own line, or in a heading above a list.
_PASSED_AGAIN = r"(?m)^.*(?:\bFLAKY \d+/\d+|\bTRY \d+ PASS|^PASS .*\(re-run \d+\)).*"
_FLAKY_HEADING = r"(?m)^(?:\[WARN(?:ING)?\] )?(?:Flakes|Flaked tests): *$"
_SECTION_END = "Tests run: "


def flakes(
    log: Log, layout: Layout, hits: Sequence[Hit], reported: Collection[str]
) -> tuple[tuple[str, ...], set[int]]:
    """Returns the tests that passed on a rerun, as the log or a report says, and the lines of their failures."""
    flaky = [*_passed_again(log, layout, hits), *(hit for hit in hits if reported and test_name(hit) in reported)]
    names = dict.fromkeys(test_name(hit) or "" for hit in flaky if not hit.rule.brief)
    return tuple(names), {number for hit in flaky for number in range(hit.number, hit.last + 1)}


def _passed_again(log: Log, layout: Layout, hits: Sequence[Hit]) -> list[Hit]:
    tests = [hit for hit in hits if "test" in hit.found and layout.relevance(hit.number) == 1]
    if not tests:
        return []
    passed_at: dict[str, int] = {}
    for number, text in islice(_mentions(log, tests[0].number, layout.failing.last), MAX_MENTIONS):
        passed_at |= dict.fromkeys(_names(text), number)
    # Another package may have a test of the same name, which has failed for good.
    failed_at = {name: hit.number for hit in tests if (name := test_name(hit))}
    flaky = {name for name, number in failed_at.items() if passed_at.get(name, 0) > number}
    return [hit for hit in tests if test_name(hit) in flaky]


def _names(text: str) -> Iterator[str]:
    """The ways in which rules may name the test on this line: with or without its package, but with all its modules."""
    words = re.sub(r"([\w$]+)\(([\w.$]+)\)|:\d+\b", lambda m: f"{m[2]}.{m[1]}" if m[1] else "", text[:400]).split()
    for before, word in pairwise(["", *words]):
        yield from (word, f"{before} {word}", *(word[dot.end() :] for dot in re.finditer(r"\.", word)))


def _mentions(log: Log, first: int, last: int) -> Iterator[tuple[int, str]]:
    """The lines that call a test flaky, each with the number of the last line that belongs to it."""
    for block in log.blocks:
        if block.first > last or block.first + block.count <= first:
            continue
        number, position = block.first, 0
        for found in patterns.compile(f"{_PASSED_AGAIN}|{_FLAKY_HEADING}").finditer(block.data):
            number += block.data.count(b"\n", position, position := found.span()[0])
            if not patterns.compile(_FLAKY_HEADING).search(log.line(number)):
                yield number, log.text(number)
                continue
            below = map(log.text, range(number + 1, number + 1 + MAX_SECTION_LINES))
            section = list(takewhile(lambda text: _SECTION_END not in text, below))
            yield from ((number + len(section) + 1, text) for text in ("", *section))
