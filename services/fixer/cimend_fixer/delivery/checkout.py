"""A local checkout gets a branch, and nothing else: its working tree, index and current branch are the user's."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from cimend.core.git import CheckoutMoved, Git
from cimend.events.catalogue import FixFinished
from cimend.events.ci import OnDisk
from cimend.events.enums import Outcome, Reason
from cimend.forge import commits
from cimend_fixer.delivery.conventions import HISTORY_DEPTH, PastCommit
from cimend_fixer.delivery.destination import Confirm, Fix, Rebase, branch_for
from cimend_fixer.state import FixOrder
from cimend_fixer.workspace.clone import Local, Origin
from cimend_fixer.workspace.trees import Commit
from cimend_fixer.workspace.worktree import GitWorktree


@dataclass(frozen=True)
class LocalCheckout:
    git: Git
    borrow: Collection[str]
    dry_run: bool
    pushes = False

    @classmethod
    def of(cls, location: OnDisk, order: FixOrder, dry_run: bool) -> Self:
        """Uses the git configuration of the user who ran the check, since it affects how files are checked out."""
        git, check = Git(Path(location.path)), order.failure.check
        home = {"HOME": check.environment["HOME"]} if check and "HOME" in check.environment else {}
        return cls(git.with_environment(**home), order.settings.borrow, dry_run)

    async def origin(self) -> Origin:
        if not (self.git.directory / ".git").exists():
            raise CheckoutMoved(self.git.directory)
        return Local(self.git, self.borrow)

    async def already_finished(self, orders: Sequence[FixOrder]) -> list[FixFinished]:
        tips = await self._tips()
        return [
            replace(order.finish(Outcome.PROPOSED), branch=branch, commit=tip[0])
            for order in orders
            for branch in dict.fromkeys(_branches(order))
            if (tip := tips.get(branch, []))[1:] == [order.mark]
        ]

    async def earlier_changes(self) -> set[str]:
        return set()  # a local branch costs nothing, and the same mistake is easily made twice

    async def usual_commits(self, failed: str) -> list[PastCommit]:
        options = f"-{HISTORY_DEPTH}", "-z", "--no-show-signature", "--format=%an%n%P%n%B"
        listed = (each.split("\n", 2) for each in (await self.git.ask("log", *options, failed, "--") or "").split("\0"))
        return [PastCommit(each[0], len(each[1].split()), each[2]) for each in listed if len(each) == 3]

    async def save_partial_patch(self, order: FixOrder, patch: bytes) -> str | None:
        if self.dry_run:
            return None
        name = f"cimend/partial-{order.issue}.patch"
        file = Path(await self.git("rev-parse", "--path-format=absolute", "--git-path", name))
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(patch)
        return str(file)

    async def deliver(
        self, worktree: GitWorktree, fixes: Sequence[Fix], rebase: Rebase, confirm: Confirm
    ) -> list[FixFinished]:
        (fix,) = fixes
        await confirm()
        if self.dry_run:
            return [fix.as_patch("This is a dry run, so no branch was made.", Reason.DRY_RUN)]
        mergeable = await _without_untracked_files(worktree, fix.commit)
        commit, checkout = mergeable or fix.commit, self.git
        # Not a push, which would run the checkout's hooks.
        wanted = f"{commit}\n^{fix.order.failure.run.commit}\n".encode()
        pack = await worktree.git.raw("pack-objects", "-q", "--revs", "--stdout", stdin=wanted)
        await checkout("unpack-objects", "-q", stdin=pack)
        if not mergeable:
            return [
                fix.ended(Outcome.PROPOSED, "The fix changes untracked files, so it is on no branch.", commit=commit)
            ]
        # Replace an earlier fix for the issue, unless the user has committed on it. git refuses if it is checked out.
        (*usual, spare), tips = _branches(fix.order), await self._tips()
        for branch in usual:
            is_users = len(tips.get(branch, ())) == 1
            if not is_users and await checkout.ask("branch", "--force", branch, commit) is not None:
                break
        else:
            await checkout("branch", branch := spare, commit)
        return [fix.ended(Outcome.PROPOSED, branch=branch, commit=commit)]

    async def _tips(self) -> dict[str, list[str]]:
        """Maps each fix branch to its head commit and, if cimend made that commit, the failure that it fixes."""
        shown = f"--format=%(refname:lstrip=2) %(objectname) %(trailers:key={commits.FAILURE},valueonly,separator=%x20)"
        listed = await self.git.ask("for-each-ref", shown, f"refs/heads/{commits.BRANCH_PREFIX}*") or ""
        return {branch: tip for branch, *tip in map(str.split, listed.splitlines())}


async def _without_untracked_files(worktree: GitWorktree, fix: str) -> str | None:
    """Returns the fix without the untracked files' commit, so it is safe to push. None if it changes such a file."""
    base = worktree.base_commit.id
    subject, _, parents = (await worktree.git("log", "-1", "--format=%s%n%P", base)).partition("\n")
    if subject != commits.UNTRACKED:
        return fix
    tracked = Commit(parents, await worktree.git("rev-parse", f"{parents}^{{tree}}"))
    untracked = set(await worktree.changed(tracked.tree, worktree.base))
    if untracked.intersection(await worktree.changed(worktree.base, worktree.head)):
        return None
    picked = await worktree.cherry_pick(fix, tracked)
    return picked.id if picked else None


def _branches(order: FixOrder) -> list[str]:
    """Returns branch names to try: the issue's, then the failure's and the round's, if the user took one over."""
    return [branch_for(order, id) for id in (order.first_failure_id, order.failure.failure_id, order.cause.id)]
