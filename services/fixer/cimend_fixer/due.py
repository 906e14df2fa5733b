"""Which fix comes next."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from cimend.bus.contracts import Task, Wait
from cimend.config.policy import Policy
from cimend.events.catalogue import BranchRemoved, FailureDetected, FixDelayed, FixFinished
from cimend.events.ci import OnDisk, Result
from cimend.events.enums import Complexity, Mode, Reason
from cimend_fixer.state import FixOrder, State

GATHERING = timedelta(seconds=1)  # for the rest of a run's failures to be detected
LONGEST_GATHERING = timedelta(minutes=3)  # and to be routed


@dataclass(frozen=True)
class StaleBranch:
    repository: str
    branch: str


Work = tuple[FixOrder, ...] | StaleBranch


def due(policy: Policy, state: State, now: datetime) -> Iterator[Task[Work] | Wait]:
    """Simple fixes go first. A branch has one task at a time, with all of a commit's fixes that are delivered alike."""
    batches: dict[tuple[tuple[str, ...], Mode, bool], list[FixOrder]] = {}
    for order in sorted(state.orders.values(), key=_urgency):
        batches.setdefault((_batch_of(order.failure), order.mode(policy), bool(order.offer)), []).append(order)
    unrouted = {_batch_of(waiting.failure) for waiting in state.unrouted.values()}
    for (batch, *_), orders in batches.items():
        first = min(orders, key=lambda order: order.position)
        has_siblings = any(job.result is Result.FAILED for job in first.failure.jobs)
        ready = first.since + (LONGEST_GATHERING if batch in unrouted else GATHERING * has_siblings)
        yield (
            Wait(ready)
            if now < ready and ready > first.since
            else Task(first.cause, first.failure.run.head, tuple(orders))
        )
    # The fixes of one pull request are recorded one by one, and a later one may still need it.
    in_doubt = {order.may_be_in for order in state.orders.values()}
    for branch, cause in sorted(state.stale_branches.items()):
        if branch not in in_doubt:
            yield Task(cause, branch, StaleBranch(state.repository, branch))


def _batch_of(failure: FailureDetected) -> tuple[str, ...]:
    is_local = isinstance(failure.repository.location, OnDisk)
    merged_with = failure.merge.base if failure.merge else ""
    return (failure.failure_id,) if is_local else (failure.run.head, failure.run.commit, merged_with)


def _urgency(order: FixOrder) -> tuple[int, int]:
    return list(Complexity).index(order.diagnosis.fix_strategy.complexity), order.position


def delayed(work: Work, why: str) -> list[FixDelayed]:
    return [] if isinstance(work, StaleBranch) else [FixDelayed(order.failure.failure_id, why) for order in work]


def give_up(work: Work, why: str) -> FixFinished | BranchRemoved:
    if isinstance(work, StaleBranch):
        return BranchRemoved(work.branch, why)
    return min(work, key=lambda order: order.position).escalate(Reason.INTERNAL_ERROR, why)
