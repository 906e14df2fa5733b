"""What happened in CI: repositories, runs, jobs and the commands that they ran."""

from datetime import datetime
from enum import auto

from msgspec import field

from cimend.core.values import LenientEnum, Value
from cimend.events.ids import ForgeNumber
from cimend.events.test_results import TestResult


class OnGitHub(Value):
    name: str  # owner/name


class OnDisk(Value):
    """A checkout on the machine that cimend runs on."""

    path: str


class Repository(Value):
    name: str
    default_branch: str | None = None
    path: str | None = None  # read it through `location`
    url: str | None = None  # of its page on GitHub, which git can fetch too

    @property
    def location(self) -> OnGitHub | OnDisk:
        return OnDisk(self.path) if self.path else OnGitHub(self.name)


class Pull(Value):
    number: ForgeNumber
    author: str | None = None
    base: str | None = None
    draft: bool = False
    labels: tuple[str, ...] = ()


class Run(Value):
    provider: str
    id: str
    workflow: str
    branch: str
    commit: str  # an uncommitted tree gets a commit of its own, which no branch holds
    created: datetime  # of the first attempt
    attempt: int = 1
    uncommitted: bool = False
    pull: Pull | None = None
    queued: bool = False  # the commit is a merge queue's, and is on no branch that may be pushed to
    fork: str | None = None  # the fork's name, when the branch is not this repository's
    url: str | None = None
    event: str = ""  # what started it, in the provider's word
    workflow_name: str = ""  # where `workflow` is a path
    first_id: str | None = None  # of its first attempt, where a re-run has an id of its own
    deploys: str | None = None  # the sign that a re-run of its failed jobs could deploy or release
    needed_approval: bool = False  # GitHub counts the wait for it as the first attempt

    @property
    def is_rerun(self) -> bool:
        return self.attempt > (2 if self.needed_approval else 1)

    @property
    def series(self) -> str:
        """Identifies the run across its attempts. For `cimend run`, that is one checkout or one build in CI."""
        return (self.url or "") if self.provider == "command" else self.first_id or self.id

    @property
    def order(self) -> tuple[datetime, int]:
        return self.created, self.attempt

    @property
    def can_be_rerun(self) -> bool:
        return self.provider in ("actions", "circleci")

    @property
    def key(self) -> str:
        """Identifies this attempt."""
        return f"{self.provider} {self.id} {self.attempt}"

    @property
    def head(self) -> str:
        return head_of(self.branch, self.fork)


def head_of(branch: str, fork: str | None) -> str:
    """A name that a fork's branch cannot share with one of ours: git forbids ':' in branch names."""
    return f"{fork}:{branch}" if fork else branch


class Result(LenientEnum):
    PASSED = auto()
    FAILED = auto()
    NOT_RUN = auto()


class Job(Value):
    name: str  # the same for all of its matrix legs: the workflow's key, if they are named by an expression
    result: Result
    leg: str = ""
    passed_steps: tuple[str, ...] = ()
    failed_step: str = ""
    fingerprint: str = ""
    log_lines: str = ""  # as L12-L34
    shown: str = ""  # the provider's own name for it; read it through `title`
    flaky_tests: tuple[TestResult, ...] = ()  # of a job that passed, if its report was at hand

    @property
    def title(self) -> str:
        """Its name for people, as the provider's pages show it."""
        return self.shown or self.name_with_leg

    @property
    def name_with_leg(self) -> str:
        return f"{self.name} ({self.leg})" if self.leg else self.name

    @property
    def titles(self) -> tuple[str, str]:
        """What settings, and events that were stored without `shown`, may call this leg."""
        return self.title, self.name_with_leg


class Merge(Value):
    """The merge of a pull request with its base, which is what CI checked out."""

    base: str  # the base's commit
    commit: str | None = None  # where GitHub has it; Jenkins makes its own


class Toolchain(Value):
    name: str
    version: str = ""  # as the job's log or its workflow gives it
    file: str = ""  # the repository's file that gives the version otherwise


SANDBOX_HOME = "/home/cimend"


def workspace_of(repository: str) -> str:
    """Where the sandbox has the clone of a repository on GitHub."""
    return f"/workspace/{repository.rpartition('/')[2]}"


class Check(Value):
    """A shell command, and how to run it again."""

    command: str
    directory: str = "."
    environment: dict[str, str] = field(default_factory=dict)
    setup: tuple["Check", ...] = ()  # the job's earlier steps
    needs: tuple[str, ...] = ()  # what the job had that cimend cannot give it
    pipefail: bool = False
    needs_history: bool = False  # CI fetched more than the one commit
    toolchains: tuple[Toolchain, ...] = ()
    later: tuple["Check", ...] = ()  # the job's later steps
    others: tuple["Check", ...] = ()  # the steps of the run's jobs that passed
