"""The interface of a fix's destination."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from msgspec.structs import replace

from cimend.events.catalogue import FixAttempted, FixFinished
from cimend.events.enums import Outcome, Proof, Reason
from cimend.forge import commits
from cimend_fixer.delivery.conventions import PastCommit
from cimend_fixer.state import FixOrder
from cimend_fixer.workspace.clone import Origin
from cimend_fixer.workspace.trees import Commit
from cimend_fixer.workspace.worktree import GitWorktree


@dataclass
class Fix:
    order: FixOrder
    attempt: FixAttempted
    commit: str = ""  # in the worktree

    def ended(self, outcome: Outcome, detail: str = "", **fields: str | int | None) -> FixFinished:
        proof, gaps = Proof.PARTIAL if self.attempt.gaps else Proof.FULL, self.attempt.gaps
        ending = self.order.finish(outcome, detail=detail)
        return replace(ending, change=self.attempt.change, proof=proof, gaps=gaps, **fields)

    def as_patch(self, why: str, reason: Reason | None = None, *, cannot_push: bool = False) -> FixFinished:
        return self.ended(Outcome.PROPOSED, why, reason=reason, patch=self.attempt.patch, cannot_push=cannot_push)


# Rebases the fixes onto another commit and validates them there. Returns False if they do not pass.
Rebase = Callable[[Commit], Awaitable[bool]]
# Called just before a write. It raises if the lease is lost, or if a fix is not wanted any more.
Confirm = Callable[[], Awaitable[None]]


class Destination(Protocol):
    async def origin(self) -> Origin: ...

    async def already_finished(self, orders: Sequence[FixOrder]) -> list[FixFinished]:
        """Returns the outcomes of orders that need no work: delivered by a replica that then died, or superseded."""

    async def earlier_changes(self) -> set[str]:
        """Returns the ids of cimend's earlier changes on the branch. If one applies again, a person has undone it."""

    async def usual_commits(self, failed: str) -> list[PastCommit]:
        """Returns the latest commits that show how the repository writes them. A scratch clone may have only one."""

    @property
    def pushes(self) -> bool:
        """Whether fixes may be pushed to the failed branch without approval, in which case each needs a full proof."""

    async def save_partial_patch(self, order: FixOrder, patch: bytes) -> str | None:
        """Saves a partial fix as a patch file, if the destination has a place for one, and returns its path."""

    async def deliver(
        self, worktree: GitWorktree, fixes: Sequence[Fix], rebase: Rebase, confirm: Confirm
    ) -> list[FixFinished]: ...


def branch_for(order: FixOrder, id: str) -> str:
    return f"{commits.BRANCH_PREFIX}{order.issue}-{id[:6]}"
