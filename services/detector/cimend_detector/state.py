"""What the detector remembers of a repository.

The newest news of every job and branch is kept whether or not an issue exists, and an issue's label is
worked out from that news. So the order in which runs are heard of does not matter.
"""

from datetime import datetime, timedelta

from immutables import Map
from msgspec.structs import replace

from cimend.bus.contracts import Fold
from cimend.events import catalogue as ev
from cimend.events.ci import Job, Result, Run, head_of
from cimend.events.entry import Entry
from cimend.events.vocabulary import Closure, IssueAct, Label, Standing
from cimend.values import Value

DEFAULT_BRANCH_MEMORY = timedelta(days=30)
EVERY_LEG = "*"
ANY_WORKFLOW = "*"  # an adopted issue does not say which it was


class Moment(Value, array_like=True):
    """Where a run stands in its branch's history."""

    order: tuple[datetime, int]
    commit: str
    pull: int | None

    def follows(self, other: "Moment") -> bool:
        """A later run, on another commit."""
        return self.order > other.order and self.commit != other.commit


class Sighting(Value, array_like=True):
    """The newest run in which one leg showed an issue's failure on one branch."""

    head: str
    workflow: str
    leg: str
    moment: Moment


class Issue(Value, array_like=True):
    number: int
    first_failure_id: str
    scope: str
    on_default_branch: bool
    job: Job  # as it first failed
    sightings: tuple[Sighting, ...]
    label: Label | None = None
    closed_at: datetime | None = None
    fix_commit: str | None = None
    forge_number: int | None = None
    # When a person last labelled it, and last closed or reopened it. News of the two may cross.
    labelled_at: datetime | None = None
    moved_at: datetime | None = None

    @property
    def lineage(self) -> str:
        return lineage(self.scope, self.job, self.on_default_branch)


class Ending(Value, array_like=True):
    """The last time that a pull request from a branch was closed."""

    pull: int
    merged: bool
    at: datetime


class Claim(Value, array_like=True):
    """A fix that CI has yet to confirm."""

    failure_id: str
    issue: int


class State(Value):
    issues: Map[int, Issue] = Map()
    # By scope: the issues that news can still change. Those are the open ones, and the ones that ended
    # with their pull request and whose pass may yet be heard of.
    active: Map[str, tuple[int, ...]] = Map()
    closed: Map[str, tuple[int, ...]] = Map()  # by lineage
    passes: Map[str, Moment] = Map()  # by place
    failures: Map[str, tuple[Moment, Job]] = Map()  # by place
    endings: Map[str, Ending] = Map()  # by head
    on_forge: Map[int, int] = Map()  # issue numbers, by GitHub's
    claims: Map[str, tuple[Claim, ...]] = Map()  # by commit, until their issue is settled
    has_adopted: bool = False
    filed: Map[str, None] = Map()  # failure ids
    filing: ev.FailureDetected | None = None  # the input that the next retry_evaluated is about

    def active_in(self, scope: str) -> list[Issue]:
        return [self.issues[number] for number in self.active.get(scope, ())]


def lineage(scope: str, job: Job, on_default_branch: bool) -> str:
    """What closed issues must share with a failure to be its earlier attempts."""
    return "\n".join((scope, job.name, job.failed_step, job.fingerprint if on_default_branch else ""))


def place(head: str, workflow: str, job: str, leg: str) -> str:
    return "\n".join((head, workflow, job, leg))


def moment_of(run: Run) -> Moment:
    return Moment(run.order, run.commit, run.pull.number if run.pull else None)


def sighting_of(failure: ev.FailureDetected) -> Sighting:
    return Sighting(failure.run.head, failure.run.workflow, failure.job.leg, moment_of(failure.run))


def is_on_default_branch(failure: ev.FailureDetected) -> bool:
    return failure.run.head == failure.repository.default_branch


def evolve(state: State, entry: Entry) -> State:
    return after(state, entry.event)


def after(state: State, event: ev.AnyEvent) -> State:
    match event:
        case ev.FailureDetected():
            return replace(_note(state, event.run, (*event.jobs, event.job)), filing=event)
        case ev.JobsPassed():
            whole = tuple(Job(name, Result.PASSED, EVERY_LEG) for name in event.whole)
            if state.has_adopted:
                state = _note(state, replace(event.run, workflow=ANY_WORKFLOW), whole)
            return _note(state, event.run, event.jobs + whole)
        case ev.PullClosed():
            return _end(state, event)
        case ev.RetryEvaluated() if state.filing:
            filed = _file(state, state.filing, event)
            return replace(filed, filing=None, filed=state.filed.set(event.failure_id, None))
        case ev.IssueLabelled():
            return _put(state, replace(state.issues[event.issue], label=event.label))
        case ev.IssueClosed():
            return _close(state, event)
        case ev.IssueAdopted():
            return _adopt(state, event)
        case ev.IssueReopened():
            return _reopen(state, event)
        case ev.IssueChanged() if event.forge_number in state.on_forge:
            issue = state.issues[state.on_forge[event.forge_number]]
            if event.act is IssueAct.LABELLED:
                return _put(state, replace(issue, labelled_at=max(event.at, issue.labelled_at or event.at)))
            return _put(state, replace(issue, moved_at=max(event.at, issue.moved_at or event.at)))
        case ev.IssueShown(forge_number=int(number)):
            state = replace(state, on_forge=state.on_forge.set(number, event.issue))
            return _put(state, replace(state.issues[event.issue], forge_number=number))
        case ev.FixFinished(commit=str(commit)):
            claims = (*state.claims.get(commit, ()), Claim(event.failure_id, event.issue))
            state = replace(state, claims=state.claims.set(commit, claims))
            return _put(state, replace(state.issues[event.issue], fix_commit=commit))
    return state


def _note(state: State, run: Run, jobs: tuple[Job, ...]) -> State:
    moment, passes, failures = moment_of(run), state.passes, state.failures
    for job in jobs:
        where = place(run.head, run.workflow, job.name, job.leg)
        if job.result is Result.PASSED and (where not in passes or passes[where].order < moment.order):
            passes = passes.set(where, moment)
        if job.result is Result.FAILED and (where not in failures or failures[where][0].order <= moment.order):
            failures = failures.set(where, (moment, job))
    return replace(state, passes=passes, failures=failures)


def _end(state: State, closed: ev.PullClosed) -> State:
    head = head_of(closed.branch, closed.fork)
    known = state.endings.get(head)
    # The default branch goes on, even when it is merged into another.
    if head == closed.repository.default_branch or (known and known.at >= closed.at):
        return state
    return replace(state, endings=state.endings.set(head, Ending(closed.number, closed.merged, closed.at)))


def _file(state: State, failure: ev.FailureDetected, filing: ev.RetryEvaluated) -> State:
    sighting = sighting_of(failure)
    if filing.opens_issue:
        job = replace(failure.job, passed_steps=())
        issue = Issue(filing.issue, failure.failure_id, filing.scope, is_on_default_branch(failure), job, (sighting,))
        return _open(state, issue)
    issue = state.issues[filing.issue]
    if not issue.job.fingerprint:
        # An adopted issue is, from now on, about the failure that was first seen for it.
        issue = replace(issue, job=replace(failure.job, passed_steps=()), sightings=())
    newest = {(s.head, s.workflow, s.leg): s for s in sorted((sighting, *issue.sightings), key=_when)}
    # A failed fix calls a person once, not once for every leg and re-run.
    claim = None if filing.standing is Standing.FIX_FAILED else issue.fix_commit
    return _put(state, replace(issue, sightings=tuple(newest.values()), fix_commit=claim))


def _open(state: State, issue: Issue) -> State:
    others = (number for number in state.active.get(issue.scope, ()) if number != issue.number)
    return _put(replace(state, active=state.active.set(issue.scope, (*others, issue.number))), issue)


def _adopt(state: State, adopted: ev.IssueAdopted) -> State:
    found = adopted.found
    seen = Sighting(found.branch, ANY_WORKFLOW, "", Moment((found.created, 1), "", found.pull))
    on_default_branch = found.branch == found.repository.default_branch
    issue = Issue(
        adopted.issue,
        "",
        adopted.scope,
        on_default_branch,
        found.job,
        (seen,),
        found.label,
        forge_number=found.forge_number,
    )
    state = replace(state, on_forge=state.on_forge.set(found.forge_number, issue.number), has_adopted=True)
    state = _open(state, issue)
    return _close(state, ev.IssueClosed(issue.number, Closure.BY_PERSON, found.closed, "")) if found.closed else state


def _reopen(state: State, reopened: ev.IssueReopened) -> State:
    issue = state.issues[reopened.issue]
    rest = tuple(number for number in state.closed.get(issue.lineage, ()) if number != issue.number)
    anew = tuple(replace(seen, moment=Moment((reopened.at, 1), "", None)) for seen in issue.sightings)
    state = replace(state, closed=state.closed.set(issue.lineage, rest))
    return _open(state, replace(issue, closed_at=None, sightings=anew))


def _when(sighting: Sighting) -> tuple[datetime, int]:
    return sighting.moment.order


def _close(state: State, closed: ev.IssueClosed) -> State:
    issue = replace(state.issues[closed.issue], closed_at=closed.at)
    earlier = state.closed.get(issue.lineage, ())
    if issue.on_default_branch:
        horizon = closed.at - DEFAULT_BRANCH_MEMORY
        earlier = tuple(n for n in earlier if (state.issues[n].closed_at or closed.at) >= horizon)
    state = replace(state, closed=state.closed.set(issue.lineage, (*earlier, issue.number)))
    return _put(state, issue, settled=closed.closure is Closure.BY_PERSON)


def _put(state: State, issue: Issue, settled: bool = False) -> State:
    active = state.active
    if issue.closed_at and (settled or issue.label is Label.PENDING_MERGE) and issue.scope in active:
        if issue.fix_commit in state.claims and issue.fix_commit:
            state = replace(state, claims=state.claims.delete(issue.fix_commit))
        rest = tuple(number for number in active[issue.scope] if number != issue.number)
        active = active.set(issue.scope, rest) if rest else active.delete(issue.scope)
    return replace(state, issues=state.issues.set(issue.number, issue), active=active)


FOLD = Fold(
    service="detector",
    family="issue",
    reads=(
        ev.FailureDetected,
        ev.JobsPassed,
        ev.PullClosed,
        ev.IssueFound,
        ev.IssueChanged,
        ev.FixFinished,
        ev.IssueShown,
    ),
    initial=State(),
    evolve=evolve,
)
