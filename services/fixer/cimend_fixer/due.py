"""Which fix comes next."""

from datetime import datetime

from cimend.bus.contracts import Task
from cimend.events.catalogue import FixFinished
from cimend.events.vocabulary import Complexity, Reason
from cimend_fixer.state import Order, State


def due(state: State, now: datetime) -> list[Task[Order]]:
    """Simple fixes first, and one at a time on a branch."""
    orders = sorted(state.orders.values(), key=_urgency)
    return [Task(order.cause, lease=order.failure.run.head, work=order) for order in orders]


def _urgency(order: Order) -> tuple[int, int]:
    return list(Complexity).index(order.diagnosis.fix_strategy.complexity), order.position


def give_up(order: Order, why: str) -> FixFinished:
    return order.escalate(Reason.INTERNAL_ERROR, why)
