"""The reporter's state for one repository: each issue as the log has it, and how much of that GitHub shows."""

from datetime import datetime

from immutables import Map

from cimend.core.values import Value
from cimend.events import catalogue as ev
from cimend.events.ci import Repository, Run
from cimend.events.entry import Cause
from cimend.events.enums import Reason, Verb
from cimend.events.ids import FailureId, ForgeNumber, IssueNumber
from cimend.events.repository_settings import RepositorySettings
from cimend.forge import issue_format
from cimend.projections.failure_history import FailureHistory
from cimend.projections.issue_state import (
    Escalated,
    Fixing,
    Issue,
    needs_person,
)


class Unshown(Value):
    """Changes that GitHub does not show yet."""

    cause: Cause  # the first of them
    since: datetime
    revision: int  # of the last


class Request(Value):
    verb: Verb
    by: str


class TrackedIssue(Value):
    """An issue, with what the reporter needs to describe it and what GitHub shows of it."""

    state: Issue
    opening: ev.RetryEvaluated | None = None  # None if it was adopted
    opened_at: datetime | None = None
    history: FailureHistory | None = None  # of the failure that gave it its outcome
    incident: ev.IncidentOpened | None = None
    count: int = 0
    pulls: tuple[ForgeNumber, ...] = ()
    shown_labels: tuple[str, ...] = ()
    shown_closed: bool = False
    is_stuck: bool = False  # the last write failed
    held_back: bool = False
    notified_for: Reason | None = None  # since it last started to fail
    request: Request | None = None  # the command that began its latest round
    requests: int = 0  # for a fix

    @property
    def number(self) -> IssueNumber:
        return self.state.number

    @property
    def request_under_way(self) -> Request | None:
        handling = self.state.handling
        is_fixing = isinstance(handling, Fixing) and handling.is_requested and not handling.dismissal
        return self.request if self.state.requested or is_fixing else None

    @property
    def escalation(self) -> Reason | None:
        """Why people are to be notified of it. An offered fix needs a person too, but is not urgent."""
        state = self.state
        if not needs_person(state):
            return None
        if isinstance(state.outcome, Escalated):
            return state.outcome.reason
        return Reason(state.incident) if state.incident else None

    @property
    def labels(self) -> tuple[str, ...]:
        kind = self.state.incident or self.state.label
        return (issue_format.FAILURE, *([kind] if kind else []), *[issue_format.NEEDS_HUMAN] * needs_person(self.state))


class Rerun(Value):
    cause: Cause
    issue: IssueNumber
    run: Run


class Notification(Value):
    """An escalation, for the channels that have yet to hear of it."""

    cause: Cause
    revision: int
    at: datetime
    issue: IssueNumber
    reason: Reason


class State(Value):
    repository: Repository | None = None  # None for a local checkout
    repository_settings: RepositorySettings = RepositorySettings()
    revision: int = 0
    histories: Map[FailureId, FailureHistory] = Map()  # until they end
    issues: Map[IssueNumber, TrackedIssue] = Map()  # until they are closed, and GitHub shows that
    forge_numbers: Map[IssueNumber, ForgeNumber] = Map()
    pulls: Map[ForgeNumber, tuple[IssueNumber, ...]] = Map()
    unshown_issues: Map[IssueNumber, Unshown] = Map()
    unshown_pulls: Map[ForgeNumber, Unshown] = Map()
    creations: tuple[datetime, ...] = ()  # of the latest issues on GitHub
    reruns: Map[FailureId, Rerun] = Map()  # until they are requested
    rerun_already: tuple[str, ...] = ()  # the latest runs
    answers: Map[int, tuple[Cause, ev.CommandAnswered]] = Map()  # by comment, until they are acknowledged
    notifications: tuple[Notification, ...] = ()  # the latest
    notified: Map[str, tuple[int, datetime]] = Map()  # by channel: through which revision, and when
