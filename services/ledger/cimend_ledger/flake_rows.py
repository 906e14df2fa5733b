"""Failed tests as rows. Which of them were flakes, and what time each cost, is decided here."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from enum import auto

from cimend.core.values import LenientEnum, derive_id
from cimend.events.catalogue import FailureDetected, JobsPassed
from cimend.events.entry import Entry
from cimend.events.enums import Standing
from cimend.events.test_results import TestOutcome, TestResult
from cimend.projections import flake_proof
from cimend.projections.failure_history import FailureHistory
from cimend_ledger.rows import Row

MAX_KEPT = 50  # of one job's failed tests, and of those that its runner retried
LONGEST_WAIT = 2 * 3600  # seconds; a re-run that nobody starts until Monday has not cost the weekend


class Afterwards(LenientEnum):
    FAILED = auto()
    PASSED_IN_RERUN = auto()  # of the job
    PASSED_ON_RETRY = auto()  # by the test runner, within the job


def id_of(repository: str, name: str) -> str:
    return derive_id(repository, name)


def failed(history: FailureHistory) -> list[str]:
    """The failed tests that get a history, with those that were set aside first."""
    first = history.rounds[0]  # a replay is not another failure
    aside = [flake.test for flake in first.set_aside]
    return list(dict.fromkeys((*aside, *first.failure.reading.failed_tests)))[:MAX_KEPT]


def of_failure(history: FailureHistory, repository: str, sequence: int, results: Sequence[Entry]) -> Iterator[Row]:
    """`results` are the failures and passes on its commit."""
    first = history.rounds[0]
    failure, aside = first.failure, {flake.test for flake in first.set_aside}
    reading, job = failure.reading, failure.job
    common = _common(failure.failure_id, sequence, first.detected_at, repository, job.title)
    later = [entry for entry in results if _is_rerun_of(failure, entry)]
    has_passed = any(isinstance(entry.event, JobsPassed) for entry in later)
    # A broken base or an outage changes a commit's result too.
    has_other_cause = first.filing and first.filing.standing in (Standing.BASE_BROKEN, Standing.OUTAGE)
    flakes = flake_proof.by_rerun(failure) if has_passed and not has_other_cause else ()
    waits = [wait for entry in later if (wait := (entry.time - first.detected_at).total_seconds()) > 0]
    share = min(*waits, LONGEST_WAIT) / len(flakes) if flakes and waits else None
    outcome = Afterwards.PASSED_IN_RERUN if has_passed else Afterwards.FAILED
    for name in failed(history):
        yield common | _test(repository, name, outcome, name in flakes, share, name in aside)
    flakes = flake_proof.by_retry(failure.run, reading.tests, reading.failed_tests)
    for test in _retried(reading.tests, reading.failed_tests):
        yield common | _test(repository, test.name, Afterwards.PASSED_ON_RETRY, test.name in flakes, test.seconds)


def of_pass(entry: Entry, sequence: int) -> Iterator[Row]:
    if not isinstance(passed := entry.event, JobsPassed):
        return
    run, repository = passed.run, entry.repository
    for job in passed.jobs:
        # A re-run lists the jobs that had passed already, so the attempt is left out.
        result = derive_id(run.first_id or run.id, run.commit, job.name, job.leg)
        common = _common(result, sequence, entry.time, repository, job.title)
        flakes = flake_proof.by_retry(run, job.flaky_tests)
        for test in _retried(job.flaky_tests, ()):
            yield common | _test(repository, test.name, Afterwards.PASSED_ON_RETRY, test.name in flakes, test.seconds)


def _retried(tests: Sequence[TestResult], failed: Sequence[str]) -> list[TestResult]:
    named = {test.name: test for test in tests if test.outcome is TestOutcome.FLAKY and test.name not in failed}
    return list(named.values())[:MAX_KEPT]


def _is_rerun_of(failure: FailureDetected, entry: Entry) -> bool:
    job, run = failure.job, failure.run
    match event := entry.event:
        case JobsPassed():
            has_job = job.name in event.whole or any(
                (each.name, each.leg) == (job.name, job.leg) for each in event.jobs
            )
        case FailureDetected():
            has_job = (event.job.name, event.job.leg) == (job.name, job.leg)
        case _:
            return False
    is_same = (event.run.head, event.run.workflow, event.run.series) == (run.head, run.workflow, run.series)
    return has_job and is_same and event.run.order > run.order


def _common(result: str, sequence: int, time: datetime, repository: str, job: str) -> Row:
    return {"result": result, "sequence": sequence, "time": time, "repository": repository, "job": _storable(job)}


def _test(
    repository: str, name: str, outcome: Afterwards, is_flake: bool, seconds: float | None, set_aside: bool = False
) -> Row:
    return {
        "test": id_of(repository, name),
        "name": _storable(name),
        "outcome": outcome,
        "is_flake": is_flake,
        "set_aside": set_aside,
        "seconds": min(seconds, LONGEST_WAIT) if is_flake and seconds and seconds > 0 else None,
    }


def _storable(text: str) -> str:
    return text.replace("\0", "\ufffd")
