"""How each event changes the fixer's state."""

from msgspec.structs import replace

from cimend.bus.contracts import Fold
from cimend.events import catalogue as ev
from cimend.events.entry import Entry
from cimend.events.enums import Action, Verb
from cimend.projections import issue_fold
from cimend.projections.issue_state import Fixing, Issue, PullRequest
from cimend_fixer.state import FixOrder, State, Unrouted


def evolve(state: State, entry: Entry) -> State:
    return _evolve_orders(_evolve_issue(state, entry), entry)


def _evolve_issue(state: State, entry: Entry) -> State:
    event = entry.event
    if not (number := issue_fold.issue_of(event)):
        return state
    before = Issue(number) if issue_fold.opens(event) else state.issues.get(number)
    after = before and issue_fold.evolve(before, event)
    if after and not after.closure:
        state = replace(state, issues=state.issues.set(number, after))
    elif number in state.issues:
        state = replace(state, issues=state.issues.delete(number))

    if isinstance(event, ev.FixFinished):
        if before and isinstance(before.handling, Fixing) and before.handling.is_rejected:
            state = _decline(state, event.change)
        if event.pull and event.branch:  # its issue may have been closed or rejected meanwhile
            state = _keep_or_remove(state, event.branch, entry)
    if before and isinstance(before.fix, PullRequest) and after and (after.closure or after.fix is not before.fix):
        state = _keep_or_remove(state, before.fix.branch, entry)
    return state


def _keep_or_remove(state: State, branch: str, entry: Entry) -> State:
    """A fix's branch stays while any issue offers it. Removing it makes GitHub close its pull request."""
    stale = state.stale_branches
    if any(isinstance(issue.fix, PullRequest) and issue.fix.branch == branch for issue in state.issues.values()):
        return replace(state, stale_branches=stale.delete(branch)) if branch in stale else state
    return replace(state, stale_branches=stale.set(branch, entry.as_cause))


def _evolve_orders(state: State, entry: Entry) -> State:
    match event := entry.event:
        case ev.SettingsRead():
            return replace(state, settings=event.settings)
        case ev.FailureDetected(failure_id=id):
            unrouted = state.unrouted.set(id, Unrouted(event, id))
            return replace(state, repository=event.repository.name, unrouted=unrouted)
        case ev.RetryEvaluated(failure_id=id) if event.first_failure_id:
            filed = replace(state.unrouted[id], first_failure_id=event.first_failure_id, set_aside=event.set_aside)
            return replace(state, unrouted=state.unrouted.set(id, filed))
        case ev.AnalysisRestarted(failure_id=id):
            again = Unrouted(event.failure, event.filing.first_failure_id or id, event, event.filing.set_aside)
            return replace(state, unrouted=state.unrouted.set(id, again))
        case ev.AnalysisCompleted(failure_id=id) if event.route.action is Action.FIX:
            routed = state.unrouted[id]
            order = FixOrder(
                state.ordered,
                entry.as_cause,
                entry.time,
                routed.failure,
                event.issue,
                event.diagnosis.without_guess,
                event.route,
                state.settings,
                routed.first_failure_id,
                routed.restart,
                set_aside=routed.set_aside,
            )
            return replace(_put(state, order), unrouted=state.unrouted.delete(id), ordered=state.ordered + 1)
        case ev.AnalysisCompleted() | ev.AnalysisSkipped() | ev.FailureDropped():
            return replace(state, unrouted=state.unrouted.delete(event.failure_id))
        case ev.FailureSteered(verb=Verb.REJECT) | ev.FixReverted():
            return _decline(state, event.change)
        case ev.BranchRemoved() if event.branch in state.stale_branches:
            return replace(state, stale_branches=state.stale_branches.delete(event.branch))
        case ev.FixAttempted():
            order = state.orders[event.failure_id]
            agent_tries = order.agent_tries + (event.usage is not None and not event.validated)
            return _put(state, replace(order, attempts=event.number - event.validated, agent_tries=agent_tries))
        case ev.FixFinished(failure_id=id):
            commit, orders = state.orders[id].failure.run.commit, state.orders.delete(id)
            batch = (
                {id: order for id, order in orders.items() if order.failure.run.commit == commit} if event.pull else {}
            )
            marked = {id: replace(order, may_be_in=event.branch) for id, order in batch.items()}
            return replace(state, orders=orders.update(marked))
    return state


def _decline(state: State, change: str | None) -> State:
    return replace(state, declined=state.declined.set(change, None)) if change else state


def _put(state: State, order: FixOrder) -> State:
    return replace(state, orders=state.orders.set(order.failure.failure_id, order))


FOLD = Fold(
    service="fixer",
    family="fix",
    reads=(ev.SettingsRead, ev.FailureDetected, ev.FailureDropped, ev.FixReverted, *issue_fold.EVENTS),
    initial=State(),
    evolve=evolve,
)
