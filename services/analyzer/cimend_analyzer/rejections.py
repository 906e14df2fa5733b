"""The failures whose fix a person has lately rejected or reverted."""

from datetime import datetime, timedelta
from typing import Self

from msgspec.structs import replace

from cimend.core.values import Value
from cimend.events import catalogue as ev
from cimend.events.ci import Job
from cimend.events.fingerprints import Reread, are_comparable, step_of
from cimend.events.ids import FailureId, IssueNumber

LIFE = timedelta(days=30)  # for the failure; the rejected change itself is never offered again


class Rejection(Value):
    at: datetime
    failure_id: FailureId
    issue: IssueNumber | None
    fingerprint: str
    reread: Reread | None = None

    def covers(self, job: Job) -> bool:
        if not self.reread or are_comparable(self.fingerprint, job.fingerprint):
            return self.fingerprint == job.fingerprint
        if are_comparable(self.reread.fingerprint, job.fingerprint):
            return self.reread.fingerprint == job.fingerprint
        return self.reread.step == step_of(job)


class Rejections(Value):
    recent: tuple[Rejection, ...] = ()
    rereads: tuple[Reread, ...] = ()  # a fix from before an upgrade may be rejected or reverted long after it

    def cover(self, job: Job, now: datetime) -> bool:
        return any(now - each.at < LIFE and each.covers(job) for each in self.recent)

    def add(self, event: ev.FailureSteered | ev.FixReverted, now: datetime) -> Self:
        issue = event.issue if isinstance(event, ev.FailureSteered) else None
        new = self._with_reread(Rejection(now, event.failure_id, issue, event.fingerprint))
        kept = (each for each in self.recent if now - each.at < LIFE and replace(each, at=now) != new)
        return replace(self, recent=(*kept, new))

    def after_rereading(self, event: ev.FailuresReread) -> Self:
        known = replace(self, rereads=event.failures)
        return replace(known, recent=tuple(map(known._with_reread, self.recent)))

    def _with_reread(self, rejection: Rejection) -> Rejection:
        own = (each for each in self.rereads if each.failure_id == rejection.failure_id)
        of_issue = (each for each in self.rereads if each.issue and each.issue == rejection.issue)
        return replace(rejection, reread=next(own, None) or next(of_issue, None) or rejection.reread)
