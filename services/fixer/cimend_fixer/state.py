"""What the fixer remembers of a repository: the fixes that it has been asked for and has not finished."""

from immutables import Map
from msgspec.structs import replace

from cimend.bus.contracts import Fold
from cimend.events import catalogue as ev
from cimend.events.entry import Cause, Entry
from cimend.events.findings import Diagnosis
from cimend.events.vocabulary import Action, Outcome, Reason
from cimend.policy import RepositorySettings
from cimend.values import Value


class Order(Value):
    """A route to fix."""

    position: int
    cause: Cause
    failure: ev.FailureDetected
    issue: int
    diagnosis: Diagnosis
    wishes: RepositorySettings
    attempts: int = 0  # recorded so far, perhaps by a replica that has died since
    issue_resolved: bool = False

    def finish(self, outcome: Outcome, reason: Reason | None = None, detail: str = "") -> ev.FixFinished:
        return ev.FixFinished(self.failure.failure_id, self.issue, outcome, reason, detail)

    def escalate(self, reason: Reason, detail: str) -> ev.FixFinished:
        return self.finish(Outcome.ESCALATED, reason, detail)


class State(Value):
    wishes: RepositorySettings = RepositorySettings()
    detected: Map[str, ev.FailureDetected] = Map()  # by failure id, until routed
    orders: Map[str, Order] = Map()  # by failure id
    ordered: int = 0


def evolve(state: State, entry: Entry) -> State:
    match event := entry.event:
        case ev.SettingsRead():
            return replace(state, wishes=event.settings)
        case ev.FailureDetected():
            return replace(state, detected=state.detected.set(event.failure_id, event))
        case ev.AnalysisCompleted(failure_id=id) if event.route.action is Action.FIX:
            order = Order(
                state.ordered, entry.as_cause, state.detected[id], event.issue, event.diagnosis, state.wishes
            )
            return replace(_put(state, order), detected=state.detected.delete(id), ordered=state.ordered + 1)
        case ev.AnalysisCompleted() | ev.AnalysisSkipped():
            return replace(state, detected=state.detected.delete(event.failure_id))
        case ev.IssueLabelled() | ev.IssueClosed():
            resolved = isinstance(event, ev.IssueClosed) or event.label is not None
            for order in [order for order in state.orders.values() if order.issue == event.issue]:
                state = _put(state, replace(order, issue_resolved=resolved))
        case ev.FixAttempted():
            return _put(state, replace(state.orders[event.failure_id], attempts=event.number))
        case ev.FixFinished():
            return replace(state, orders=state.orders.delete(event.failure_id))
    return state


def _put(state: State, order: Order) -> State:
    return replace(state, orders=state.orders.set(order.failure.failure_id, order))


FOLD = Fold(
    service="fixer",
    family="fix",
    reads=(
        ev.SettingsRead,
        ev.FailureDetected,
        ev.AnalysisCompleted,
        ev.AnalysisSkipped,
        ev.IssueLabelled,
        ev.IssueClosed,
    ),
    initial=State(),
    evolve=evolve,
)
