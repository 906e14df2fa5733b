"""What the fixer needs of wherever a fix goes."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from msgspec.structs import replace

from cimend import commits, untrusted
from cimend.events.catalogue import FixAttempted, FixFinished
from cimend.events.vocabulary import Outcome
from cimend_fixer.state import Order
from cimend_fixer.workspace import Origin, Workspace


@dataclass
class Fix:
    order: Order
    attempt: FixAttempted
    commit: str  # in the workspace

    def ended(self, outcome: Outcome, detail: str = "", **fields: str | int | None) -> FixFinished:
        return replace(self.order.finish(outcome, detail=detail), change=self.attempt.change, **fields)


# Moves the fixes onto another commit and validates them there. False if they do not hold.
Rebase = Callable[[str], Awaitable[bool]]
# Called just before a write. It raises if the lease is lost, or if a fix is not wanted any more.
Confirm = Callable[[], Awaitable[None]]


class Destination(Protocol):
    async def origin(self) -> Origin: ...

    async def settled(self, orders: Sequence[Order]) -> list[FixFinished]:
        """The endings of those that need no work: delivered by a replica that has died since, or overtaken."""

    async def undone(self) -> set[str]:
        """The changes of cimend's that the branch has had. One that applies again has been undone by hand."""

    async def deliver(
        self, workspace: Workspace, fixes: Sequence[Fix], rebase: Rebase, confirm: Confirm
    ) -> list[FixFinished]: ...


def branch_for(order: Order, id: str) -> str:
    return f"{commits.BRANCH_PREFIX}{order.issue}-{id[:6]}"


def message(order: Order, attempt: FixAttempted) -> str:
    passed = "\n".join(f"    {untrusted.line(check.command)}" for check in attempt.checks if check.passed)
    excused = [f"`{check.command}` fails as it did before" for check in attempt.checks if check.failed_before]
    return (
        f"{commits.SUBJECT}{untrusted.line(attempt.summary, 100)}\n\n"
        f"What failed:\n\n    {untrusted.line(order.diagnosis.root_cause, 500)}\n\n"
        f"What passes on this tree:\n\n{passed}\n\n"
        + "".join(f"For the reviewer: {untrusted.line(note)}\n\n" for note in (*attempt.notes, *excused))
        + f"{commits.FAILURE}: {order.mark}\n"
        f"{commits.FINGERPRINT}: {order.failure.job.fingerprint}\n"
        f"{commits.CHANGE}: {attempt.change or 'none'}\n"
        f"{commits.BASE}: {order.failure.run.commit}\n"
    )
