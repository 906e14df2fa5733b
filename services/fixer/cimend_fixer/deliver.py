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


def _branches(order: Order) -> list[str]:
    """The issue's branch, and one for this failure alone in case the user has made that one theirs."""
    return [f"cimend/fix-{order.issue}-{id[:6]}" for id in (order.first_failure_id, order.failure.failure_id)]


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
    for branch in _branches(order):
        if (tip := await _tip(checkout, branch))[1:] == [order.failure.failure_id]:
            return _on_branch(order, branch, tip[0])
    return None


async def _tip(checkout: Git, branch: str) -> list[str]:
    """Its commit, then the failure that the commit fixes if cimend made it."""
    shown = f"--format=%H %(trailers:key={TRAILER},valueonly)"
    return (
        await checkout.ask("log", "-1", "--no-show-signature", shown, f"refs/heads/{branch}", "--") or ""
    ).split()


async def to_checkout(order: Order, workspace: Workspace, attempt: Attempt) -> FixFinished:
    """A new branch, and nothing else: the working tree, the index and the current branch are the user's."""
    text = message(order, attempt).encode(errors="replace")
    commit = await workspace.git("commit-tree", attempt.tree, "-p", workspace.commit, stdin=text)
    # Not a push: git refuses one from a shallow clone if the parent (uncommitted work) is on no branch.
    wanted = f"{commit}\n^{workspace.commit}\n".encode()
    pack = await workspace.git.raw("pack-objects", "-q", "--revs", "--stdout", stdin=wanted)
    checkout = Git(workspace.checkout)
    await checkout("unpack-objects", "-q", stdin=pack)
    usual, spare = _branches(order)
    # An earlier fix for the issue is replaced, unless it has been built on; git refuses if it is checked out.
    if (
        len(await _tip(checkout, usual)) != 1
        and await checkout.ask("branch", "--force", usual, commit) is not None
    ):
        return _on_branch(order, usual, commit)
    await checkout("branch", spare, commit)
    return _on_branch(order, spare, commit)


def _on_branch(order: Order, branch: str, commit: str) -> FixFinished:
    return replace(order.finish(Outcome.PROPOSED), branch=branch, commit=commit)
