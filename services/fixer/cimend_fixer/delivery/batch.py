"""The fixes of one commit, which are committed one upon another and delivered together."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from cimend.bus.backoff import Backoff
from cimend.bus.worker import HeldLease
from cimend.config.policy import Policy
from cimend.core.errors import TransientError, Unavailable
from cimend.events.catalogue import FixAttempted, FixFinished
from cimend.observability import telemetry
from cimend_fixer.delivery.conventions import Conventions
from cimend_fixer.delivery.destination import Destination, Fix
from cimend_fixer.delivery.message import commit_message
from cimend_fixer.delivery.method import is_pushable
from cimend_fixer.state import FixOrder, State
from cimend_fixer.workspace.clone import Remote, merged_tree
from cimend_fixer.workspace.trees import Commit
from cimend_fixer.workspace.worktree import GitWorktree

LONGEST_WAIT_SECONDS = 120
ONLY_ON_MERGE = "It fixes the merge with the base, and does not apply to the branch alone. Merge the base in first."
PARTLY_PROVED = "cimend pushes only what it has fully proved."

# Whether a fix still passes its checks on this tree, in which it has changed these files.
Revalidate = Callable[[Fix, str, Sequence[str]], Awaitable[bool]]


def cancelled(state: State, orders: Sequence[FixOrder]) -> list[FixFinished]:
    return [order.cancel(why) for order in orders if (why := state.cancellation(order))]


class _Cancelled(Exception):
    def __init__(self, endings: list[FixFinished]) -> None:
        self.endings = endings


@dataclass
class Batch:
    destination: Destination
    worktree: GitWorktree
    lease: HeldLease[State]
    conventions: Conventions
    author: str  # of the worktree's commits
    revalidate: Revalidate | None = None  # without it, the fixes are for the failed commit alone
    fixes: list[Fix] = field(default_factory=list)

    async def add(self, order: FixOrder, tree: str, attempt: FixAttempted, policy: Policy) -> list[FixFinished]:
        """Returns the fix's ending if it is only offered."""
        if self.destination.pushes and not is_pushable(attempt.gaps, policy):
            # It is not committed, so the fixes that are pushed do not rest on it.
            return [Fix(order, attempt).as_patch(PARTLY_PROVED)]
        message = commit_message(order, attempt, self.conventions, self.author).encode(errors="replace")
        self.fixes.append(Fix(order, attempt, await self.worktree.commit(tree, message)))
        return []

    async def deliver(self) -> list[FixFinished]:
        if self.fixes and not await self._move_to_head():
            return [fix.as_patch(ONLY_ON_MERGE) for fix in self.fixes]
        return await self._deliver() if self.fixes else []

    async def _move_to_head(self) -> bool:
        """Fixes that were proved on a pull request's merge go to its head, if merging that gives the proved tree."""
        worktree, merge = self.worktree, self.fixes[0].order.failure.merge
        if not worktree.unmerged or not merge:
            return True
        origin, moved = await self.destination.origin(), await self._cherry_pick(worktree.unmerged)
        assert isinstance(origin, Remote)
        if not moved or await merged_tree(worktree.git, origin, merge.base, moved[0].id, moved[-1].id) != worktree.head:
            return False
        self._adopt(moved)
        return True

    async def _deliver(self) -> list[FixFinished]:
        """A fix may have cost money, so this waits through a short outage and does not discard it."""
        backoff, orders = Backoff(), [fix.order for fix in self.fixes]
        with telemetry.span("fix deliver"):
            while True:
                try:
                    # A request that gave no answer may have taken effect.
                    settled = await self.destination.already_finished(orders) if backoff.waits else []
                    return settled or await self.destination.deliver(
                        self.worktree, self.fixes, self._rebase, self._confirm
                    )
                except _Cancelled as stopped:
                    return stopped.endings  # the others are built upon them, so they are made again
                except (Unavailable, TransientError) as error:
                    if (seconds := backoff.next_delay(error)) > LONGEST_WAIT_SECONDS:
                        raise
                    await asyncio.sleep(seconds)

    async def _confirm(self) -> None:
        if unwanted := cancelled(await self.lease.confirm(), [fix.order for fix in self.fixes]):
            raise _Cancelled(unwanted)

    async def _cherry_pick(self, base: Commit) -> list[Commit] | None:
        """Returns the base and a copy of each fix on top of it, or None if one of them does not apply."""
        moved = [base]
        for fix in self.fixes:
            if not (picked := await self.worktree.cherry_pick(fix.commit, moved[-1])):
                return None
            moved.append(picked)
        return moved

    def _adopt(self, moved: Sequence[Commit]) -> None:
        for fix, commit in zip(self.fixes, moved[1:], strict=True):
            fix.commit = commit.id
        self.worktree.base_commit, self.worktree.head_commit = moved[0], moved[-1]

    async def _rebase(self, base: Commit) -> bool:
        worktree = self.worktree
        # A new head has another merge, which only its own run shows.
        if worktree.unmerged or not self.revalidate or not (moved := await self._cherry_pick(base)):
            return False
        before = worktree.base_commit, worktree.head_commit
        worktree.base_commit = worktree.head_commit = base
        try:
            for position, fix in enumerate(self.fixes):
                files = await worktree.changed(moved[position].tree, moved[position + 1].tree)
                if not await self.revalidate(fix, moved[-1].tree, files):
                    return False
        except BaseException:
            worktree.base_commit, worktree.head_commit = before  # so that a delivery which tries again validates again
            raise
        self._adopt(moved)
        return True
