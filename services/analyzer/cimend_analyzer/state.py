"""The analyzer's state for one repository: its open issues, and the failures and commands that await an answer."""

from datetime import datetime, timedelta
from enum import auto
from typing import Any, Self

from immutables import Map
from msgspec.structs import replace

from cimend.core.values import LenientEnum, Value
from cimend.events import catalogue as ev
from cimend.events.ci import Run
from cimend.events.entry import Cause
from cimend.events.enums import Category, Standing
from cimend.events.findings import Diagnosis, Suppression
from cimend.events.ids import FailureId, ForgeNumber, IssueNumber
from cimend.events.repository_settings import RepositorySettings
from cimend.forge.commits import BRANCH_PREFIX
from cimend.projections.issue_state import Issue, PullRequest
from cimend_analyzer.rejections import Rejections

DIAGNOSIS_LIFE = timedelta(days=1)


class LastAnalysis(Value):
    """The circumstances in which an issue was last analysed. When they change, a duplicate is analysed too."""

    failure_id: FailureId
    run: Run
    job: str  # its title
    settings_revision: int
    filings: int  # how many failures had been filed when it ended
    diagnosis: Diagnosis | None = None
    awaits_run: bool = False  # the job was re-run or has flaked, so a failure of another run is new information
    was_dry_run: bool = False
    ended_at: datetime | None = None


class Occurrence(Value):
    failure: ev.FailureDetected
    filing: ev.RetryEvaluated


class TrackedIssue(Value):
    """An issue, with what the analyzer needs to analyse it again."""

    state: Issue
    last: LastAnalysis | None = None
    latest: tuple[Occurrence, ...] = ()  # the newest failure on each branch, newest last
    category: Category | None = None  # as a person has corrected it

    @property
    def newest(self) -> Occurrence | None:
        """The failure to work on. The branch of a fix counts only while its pull request is open."""
        has_pull = isinstance(self.state.fix, PullRequest)
        usable = [each for each in self.latest if has_pull or not is_on_fix_branch(each.failure)] or self.latest
        return usable[-1] if usable else None


def is_on_fix_branch(failure: ev.FailureDetected) -> bool:
    return failure.run.head.startswith(BRANCH_PREFIX)


class Filed(Value):
    """A failure that awaits its analysis."""

    position: int
    cause: Cause
    since: datetime
    failure: ev.FailureDetected
    filing: ev.RetryEvaluated
    overtaken: bool  # the failure is gone already
    suppression: Suppression | None = None
    restart: ev.AnalysisRestarted | None = None

    @property
    def suppressed_as(self) -> Standing | None:
        return self.suppression.standing if self.suppression else None


class PullEnd(LenientEnum):
    MERGED = auto()
    CLOSED = auto()  # by a person
    WITHDRAWN = auto()  # by cimend


class FixPull(Value):
    """What is known of one of cimend's own pull requests."""

    cause: Cause
    end: PullEnd | None = None
    issues: frozenset[IssueNumber] = frozenset()  # that have failed in its runs
    ended_at: datetime | None = None


class State(Value):
    settings: ev.SettingsRead = ev.SettingsRead(RepositorySettings())
    settings_revision: int = 0
    detected: Map[FailureId, ev.FailureDetected] = Map()  # until they are filed
    filed: Map[FailureId, Filed] = Map()  # until they are answered
    filings: int = 0
    fixing: Map[FailureId, tuple[IssueNumber, LastAnalysis | None]] = Map()  # with the analysis before this one
    issues: Map[IssueNumber, TrackedIssue] = Map()
    closed: tuple[TrackedIssue, ...] = ()  # the latest, since a person may reopen one or re-run an outage's jobs
    watched: Map[IssueNumber, Cause] = Map()  # the issues for which a follow-up may become due
    fix_pulls: Map[ForgeNumber, FixPull] = Map()  # the latest
    cancelled_reruns: tuple[ev.JobsCancelled, ...] = ()  # the latest
    replays: Map[FailureId, tuple[Cause, ev.ReplayRequested]] = Map()  # until they start
    commands: tuple[tuple[Cause, ev.CommandGiven], ...] = ()  # until they are answered
    diagnoses: Map[str, tuple[datetime, Diagnosis]] = Map()  # the model's recent ones, by fingerprint
    rejections: Rejections = Rejections()
    attempts: Map[IssueNumber, tuple[str, ...]] = Map()  # what was tried, for the latest issues

    @property
    def being_fixed(self) -> set[IssueNumber]:
        return {number for number, _ in self.fixing.values()}

    def with_issue(self, number: IssueNumber, **changes: Any) -> Self:
        issue = self.issues.get(number)
        return replace(self, issues=self.issues.set(number, replace(issue, **changes))) if issue else self

    def with_last_analysis(self, number: IssueNumber, **changes: Any) -> Self:
        issue = self.issues.get(number)
        return self.with_issue(number, last=replace(issue.last, **changes)) if issue and issue.last else self

    def is_under_way(self, failure_id: FailureId) -> bool:
        return failure_id in self.detected or failure_id in self.filed or failure_id in self.fixing

    def is_open(self, number: IssueNumber) -> bool:
        return number in self.issues and self.issues[number].state.is_open
