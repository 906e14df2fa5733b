"""The detector's state for one repository.

The newest result of every job on every branch is kept whether or not an issue exists, and an issue's label is
worked out from those results. So the order in which runs arrive does not matter.
"""

import zlib
from collections.abc import Iterator
from datetime import datetime, timedelta

from immutables import Map
from msgspec import msgpack

from cimend.config.scope import SIDE_EVENTS
from cimend.core.values import Value, derive_id
from cimend.events import catalogue as ev
from cimend.events.ci import Job, Run
from cimend.events.enums import Category, Closure, Label, Standing
from cimend.events.findings import Reading, Suppression
from cimend.events.ids import FailureId, ForgeNumber, IssueNumber
from cimend.events.repository_settings import Ignore
from cimend.projections import flake_proof
from cimend.projections.issue_state import Closed, Issue
from cimend_detector.bounded_map import BoundedMap
from cimend_detector.flaky_tests import FlakyTests, ids_of, key_of

DEFAULT_BRANCH_MEMORY = timedelta(days=30)
EVERY_LEG = "*"
ANY_WORKFLOW = "*"  # an adopted issue does not say which it was


class RunPosition(Value, array_like=True):
    """Where a run stands in its branch's history."""

    order: tuple[datetime, int]
    commit: str
    pull: ForgeNumber | None
    series: str = ""

    def repeats(self, other: "RunPosition") -> bool:
        """Whether both are attempts of one run. Two runs of one commit may differ in their merge or inputs."""
        return (self.series, self.commit) == (other.series, other.commit)

    def follows(self, other: "RunPosition") -> bool:
        """Whether this is a later run, on another commit."""
        return self.order > other.order and self.commit != other.commit


class Sighting(Value, array_like=True):
    """The newest run in which one leg showed an issue's failure on one branch."""

    head: str
    workflow: str  # as `lane` gives it
    leg: str
    position: RunPosition
    base: str | None = None  # the branch that this one is to be merged into
    uncommitted: bool = False
    errors: int | None = None  # how many; an adopted issue does not say
    tests: tuple[str, ...] = ()  # the ids of those that a pass in a re-run would prove flaky


class Outline(Value, array_like=True):
    """What can still be compared of two failures whose fingerprints are of different versions."""

    category: Category = Category.UNKNOWN
    tests: str = ""  # a hash of the failed ones' names, if any are known
    has_other_errors: bool = False  # beside those tests

    def fits(self, other: "Outline") -> bool:
        return self == other if self.tests and other.tests else self.category is other.category


class TrackedIssue(Value, array_like=True):
    """An issue, with what the detector needs to match failures and passes to it."""

    state: Issue  # folded from the detector's own events alone, so its handling is not kept here
    first_failure_id: FailureId
    scope: str
    on_default_branch: bool
    job: Job  # as it first failed
    sightings: tuple[Sighting, ...]
    fix_commit: str | None = None
    # When a person last labelled it, and last closed or reopened it. Their webhooks may arrive out of order.
    labelled_at: datetime | None = None
    moved_at: datetime | None = None
    has_headline: bool = False
    left_out: bool = False  # by the repository's `[ignore]`, so it explains no other issue
    outline: Outline = Outline()

    @property
    def number(self) -> IssueNumber:
        return self.state.number

    @property
    def label(self) -> Label | None:
        return self.state.label

    @property
    def closed_at(self) -> datetime | None:
        return self.state.phase.at if isinstance(self.state.phase, Closed) else None

    @property
    def suppression(self) -> Suppression | None:
        return self.state.suppression

    @property
    def suppressed_as(self) -> Standing | None:
        return self.suppression.standing if self.suppression else None

    @property
    def lineage(self) -> str:
        return lineage(self.scope, self.job, self.on_default_branch)


class Issues(Value):
    """All issues, by number. Nearly all are closed and seldom read, so those are kept compressed."""

    open: Map[IssueNumber, TrackedIssue] = Map()
    packed: Map[IssueNumber, bytes] = Map()

    def __getitem__(self, number: IssueNumber) -> TrackedIssue:
        return self.open.get(number) or _issues.decode(zlib.decompress(self.packed[number]))

    def get(self, number: IssueNumber | None) -> TrackedIssue | None:
        return self[number] if number and (number in self.open or number in self.packed) else None

    def put(self, issue: TrackedIssue) -> "Issues":
        if not issue.closed_at:
            return Issues(self.open.set(issue.number, issue), self.packed)
        still_open = self.open.delete(issue.number) if issue.number in self.open else self.open
        return Issues(still_open, self.packed.set(issue.number, zlib.compress(msgpack.encode(issue))))


_issues = msgpack.Decoder(TrackedIssue)


class Ending(Value, array_like=True):
    """The last time that a branch's pull request was closed or, with no pull request, that it was deleted."""

    pull: ForgeNumber | None
    closure: Closure
    at: datetime


class Claim(Value, array_like=True):
    """A fix that CI has yet to confirm."""

    failure_id: FailureId
    issue: IssueNumber
    commit: str


class Recent(Value, array_like=True):
    """A failing job that may be part of an outage."""

    issue: IssueNumber
    head: str
    job: str  # with its workflow, and without its leg
    kind: str  # what it would share with the rest
    created: datetime


class Outage(Value):
    issue: IssueNumber
    kind: str
    latest: datetime  # when the newest of its runs was created
    heard: datetime  # when the last of its failures arrived
    jobs: frozenset[str] = frozenset()


class Flake(Value, array_like=True):
    last: datetime  # when it last passed on a commit on which it had failed
    times: int
    tracker: IssueNumber | None = None  # its issue
    issues: tuple[IssueNumber, ...] = ()  # the latest that proved it
    outline: Outline = Outline()


class State(Value):
    ignore: Ignore = Ignore()
    issues: Issues = Issues()
    opened: int = 0  # the highest number
    # By scope: the issues that a later event can still change. Those are the open ones, and the ones that ended
    # with their pull request and whose pass may still arrive.
    active: Map[str, tuple[IssueNumber, ...]] = Map()
    closed: Map[str, tuple[IssueNumber, ...]] = Map()  # by lineage
    passes: BoundedMap[RunPosition] = BoundedMap()  # by place
    failures: BoundedMap[tuple[RunPosition, Job]] = BoundedMap()  # by place
    endings: BoundedMap[Ending] = BoundedMap()  # by head
    deletions: BoundedMap[Ending] = BoundedMap()  # by head
    on_forge: Map[ForgeNumber, IssueNumber] = Map()  # issue numbers, by GitHub's
    claims: tuple[Claim, ...] = ()  # the latest
    alike: Map[str, tuple[IssueNumber, ...]] = Map()  # open issues, by fingerprint
    recent: tuple[Recent, ...] = ()
    outage: Outage | None = None
    flakes: Map[str, Flake] = Map()  # by job, step and fingerprint
    trackers: Map[IssueNumber, str] = Map()  # their keys, by the issue that tracks each
    tests: FlakyTests = FlakyTests()
    has_adopted: bool = False
    has_eventless: bool = False  # failures from before runs kept their event, which a run of any event answers for
    filed: BoundedMap[None] = BoundedMap()  # failure ids
    filing: ev.FailureDetected | None = None  # the input that the next retry_evaluated is about

    def results_in_use(self) -> Iterator[str]:
        """The keys of the results that open issues depend on, which must not be forgotten."""
        for issue in self.issues.open.values():
            for seen in issue.sightings:
                yield from (result_key(seen.head, seen.workflow, issue.job.name, leg) for leg in (seen.leg, EVERY_LEG))

    def failures_in_use(self) -> Iterator[str]:
        return (key_of(issue.job) for issue in self.issues.open.values())

    def heads_in_use(self) -> Iterator[str]:
        return (seen.head for issue in self.issues.open.values() for seen in issue.sightings)

    @property
    def next_number(self) -> IssueNumber:
        return IssueNumber(self.opened + 1)

    def active_in(self, scope: str) -> list[TrackedIssue]:
        return [self.issues[number] for number in self.active.get(scope, ())]


def lineage(scope: str, job: Job, on_default_branch: bool) -> str:
    """What closed issues must share with a failure to be its earlier attempts."""
    return "\n".join((scope, job.name, job.failed_step, job.fingerprint if on_default_branch else ""))


def result_key(head: str, workflow: str, job: str, leg: str) -> str:
    return "\n".join((head, workflow, job, leg))


def run_group(run: Run) -> str:
    """Names the group of runs that can resolve each other. A pull request's runs test a merge, and a push's do not."""
    if not run.event:
        return run.workflow
    is_merge = run.event.startswith(("pull_request", "merge_group"))
    return f"{run.workflow}\t{'merge' if is_merge else run.event if run.event in SIDE_EVENTS else 'branch'}"


def position_of(run: Run) -> RunPosition:
    return RunPosition(run.order, run.commit, run.pull.number if run.pull else None, run.series)


def sighting_of(failure: ev.FailureDetected) -> Sighting:
    run = failure.run
    base = (run.pull and run.pull.base) or failure.repository.default_branch
    base = None if base == run.head else base
    errors, tests = failure.reading.errors, ids_of(failure.job, flake_proof.by_rerun(failure))
    return Sighting(run.head, run_group(run), failure.job.leg, position_of(run), base, run.uncommitted, errors, tests)


def outline_of(reading: Reading) -> Outline:
    tests = derive_id(*sorted(reading.failed_tests))[:12] if reading.failed_tests else ""
    return Outline(reading.category, tests, reading.has_other_errors)


def is_on_default_branch(failure: ev.FailureDetected) -> bool:
    return failure.run.head == failure.repository.default_branch
