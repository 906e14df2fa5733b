"""Whether a report explains the failure of a step whose errors no rule knows. Its tests may be allowed to fail."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from cimend.events.enums import Category
from cimend.events.findings import Reading
from cimend.events.test_results import TestOutcome, TestResult
from cimend.evidence.found import Finding
from cimend.evidence.pairing import words_of
from cimend.logs import cues, guess, steps
from cimend.logs.scan import Known
from cimend.logs.text import Log

MAX_SOUGHT = 20  # names, each of which takes a pass over the step's log

# A line with any other word may say something that the report does not.
_SUMS_UP = re.compile(
    r"(?:test|spec|suite|check|build|job|task|step|script|command|process|run|error|failure|problem|issue|warning"
    r"|finding|violation|result|report|file|detail)s?|(?:fail|pass|exit|finish|return|end)(?:s|ed|ing)?"
    r"|running|completed|skipped|found|total|execution|status|code|non|zero|see|above|more|some|there|were|was|are|has|have"
    r"|the|a|an|and|of|in|at|for|with|m?s|m|seconds|make|makefile|npm|err|elifecycle"
)


def step_text(log: Log, known: Known) -> bytes:
    step = steps.lay_out(log, known.failing_line).failing
    return b"\n".join(map(log.line, range(step.first, step.last + 1)))


def quotes(line: str, reported: Sequence[TestResult | Finding]) -> bool:
    """Whether the line is one of the report's errors, in a form that no rule knows."""
    said = [*(each.name for each in reported if isinstance(each, TestResult)), *(each.message for each in reported)]
    return any(len(text) >= 10 and text in line for text in said)


def has_own_error(reading: Reading, reported: Sequence[TestResult | Finding]) -> bool:
    """Whether the log does more than sum up the report's failures, quote them, or name a flake or a test's place."""
    if not reading.headline or quotes(reading.headline.text, reported):
        return False
    places = {(PurePosixPath(at.path).name, str(at.line)) for test in reading.tests if (at := test.location)}
    telling = (line.text for line in reading.evidence if not cues.TELLING.isdisjoint(cues.of(line.text.encode())))
    flaky = [f"{words_of(test.name)} " for test in reading.tests if test.outcome is TestOutcome.FLAKY]

    def is_of_a_test(line: str) -> bool:
        words = f"{words_of(line)} "
        return any(name in words for name in flaky) or not places.isdisjoint(re.findall(r"([\w.-]+):(\d+)", line))

    lines = (reading.headline.text, *telling)
    return not all(_sums_up(line) or quotes(line, reported) or is_of_a_test(line) for line in lines)


def _sums_up(line: str) -> bool:
    return all(map(_SUMS_UP.fullmatch, re.findall(r"[^\W\d_]+", re.sub(r"\w+://\S+", "", line.lower()))))


def may_have_run(reading: Reading, log: Log, known: Known, reported: Sequence[TestResult | Finding]) -> bool:
    """Whether the failing step plausibly ran these tests, or the tools of these findings."""
    is_of_tests = isinstance(reported[0], TestResult)
    kinds = {Category.TEST} if is_of_tests else {Category.LINT, Category.TYPE, Category.SECURITY}
    by_command = guess.category((), known.command or reading.command, reading.step)
    if kinds & {reading.category, reading.guess, by_command}:
        return True
    # Nothing else explains the failure, and a build often runs the checks too.
    if by_command in (Category.UNKNOWN, Category.COMPILE) and not has_own_error(reading, reported):
        return True
    names = dict.fromkeys(each.name if isinstance(each, TestResult) else each.tool for each in reported)
    step = (known.command.encode(errors="replace") + b"\n" + step_text(log, known)).lower()
    return any(name and name.encode().lower() in step for name in list(names)[:MAX_SOUGHT])
