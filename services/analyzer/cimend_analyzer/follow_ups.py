"""What the analyzer does for an issue without a new failure: it follows fixes' pull requests, re-runs and requeues.

Each follow-up is worked out from the current state, so the order in which the events arrived does not matter.
"""

from datetime import datetime

from immutables import Map
from msgspec.structs import replace

from cimend.events import catalogue as ev
from cimend.events.entry import Entry
from cimend.events.enums import OfferStatus, Standing, Verb
from cimend.events.ids import ForgeNumber
from cimend.forge.commits import BRANCH_PREFIX
from cimend.projections.issue_state import AwaitingRerun, Issue, PullRequest, Requeued, Withdrawn
from cimend_analyzer.state import FixPull, PullEnd, State, TrackedIssue, is_on_fix_branch

PULLS_KEPT, CANCELLATIONS_KEPT = 500, 50


def may_need_one(issue: Issue) -> bool:
    has_pull = isinstance(issue.fix, PullRequest | Withdrawn) and issue.fix.pull is not None
    return has_pull or isinstance(issue.handling, Requeued | AwaitingRerun)


def next_for(state: State, issue: TrackedIssue) -> ev.AnyEvent | None:
    return _pull_request(state, issue) or _cancelled_rerun(state, issue) or _restart(state, issue)


def _pull_request(state: State, issue: TrackedIssue) -> ev.AnyEvent | None:
    fix, number = issue.state.fix, issue.state.number
    if not isinstance(fix, PullRequest | Withdrawn) or not fix.pull or not (pull := state.fix_pulls.get(fix.pull)):
        return None
    if pull.end is PullEnd.MERGED:
        status = OfferStatus.MERGED
    elif isinstance(fix, Withdrawn):
        return None
    elif pull.end is PullEnd.CLOSED:
        fingerprint = issue.latest[-1].failure.job.fingerprint if issue.latest else ""
        by = f"whoever closed #{fix.pull}"
        return ev.FailureSteered(fix.failure_id, number, Verb.REJECT, by, None, fingerprint, fix.change)
    elif pull.end is PullEnd.WITHDRAWN:
        status = OfferStatus.WITHDRAWN
    else:
        others = [state.issues[each].state for each in pull.issues if state.is_open(each)]
        # An issue whose own fix is in this pull request stays open until the merge, even once the checks pass.
        is_failing = any(not (each.fix and each.fix.pull == fix.pull) or each.fix.fault for each in others)
        if is_failing == fix.is_failing:
            return None
        status = OfferStatus.FAILING if is_failing else OfferStatus.PASSING
    return ev.OfferChanged(fix.failure_id, number, fix.pull, status)


def _cancelled_rerun(state: State, issue: TrackedIssue) -> ev.RerunCancelled | None:
    waiting = issue.state.handling
    if not isinstance(waiting, AwaitingRerun) or not issue.last:
        return None
    run, job = issue.last.run, issue.last.job
    for cancelled in state.cancelled_reruns:
        is_its_rerun = cancelled.run.series == run.series and cancelled.run.attempt > run.attempt
        if is_its_rerun and (not cancelled.jobs or any(job in each.titles for each in cancelled.jobs)):
            return ev.RerunCancelled(waiting.failure_id, issue.state.number)
    return None


def _restart(state: State, issue: TrackedIssue) -> ev.AnalysisRestarted | None:
    handling, number, suppression = issue.state.handling, issue.state.number, issue.state.suppression
    if not isinstance(handling, Requeued) or not issue.state.is_open or not (newest := issue.newest):
        return None
    # A failure that is waiting may be analysed in place of the restart.
    if number in state.being_fixed or any(filed.filing.issue == number for filed in state.filed.values()):
        return None
    id = newest.failure.failure_id
    if state.is_under_way(id) or id in state.replays:
        return None
    standing = suppression.standing if suppression else Standing.NEW
    filing = replace(newest.filing, suppression=suppression, standing=standing)
    return ev.AnalysisRestarted(id, number, newest.failure, filing, "cimend", trigger=handling.trigger)


def note(state: State, entry: Entry) -> State:
    """Keeps what later follow-ups depend on. It is called once the entry's issue has been evolved."""
    match event := entry.event:
        case ev.JobsCancelled():
            return replace(state, cancelled_reruns=(*state.cancelled_reruns[1 - CANCELLATIONS_KEPT :], event))
        case ev.PullClosed(fork=None) if event.branch.startswith(BRANCH_PREFIX):
            return _end(state, event.number, PullEnd.MERGED if event.merged else PullEnd.CLOSED, event.at, entry)
        case ev.RetryEvaluated() if is_on_fix_branch(failure := state.filed[event.failure_id].failure):
            if pull := failure.run.pull:
                known = state.fix_pulls.get(pull.number) or FixPull(entry.as_cause)
                return _put(state, pull.number, replace(known, issues=known.issues | {event.issue}))
        case ev.FailureSteered() | ev.FixFinished() if issue := state.issues.get(event.issue):
            if isinstance(fix := issue.state.fix, Withdrawn) and fix.pull:
                return _end(state, fix.pull, PullEnd.WITHDRAWN, entry.time, entry)
    return state


def _end(state: State, number: ForgeNumber, end: PullEnd, at: datetime, entry: Entry) -> State:
    """The first reason stands, since a withdrawn pull request gets closed too. Only a merge overrides it."""
    known = state.fix_pulls.get(number)
    is_known = known and known.end and end is not PullEnd.MERGED
    return state if is_known else _put(state, number, FixPull(entry.as_cause, end, ended_at=at))


def _put(state: State, number: ForgeNumber, pull: FixPull) -> State:
    pulls = state.fix_pulls
    if len(pulls) >= 2 * PULLS_KEPT:
        pulls = Map({each: pulls[each] for each in sorted(pulls)[-PULLS_KEPT:]})
    return replace(state, fix_pulls=pulls.set(number, pull))
