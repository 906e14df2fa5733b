"""How each event changes the detector's state."""

from datetime import datetime

from msgspec.structs import replace

from cimend.bus.contracts import Fold
from cimend.config import scope
from cimend.events import catalogue as ev
from cimend.events.ci import Job, Result, Run, head_of
from cimend.events.entry import Entry
from cimend.events.enums import Closure, IssueAct, Label, Standing
from cimend.events.fingerprints import is_older
from cimend.events.ids import FailureId, IssueNumber
from cimend.projections import issue_fold
from cimend.projections.issue_state import Issue
from cimend_detector import broken_base, flakes, outages, refingerprint
from cimend_detector.state import (
    ANY_WORKFLOW,
    DEFAULT_BRANCH_MEMORY,
    EVERY_LEG,
    Claim,
    Ending,
    RunPosition,
    Sighting,
    State,
    TrackedIssue,
    is_on_default_branch,
    outline_of,
    position_of,
    result_key,
    run_group,
    sighting_of,
)

CLAIMS = 200
NO_FAILURE = FailureId("")  # the first failure of an incident, or of an adopted issue


def evolve(state: State, entry: Entry) -> State:
    return after(state, entry.event, entry.time)


def after(state: State, event: ev.AnyEvent, now: datetime) -> State:
    match event:
        case ev.SettingsRead():
            return replace(state, ignore=event.settings.ignore)
        case ev.FailureDetected():
            state = replace(state, tests=state.tests.after_failure(event, now, state.failures_in_use))
            has_eventless = state.has_eventless or (event.run.can_be_rerun and not event.run.event)
            return replace(_note(state, event.run, (*event.jobs, event.job)), filing=event, has_eventless=has_eventless)
        case ev.FailuresReread():
            return refingerprint.after_rereading(state, event)
        case ev.JobsPassed():
            state = replace(state, tests=state.tests.after_pass(event, now))
            whole = tuple(Job(name, Result.PASSED, EVERY_LEG) for name in event.whole)
            if state.has_adopted and event.run.event not in scope.SIDE_EVENTS:
                state = _note(state, replace(event.run, workflow=ANY_WORKFLOW, event=""), whole)
            # An invalid workflow file fails as a job with the file's name, and any job that passes shows it mended.
            # That failure is a push's, even if the workflow runs only on pull requests.
            if event.run.provider == "actions":
                started = (Job(event.run.workflow, Result.PASSED),)
                for trigger in dict.fromkeys((event.run.event, "push")):
                    state = _note(state, replace(event.run, event=trigger), started)
            return _note(state, event.run, event.jobs + whole)
        case ev.PullClosed():
            return _end(state, event)
        case ev.BranchDeleted() if not (known := state.deletions.get(event.branch)) or known.at < event.at:
            deleted = Ending(None, Closure.BRANCH_DELETED, event.at)
            return replace(state, deletions=state.deletions.set(event.branch, deleted, state.heads_in_use))
        case ev.RetryEvaluated() if state.filing:
            filed = outages.note(_file(state, state.filing, event), state.filing, event, now)
            return replace(filed, filing=None, filed=state.filed.set(event.failure_id, None))
        case ev.IssueLabelled():
            issue = _evolved(state.issues[event.issue], event)
            return _put(flakes.note(state, issue, now) if event.label is Label.FLAKY else state, issue)
        case ev.IssueSuppressed():
            return outages.note_suppression(_put(state, _evolved(state.issues[event.issue], event)), event)
        case ev.IncidentOpened():
            # With no sighting and a scope of its own, no branch's runs can label or close it.
            state = _open(
                state,
                TrackedIssue(_opened(event.issue, event), NO_FAILURE, "the repository", False, event.example.job, ()),
            )
            return outages.begin(state, event, now) if event.standing is Standing.OUTAGE else flakes.track(state, event)
        case ev.IssueClosed():
            return flakes.untrack(
                outages.end(_close(state, _evolved(state.issues[event.issue], event)), event.issue), event.issue
            )
        case ev.IssueAdopted():
            return _adopt(state, event)
        case ev.IssueReopened():
            return _reopen(state, event)
        case ev.IssueChanged() if event.forge_number in state.on_forge:
            issue = state.issues[state.on_forge[event.forge_number]]
            if event.act is IssueAct.LABELLED:
                return _put(state, replace(issue, labelled_at=max(event.at, issue.labelled_at or event.at)))
            return _put(state, replace(issue, moved_at=max(event.at, issue.moved_at or event.at)))
        case ev.IssueShown() if number := event.forge_number:
            state = replace(state, on_forge=state.on_forge.set(number, event.issue))
            return _put(state, _evolved(state.issues[event.issue], event))
        case ev.FixFinished(commit=str(commit)):
            state = replace(state, claims=(*state.claims[1 - CLAIMS :], Claim(event.failure_id, event.issue, commit)))
            return _put(state, replace(state.issues[event.issue], fix_commit=commit))
    return state


def _opened(number: IssueNumber, event: ev.AnyEvent) -> Issue:
    return issue_fold.evolve(Issue(number), event)


def _evolved(issue: TrackedIssue, event: ev.AnyEvent) -> TrackedIssue:
    return replace(issue, state=issue_fold.evolve(issue.state, event))


def _note(state: State, run: Run, jobs: tuple[Job, ...]) -> State:
    if state.has_eventless and run.event:
        state = _note(state, replace(run, event=""), jobs)
    position, passes, failures = position_of(run), state.passes, state.failures
    for job in jobs:
        where = result_key(run.head, run_group(run), job.name, job.leg)
        if job.result is Result.PASSED and (not (passed := passes.get(where)) or passed.order < position.order):
            passes = passes.set(where, position, state.results_in_use)
        if job.result is Result.FAILED and (not (failed := failures.get(where)) or failed[0].order <= position.order):
            failures = failures.set(where, (position, job), state.results_in_use)
    return replace(state, passes=passes, failures=failures)


def _end(state: State, closed: ev.PullClosed) -> State:
    head = head_of(closed.branch, closed.fork)
    known = state.endings.get(head)
    # The default branch goes on, even when it is merged into another.
    if head == closed.repository.default_branch or (known and known.at >= closed.at):
        return state
    ending = Ending(closed.number, Closure.MERGED if closed.merged else Closure.ABANDONED, closed.at)
    return replace(state, endings=state.endings.set(head, ending, state.heads_in_use))


def _file(state: State, failure: ev.FailureDetected, filing: ev.RetryEvaluated) -> State:
    sighting, left_out = sighting_of(failure), bool(scope.ignore_reason(state.ignore, failure))
    job, has_headline = replace(failure.job, passed_steps=()), failure.reading.has_headline
    outline = outline_of(failure.reading)
    if filing.opens_issue:
        opened, on_default_branch = _opened(filing.issue, filing), is_on_default_branch(failure)
        issue = TrackedIssue(opened, failure.failure_id, filing.scope, on_default_branch, job, (sighting,))
        return _open(state, replace(issue, has_headline=has_headline, outline=outline, left_out=left_out))
    issue = _evolved(state.issues[filing.issue], filing)
    if issue.scope != filing.scope:  # it failed on the branch of its fix's pull request
        return _put(state, replace(issue, fix_commit=None))
    if not issue.job.fingerprint:
        # An adopted issue is, from now on, about the failure that was first seen for it.
        issue = replace(issue, job=job, sightings=(), has_headline=has_headline, outline=outline)
        state = broken_base.note(state, issue)
    elif is_older(issue.job.fingerprint, job.fingerprint):
        # So is one whose log could not be read again after an upgrade.
        state = refingerprint.with_job(state, replace(issue, has_headline=has_headline, outline=outline), job)
        issue = state.issues[issue.number]
    newest = {(s.head, s.workflow, s.leg): s for s in sorted((sighting, *issue.sightings), key=_when)}
    # A failed fix is escalated once, not once for every leg and re-run.
    claim = None if filing.standing is Standing.FIX_FAILED else issue.fix_commit
    left_out = left_out and issue.left_out  # an ignored run that fails alike does not hide the branch's own CI
    return _put(state, replace(issue, sightings=tuple(newest.values()), fix_commit=claim, left_out=left_out))


def _open(state: State, issue: TrackedIssue) -> State:
    others = (number for number in state.active.get(issue.scope, ()) if number != issue.number)
    active = state.active.set(issue.scope, (*others, issue.number))
    return _put(broken_base.note(replace(state, active=active, opened=max(state.opened, issue.number)), issue), issue)


def _adopt(state: State, adopted: ev.IssueAdopted) -> State:
    found = adopted.found
    seen = Sighting(found.branch, ANY_WORKFLOW, "", RunPosition((found.created, 1), "", found.pull))
    on_default_branch = found.branch == found.repository.default_branch
    issue = TrackedIssue(
        _opened(adopted.issue, adopted), NO_FAILURE, adopted.scope, on_default_branch, found.job, (seen,)
    )
    state = replace(state, on_forge=state.on_forge.set(found.forge_number, issue.number), has_adopted=True)
    state = _open(state, issue)
    return _close(state, issue) if found.closed else state


def _reopen(state: State, reopened: ev.IssueReopened) -> State:
    issue = state.issues[reopened.issue]
    rest = tuple(number for number in state.closed.get(issue.lineage, ()) if number != issue.number)
    fresh = tuple(replace(seen, position=RunPosition((reopened.at, 1), "", None)) for seen in issue.sightings)
    state = replace(state, closed=state.closed.set(issue.lineage, rest))
    return _open(state, replace(_evolved(issue, reopened), sightings=fresh))


def _when(sighting: Sighting) -> tuple[datetime, int]:
    return sighting.position.order


def _close(state: State, issue: TrackedIssue) -> State:
    earlier = state.closed.get(issue.lineage, ())
    if issue.on_default_branch and (at := issue.closed_at):
        horizon = at - DEFAULT_BRANCH_MEMORY
        earlier = tuple(n for n in earlier if (state.issues[n].closed_at or at) >= horizon)
    state = broken_base.note(replace(state, closed=state.closed.set(issue.lineage, (*earlier, issue.number))), issue)
    return _put(state, issue, settled=issue.state.closure in (Closure.BY_PERSON, Closure.CLEARED))


def _put(state: State, issue: TrackedIssue, settled: bool = False) -> State:
    active = state.active
    if issue.closed_at and (settled or issue.label in (Label.PENDING_MERGE, Label.FLAKY)) and issue.scope in active:
        rest = tuple(number for number in active[issue.scope] if number != issue.number)
        active = active.set(issue.scope, rest) if rest else active.delete(issue.scope)
    return replace(state, issues=state.issues.put(issue), active=active)


FOLD = Fold(
    service="detector",
    family="issue",
    reads=(
        ev.SettingsRead,
        ev.FailureDetected,
        ev.FailuresReread,
        ev.JobsPassed,
        ev.PullClosed,
        ev.BranchDeleted,
        ev.IssueFound,
        ev.IssueChanged,
        ev.FixFinished,
        ev.IssueShown,
    ),
    initial=State(),
    evolve=evolve,
)
