"""Handing over a validated tree."""

from pathlib import Path

from msgspec.structs import replace

from cimend.events.catalogue import FixFinished
from cimend.events.vocabulary import Outcome
from cimend.git import Git
from cimend_fixer.attempt import Attempt
from cimend_fixer.state import Order
from cimend_fixer.workspace import Workspace

TRAILER = "Cimend-Failure"


def branch_for(order: Order) -> str:
    return f"cimend/fix-{order.issue}-{order.failure.failure_id[:6]}"


def message(order: Order, attempt: Attempt) -> str:
    passed = "\n".join(
        f"    {check.command.splitlines()[0]}" for check in attempt.event.checks if check.passed
    )
    return (
        f"Fix: {attempt.event.summary}\n\n"
        f"What failed:\n\n    {' '.join(order.diagnosis.root_cause.split())}\n\n"
        f"What passes on this tree:\n\n{passed}\n\n"
        f"{TRAILER}: {order.failure.failure_id}\n"
    )


async def already_delivered(order: Order) -> FixFinished | None:
    """A replica may have died between delivering and recording that it had."""
    checkout = Git(Path(order.failure.repository.path or ""))
    shown = f"--format=%H %(trailers:key={TRAILER},valueonly)"
    tip = (await checkout.ask("log", "-1", shown, f"refs/heads/{branch_for(order)}", "--") or "").split()
    return _on_branch(order, tip[0]) if tip[1:] == [order.failure.failure_id] else None


async def to_checkout(order: Order, workspace: Workspace, attempt: Attempt) -> FixFinished:
    """A new branch, and nothing else: the working tree, the index and the current branch are the user's."""
    text = message(order, attempt).encode(errors="replace")
    commit = await workspace.git("commit-tree", attempt.tree, "-p", workspace.commit, stdin=text)
    # Not a push: git refuses one from a shallow clone if the parent (uncommitted work) is on no branch.
    wanted = f"{commit}\n^{workspace.commit}\n".encode()
    pack = await workspace.git.raw("pack-objects", "-q", "--revs", "--stdout", stdin=wanted)
    checkout = Git(workspace.checkout)
    await checkout("unpack-objects", "-q", stdin=pack)
    await checkout("update-ref", f"refs/heads/{branch_for(order)}", commit, "")
    return _on_branch(order, commit)


def _on_branch(order: Order, commit: str) -> FixFinished:
    return replace(order.finish(Outcome.PROPOSED), branch=branch_for(order), commit=commit)
