"""The fixer's state for one repository: its open issues, and the fixes that it has yet to finish."""

from datetime import datetime

from immutables import Map
from msgspec.structs import replace

from cimend.config.policy import Policy, tighten
from cimend.core.values import Value
from cimend.events import catalogue as ev
from cimend.events.entry import Cause
from cimend.events.enums import Mode, Outcome, Reason
from cimend.events.findings import Advice, Diagnosis, Route, SetAside
from cimend.events.ids import FailureId, IssueNumber
from cimend.events.job_fix import JobFix
from cimend.events.repository_settings import RepositorySettings
from cimend.projections.issue_state import Dismissed, Fixing, Issue

RESOLVED = "The failure was gone before the fix was ready."


class FixOrder(Value):
    """A failure that the analyzer has routed to a fix."""

    position: int
    cause: Cause
    since: datetime
    failure: ev.FailureDetected
    issue: IssueNumber
    diagnosis: Diagnosis
    route: Route
    settings: RepositorySettings
    first_failure_id: FailureId  # of its issue
    restart: ev.AnalysisRestarted | None = None
    attempts: int = 0  # that failed so far. One that passed but could not be delivered is made again
    agent_tries: int = 0  # among those
    may_be_in: str | None = None  # the branch of a pull request that was opened for another fix of its commit
    set_aside: tuple[SetAside, ...] = ()

    @property
    def mark(self) -> str:
        """The id in its commit's trailer, so that a replay does not take an earlier round's commit for its own."""
        return f"{self.failure.failure_id}_{self.cause.id[:8]}" if self.restart else self.failure.failure_id

    @property
    def offer(self) -> str | None:
        """The patch that a person has told cimend to apply."""
        return self.restart.patch if self.restart else None

    @property
    def is_asked(self) -> bool:
        return bool(self.restart and self.restart.verb)

    @property
    def job_fix(self) -> JobFix | None:
        """The failed job's own fix, unless a person has asked for another."""
        return self.failure.job_fix if self.offer or not self.is_asked else None

    def policy(self, operator: Policy) -> Policy:
        return tighten(operator, self.settings, self.diagnosis.category)

    def mode(self, operator: Policy) -> Mode:
        return Mode.PUSH if self.offer else self.policy(operator).mode

    def finish(self, outcome: Outcome, reason: Reason | None = None, detail: str = "") -> ev.FixFinished:
        return ev.FixFinished(self.failure.failure_id, self.issue, outcome, reason, detail)

    def cancel(self, why: str) -> ev.FixFinished:
        return self.finish(Outcome.SUPERSEDED, Reason.SUPERSEDED, why)

    def escalate(self, reason: Reason, detail: str, advice: tuple[Advice, ...] = ()) -> ev.FixFinished:
        return replace(self.finish(Outcome.ESCALATED, reason, detail), advice=advice)


class Unrouted(Value):
    failure: ev.FailureDetected
    first_failure_id: FailureId
    restart: ev.AnalysisRestarted | None = None
    set_aside: tuple[SetAside, ...] = ()


class State(Value):
    repository: str = ""  # its latest name
    settings: RepositorySettings = RepositorySettings()
    issues: Map[IssueNumber, Issue] = Map()  # until they close
    unrouted: Map[FailureId, Unrouted] = Map()
    orders: Map[FailureId, FixOrder] = Map()
    ordered: int = 0
    stale_branches: Map[str, Cause] = Map()  # of pull requests that no issue offers any more
    declined: Map[str, None] = Map()  # changes that a person has rejected or reverted

    def cancellation(self, order: FixOrder) -> str | None:
        """Why this fix is no longer wanted, if it is not."""
        issue = self.issues.get(order.issue)
        if not issue or not issue.is_open:
            return RESOLVED
        match issue.handling:
            case Fixing(dismissal=Dismissed() as dismissal):
                return f"{dismissal.by} said {dismissal.verb or 'dismiss'}."
            case Fixing(was_suppressed=True) if issue.suppression:
                return issue.suppression.why
        return None
