"""Every event. The first word of a type says which service publishes it."""

from datetime import datetime
from typing import ClassVar

from msgspec import field

from cimend.core.values import Value
from cimend.events.ci import Check, Job, Merge, Repository, Run
from cimend.events.enums import (
    Category,
    Closure,
    Fault,
    IssueAct,
    Label,
    OfferStatus,
    Outcome,
    Proof,
    ProofLocation,
    Reason,
    Standing,
    Trigger,
    Verb,
)
from cimend.events.findings import (
    Advice,
    CheckResult,
    Diagnosis,
    Gap,
    NotRun,
    PartialFix,
    Reading,
    Route,
    SetAside,
    Suppression,
    Usage,
)
from cimend.events.fingerprints import Reread
from cimend.events.ids import FailureId, ForgeNumber, IssueNumber
from cimend.events.job_fix import JobFix
from cimend.events.repository_settings import RepositorySettings


class Event(Value, tag_field="type"):
    # Additions keep the version. A change that an older reader would misread raises it.
    VERSION: ClassVar[int] = 1

    @classmethod
    def type_name(cls) -> str:
        return str(cls.__struct_config__.tag)

    @classmethod
    def is_from_outside(cls) -> bool:
        """Whether ingest published it. Those events are facts from outside, and the rest are cimend's decisions."""
        return cls.type_name().startswith(("failure.", "jobs.", "forge.", "command."))


# ingest


class FailureDetected(Event, tag="failure.detected"):
    """A job failed."""

    failure_id: FailureId
    repository: Repository
    run: Run
    job: Job
    reading: Reading
    log: str  # digest
    check: Check | None = None
    jobs: tuple[Job, ...] = ()  # the rest of the run, as far as it is known
    why_no_check: str = ""
    merge: Merge | None = None
    is_isolated: bool = False  # the job passes on the base, and every finding is in a file of the pull request
    checker_upgrade: str = ""  # as "ruff 0.5.0 to 0.6.1", since the job last passed
    job_fix: JobFix | None = None
    why_no_job_fix: str = ""  # the job made a fix, and it cannot be used


class FailuresReread(Event, tag="failure.reread"):
    """An upgrade changed how fingerprints are made, so stored logs were read again."""

    version: int  # of the fingerprints
    failures: tuple[Reread, ...]


class JobsPassed(Event, tag="jobs.passed"):
    """Jobs of a run passed."""

    repository: Repository
    run: Run
    jobs: tuple[Job, ...]
    whole: tuple[str, ...] = ()  # the jobs of which every leg passed


class JobsCancelled(Event, tag="jobs.cancelled"):
    """A re-run ended without a result for these jobs. If it lists none, it ended before it had any."""

    repository: Repository
    run: Run
    jobs: tuple[Job, ...]


class SettingsRead(Event, tag="forge.settings_read"):
    """The repository's .cimend.toml changed. With a problem, nothing is fixed until the file is corrected."""

    settings: RepositorySettings
    problem: str | None = None


class PullClosed(Event, tag="forge.pull_closed"):
    """A pull request was merged, or closed without a merge."""

    repository: Repository
    number: ForgeNumber
    branch: str
    merged: bool
    at: datetime
    fork: str | None = None


class BranchDeleted(Event, tag="forge.branch_deleted"):
    """A branch was deleted, on GitHub or in a local checkout."""

    repository: Repository
    branch: str
    at: datetime


class IssueFound(Event, tag="forge.issue_found"):
    """An issue in cimend's format was there before cimend was."""

    repository: Repository
    forge_number: ForgeNumber
    branch: str
    job: Job
    created: datetime
    label: Label | None = None
    closed: datetime | None = None
    pull: ForgeNumber | None = None


class RepositoryAdopted(Event, tag="forge.repository_adopted"):
    """All of a repository's earlier issues have been found."""

    repository: Repository


class IssueChanged(Event, tag="forge.issue_changed"):
    """Someone closed, reopened or labelled an issue on GitHub."""

    forge_number: ForgeNumber
    act: IssueAct
    label: Label | None  # the one that it has now
    at: datetime
    by: str


class FixReverted(Event, tag="forge.fix_reverted"):
    """A commit reverts one of cimend's."""

    failure_id: FailureId
    fingerprint: str
    change: str
    commit: str  # the revert
    round: str = ""  # for a later round's fix, the start of the id of its analysis.completed


class CommandGiven(Event, tag="command.given"):
    """Someone with write access said `/cimend ...` in a comment."""

    repository: Repository
    number: ForgeNumber  # of the issue or the pull request
    comment: int
    by: str
    at: datetime
    verb: Verb | None  # None if it is not one
    argument: str = ""
    head: str | None = None  # on a pull request, its commit


class ReplayRequested(Event, tag="command.replay_requested"):
    """The operator wants a failure processed again. Its cause is the event that the replay starts from."""

    failure_id: FailureId
    failure: FailureDetected  # as today's rules read its stored log
    filing: "RetryEvaluated"
    by: str
    diagnosis: Diagnosis | None = None  # to start from the fix


class DismissRequested(Event, tag="command.dismiss_requested"):
    """A person has taken an issue of a local checkout off the list of what needs them."""

    failure_id: FailureId
    issue: IssueNumber
    by: str


class ShowRequested(Event, tag="command.show_requested"):
    """The operator wants an issue or a pull request's comment written again, after that had failed."""

    issue: IssueNumber | None = None
    pull: ForgeNumber | None = None


# detector


class RetryEvaluated(Event, tag="issue.retry_evaluated"):
    """A failure was filed: under an issue that exists, or under one that this event opens."""

    failure_id: FailureId
    issue: IssueNumber
    first_failure_id: FailureId  # the failure that opened the issue
    standing: Standing
    scope: str
    why: str
    feature_id: str | None = None
    retry_of_issue: IssueNumber | None = None
    attempt_count: int = 1
    outdated: bool = False  # a newer run, or the end of the pull request, has overtaken it
    forge_number: ForgeNumber | None = None  # of the issue, if GitHub has it yet
    retry_of_forge_number: ForgeNumber | None = None
    suppression: Suppression | None = field(default=None, name="excuse")
    set_aside: tuple[SetAside, ...] = ()

    @property
    def opens_issue(self) -> bool:
        return self.failure_id == self.first_failure_id


class FailureDropped(Event, tag="issue.failure_dropped"):
    """cimend itself failed while filing a failure, which is now in the dead letters."""

    failure_id: FailureId
    why: str


class IssueLabelled(Event, tag="issue.labelled"):
    """An issue got its one lifecycle label, or lost it."""

    issue: IssueNumber
    label: Label | None
    why: str


class IssueClosed(Event, tag="issue.closed"):
    """An issue ended."""

    issue: IssueNumber
    closure: Closure
    at: datetime
    why: str


class IssueAdopted(Event, tag="issue.adopted"):
    """An issue that was found on GitHub got a number here."""

    issue: IssueNumber
    scope: str
    found: IssueFound


class IssueReopened(Event, tag="issue.reopened"):
    """A person reopened an issue. Only runs from now on can resolve it."""

    issue: IssueNumber
    at: datetime
    incident: Standing | None = None  # set if it tracks an outage or a flake


class IssueSuppressed(Event, tag="issue.excused"):
    """A broken base, an outage or a flake has turned out to explain an issue. With none, that no longer holds."""

    issue: IssueNumber
    suppression: Suppression | None = field(name="excuse")


class IncidentOpened(Event, tag="issue.wider_opened"):
    """An issue was opened to track an outage, or a flake that keeps returning."""

    issue: IssueNumber
    standing: Standing
    example: FailureDetected
    why: str


class FixFaulted(Event, tag="issue.fix_faulted"):
    """CI has shown that a fix was wrong."""

    failure_id: FailureId  # the one that was fixed
    issue: IssueNumber
    fault: Fault
    why: str


# analyzer


class AnalysisRestarted(Event, tag="analysis.restarted"):
    """A failure that had reached an outcome is analysed again, under the same issue."""

    failure_id: FailureId
    issue: IssueNumber
    failure: FailureDetected
    filing: RetryEvaluated
    by: str
    resolved: bool = False  # its issue is resolved, so there is nothing left to deliver
    diagnosis: Diagnosis | None = None  # set if the earlier diagnosis is kept
    verb: Verb | None = None  # if a command began it, rather than a replay
    hint: str = ""
    patch: str | None = None  # digest of the offer that is to be applied
    trigger: Trigger | None = None  # set if cimend itself restarted it, and no person asked


class FailureSteered(Event, tag="analysis.steered"):
    """A person's command was accepted for this failure."""

    failure_id: FailureId
    issue: IssueNumber
    verb: Verb
    by: str
    category: Category | None = None  # that they say it has
    fingerprint: str = ""
    change: str | None = None  # of the fix that they reject


class OfferChanged(Event, tag="analysis.offer_changed"):
    """The pull request that holds this failure's fix has a new status."""

    failure_id: FailureId
    issue: IssueNumber
    pull: ForgeNumber
    status: OfferStatus


class RerunCancelled(Event, tag="analysis.rerun_cancelled"):
    """The re-run that this failure was waiting for ended without running its job."""

    failure_id: FailureId
    issue: IssueNumber


class CommandAnswered(Event, tag="analysis.command_answered"):
    """A command was accepted or refused."""

    command: CommandGiven
    refusal: str | None = None
    reruns: tuple[Run, ...] = ()  # that it asks for


class AnalysisDelayed(Event, tag="analysis.delayed"):
    """The diagnosis waits for a service that is down or is limiting requests. It is tried again until it answers."""

    failure_id: FailureId
    why: str


class AnalysisCompleted(Event, tag="analysis.completed"):
    """A failure was diagnosed and routed."""

    failure_id: FailureId
    issue: IssueNumber
    diagnosis: Diagnosis
    route: Route
    usage: Usage | None = None
    prompt: str | None = None  # digest of what the model was sent
    tracked_in: IssueNumber | None = None  # the incident of a known flake, which a person has been told of already
    fix_command: str = ""  # what a person would run to fix it, at the top of the repository; cimend has not run it


class AnalysisSkipped(Event, tag="analysis.skipped"):
    """A failure needs no diagnosis."""

    failure_id: FailureId
    issue: IssueNumber
    reason: Reason
    answered_as: FailureId | None = None  # for a duplicate: the failure of its issue that was routed last
    detail: str = ""
    suppression: Suppression | None = field(default=None, name="excuse")


# fixer


class FixReproduced(Event, tag="fix.reproduced"):
    """The check failed in a scratch clone as it did in the report."""

    failure_id: FailureId
    sandboxed: bool
    seconds: float


class FixDelayed(Event, tag="fix.delayed"):
    """The fix waits for a service that is down or is limiting requests. It is tried again until it answers."""

    failure_id: FailureId
    why: str


class FixAttempted(Event, tag="fix.attempted"):
    """One try: a change, the guard's verdict and the checks that cimend ran on it."""

    failure_id: FailureId
    number: int
    strategy: str
    summary: str
    validated: bool
    seconds: float
    patch: str | None = None  # digest
    files: tuple[str, ...] = ()  # the first 200
    refusals: tuple[str, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    notes: tuple[str, ...] = ()  # for whoever reviews it
    usage: Usage | None = None
    prompt: str | None = None  # digest
    change: str | None = None  # the same for the same lines added and removed, on whichever commit
    file_count: int | None = None
    gaps: tuple[Gap, ...] = ()  # with none, a validated change is fully proved
    not_run: tuple[NotRun, ...] = ()  # CI's further checks that could not be run on it
    proved_in: ProofLocation = ProofLocation.SERVER
    commands: tuple[str, ...] = ()  # that make the change, at the top of the repository


class FixFinished(Event, tag="fix.finished"):
    """The fixer has finished with a failure, whether or not it has a fix."""

    failure_id: FailureId
    issue: IssueNumber
    outcome: Outcome
    reason: Reason | None = None
    detail: str = ""
    branch: str | None = None
    commit: str | None = None
    patch: str | None = None  # digest, for a fix that is offered as a patch
    pull: ForgeNumber | None = None  # the pull request that was opened for it
    change: str | None = None
    partial: PartialFix | None = None
    proof: Proof | None = None  # of a fix that was delivered
    gaps: tuple[Gap, ...] = ()
    advice: tuple[Advice, ...] = ()
    cannot_push: bool = False  # so `/cimend apply` would only offer the patch again

    @property
    def delivered(self) -> bool:
        return self.outcome in (Outcome.PUSHED, Outcome.PROPOSED)


class BranchRemoved(Event, tag="fix.branch_removed"):
    """The branch of a fix's pull request was removed, because it is no longer needed."""

    branch: str
    problem: str | None = None


# reporter


class IssueShown(Event, tag="report.issue_shown"):
    """GitHub's issue says what the log said at this revision of it."""

    issue: IssueNumber
    revision: int
    forge_number: ForgeNumber | None = None
    labels: tuple[str, ...] = ()
    closed: bool = False
    dry_run: str | None = None  # what would have been written
    problem: str | None = None


class CommentShown(Event, tag="report.comment_shown"):
    """A pull request's comment says what the log said at this revision of it."""

    pull: ForgeNumber
    revision: int
    dry_run: str | None = None
    problem: str | None = None


class IssueHeldBack(Event, tag="report.issue_held_back"):
    """The repository has reached its hourly limit of new issues, so this one waits."""

    issue: IssueNumber


class RerunRequested(Event, tag="report.rerun_requested"):
    """The provider was asked to run the failed jobs of a failure's run again."""

    failure_id: FailureId
    issue: IssueNumber
    problem: str | None = None
    overtaken: bool = False  # a newer commit's run will answer in its place, so nobody is notified


class CommandAcknowledged(Event, tag="report.command_acknowledged"):
    """The comment that gave a command has its reaction, or its reply."""

    comment: int
    problem: str | None = None


class PeopleCalled(Event, tag="report.people_called"):
    """A chat, mailbox or webhook was told of escalations."""

    channel: str  # a digest of its settings
    through: int  # the revision of the last
    issues: tuple[IssueNumber, ...]
    dry_run: str | None = None
    problem: str | None = None


AnyEvent = (
    FailureDetected
    | FailuresReread
    | JobsPassed
    | JobsCancelled
    | SettingsRead
    | PullClosed
    | BranchDeleted
    | IssueFound
    | RepositoryAdopted
    | IssueChanged
    | FixReverted
    | CommandGiven
    | ReplayRequested
    | DismissRequested
    | ShowRequested
    | RetryEvaluated
    | FailureDropped
    | IssueLabelled
    | IssueClosed
    | IssueAdopted
    | IssueReopened
    | IssueSuppressed
    | IncidentOpened
    | FixFaulted
    | AnalysisRestarted
    | FailureSteered
    | OfferChanged
    | RerunCancelled
    | CommandAnswered
    | AnalysisDelayed
    | AnalysisCompleted
    | AnalysisSkipped
    | FixReproduced
    | FixDelayed
    | FixAttempted
    | FixFinished
    | BranchRemoved
    | IssueShown
    | CommentShown
    | IssueHeldBack
    | RerunRequested
    | CommandAcknowledged
    | PeopleCalled
)
