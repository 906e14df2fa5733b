"""Which tests a job's result can prove flaky. The detector and the ledger both go by this."""

from collections.abc import Sequence

from cimend.events.catalogue import FailureDetected
from cimend.events.ci import Run
from cimend.events.test_results import TestOutcome, TestResult

MAX_AT_ONCE = 10  # when more tests of one job fail, they have a common cause, such as a service that was down


def by_rerun(failure: FailureDetected) -> tuple[str, ...]:
    """The tests that are flaky if this job passes in a re-run."""
    reading = failure.reading
    return reading.failed_tests if _counts(failure.run, reading.failed_tests) and not reading.passing else ()


def by_retry(run: Run, results: Sequence[TestResult], failed: Sequence[str] = ()) -> tuple[str, ...]:
    """The tests that are flaky because they passed when the test runner itself tried them again."""
    names = tuple(dict.fromkeys(each.name for each in results if each.outcome is TestOutcome.FLAKY))
    return tuple(name for name in names if name not in failed) if _counts(run, (*names, *failed)) else ()


def _counts(run: Run, names: Sequence[str]) -> bool:
    # Anyone can make a fork's job print any test's name.
    return not run.fork and len(names) <= MAX_AT_ONCE
