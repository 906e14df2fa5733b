"""The tests that are known to be flaky, and comparing failures without them.

A test is remembered for its job alone, by a hash of both names.
"""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Self

from msgspec.structs import replace

from cimend.config.settings import Settings
from cimend.core.values import Value, derive_id
from cimend.events.catalogue import FailureDetected, JobsPassed
from cimend.events.ci import Job, Run
from cimend.events.enums import Category
from cimend.events.findings import SetAside
from cimend.projections import flake_proof
from cimend_detector.bounded_map import BoundedMap

MAX_COMPARED = 100  # a failure of more tests is compared by its fingerprint alone


class FlakyTest(Value, array_like=True):
    last: datetime
    times: int
    proof: str = ""  # identifies the last one, since a re-run lists the jobs that had passed already


class FlakyTests(Value):
    proved: BoundedMap[FlakyTest | None] = BoundedMap()  # by id
    failed: BoundedMap[str] = BoundedMap()  # by job and fingerprint: the ids of the tests that failed, with spaces
    now: datetime = datetime.min.replace(tzinfo=UTC)  # when the last failure arrived

    def after_failure(self, failure: FailureDetected, now: datetime, needed: Callable[[], Iterable[str]]) -> Self:
        job, reading = failure.job, failure.reading
        retried = self._retried(
            failure.run, job, now, flake_proof.by_retry(failure.run, reading.tests, _named(failure))
        )
        if not (_named(failure) or retried._has_any):
            return retried
        # Other errors count as one more test, which is never flaky and is known only by the whole fingerprint.
        others = (job.fingerprint,) if _named(failure) and reading.has_other_errors else ()
        ids = " ".join(ids_of(job, (*_named(failure), *others)) if len(_named(failure)) <= MAX_COMPARED else ())
        return replace(retried, failed=self.failed.set(key_of(job), ids, needed), now=now)

    def after_pass(self, passed: JobsPassed, now: datetime) -> Self:
        tests = self
        for job in passed.jobs:
            tests = tests._retried(passed.run, job, now, flake_proof.by_retry(passed.run, job.flaky_tests))
        return tests

    def _retried(self, run: Run, job: Job, now: datetime, names: tuple[str, ...]) -> Self:
        return self.prove(ids_of(job, names), now, derive_id(run.first_id or run.id, run.commit)[:8]) if names else self

    def prove(self, ids: Iterable[str], now: datetime, proof: str = "") -> Self:
        proved = self.proved
        for id in ids:
            known = proved.get(id)
            if not (known and proof and known.proof == proof):
                proved = proved.set(id, FlakyTest(now, known.times + 1 if known else 1, proof))
        return replace(self, proved=proved)

    def forget(self, job: Job) -> Self:
        """Forgets the tests of this failure."""
        proved = self.proved
        for id in self._failed_in(job):
            proved = proved.set(id, None)
        return replace(self, proved=proved)

    def among(self, settings: Settings, failure: FailureDetected) -> tuple[SetAside, ...]:
        """The known flakes among its failed tests."""
        names = _named(failure)
        known = ((name, self._known(settings, id)) for name, id in zip(names, ids_of(failure.job, names), strict=True))
        return tuple(SetAside(name, flake.times, flake.last) for name, flake in known if flake)

    def can_compare(self, job: Job) -> bool:
        return self._has_any and bool(self.failed.get(key_of(job)))

    def differ_only_in_flakes(self, settings: Settings, one: Job, other: Job) -> bool:
        """Whether the same tests really failed in both, and a flake beside them explains any other difference."""
        if (one.name, one.failed_step) != (other.name, other.failed_step) or not self.can_compare(one):
            return False
        real = self._real(settings, one)
        has_flake = self._failed_in(one) | self._failed_in(other) != real
        return bool(real) and has_flake and real == self._real(settings, other)

    def may_hide(self, settings: Settings, later: Job, job: Job) -> bool:
        """Whether a later failure leaves it open that the job's tests still fail. A runner may stop at a flake."""
        if not self._has_any or not self._real(settings, job):
            return False
        is_unread = key_of(later) not in self.failed  # another job's failure has listed it, and its own is to come
        return is_unread or (bool(self._failed_in(later)) and not self._real(settings, later))

    @property
    def _has_any(self) -> bool:
        return bool(self.proved.newer or self.proved.older)

    def _failed_in(self, job: Job) -> set[str]:
        return set((self.failed.get(key_of(job)) or "").split())

    def _real(self, settings: Settings, job: Job) -> set[str]:
        return {id for id in self._failed_in(job) if not self._known(settings, id)}

    def _known(self, settings: Settings, id: str) -> FlakyTest | None:
        flake, life = self.proved.get(id), timedelta(days=settings.flake_days)
        return flake if flake and life and self.now - flake.last < life else None


def ids_of(job: Job, names: Iterable[str]) -> tuple[str, ...]:
    return tuple(derive_id(job.name, name)[:12] for name in names)


def key_of(job: Job) -> str:
    return f"{job.name}\n{job.fingerprint}"


def _named(failure: FailureDetected) -> tuple[str, ...]:
    """Tests say nothing about a failure of another category, such as one that a compiler's error leads."""
    return failure.reading.failed_tests if failure.reading.category is Category.TEST else ()
