"""The user's checkout. Nothing here touches its working tree, index or branch, except `apply`."""

import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cimend.errors import Problem
from cimend.git import AUTHOR, Git, GitError

UNCOMMITTED = "Changes that were uncommitted when `cimend run` ran"


@dataclass(frozen=True)
class Checkout:
    git: Git  # at the top
    directory: str  # of the command, from the top
    branch: str | None
    commit: str
    head: str

    @property
    def uncommitted(self) -> bool:
        return self.commit != self.head

    @classmethod
    async def capture(cls, git: Git) -> Self:
        """The checkout as it is now. Uncommitted changes become a commit that no branch holds."""
        try:
            places = await git(
                "rev-parse",
                "--path-format=absolute",
                "--show-toplevel",
                "--git-path",
                "index",
                "--show-prefix",
            )
        except GitError as error:
            known = "not a git repository" in str(error) or "work tree" in str(error)
            raise Problem(f"{git.directory} is not in a git checkout" if known else str(error)) from None
        top, index, directory = [*places.split("\n"), ""][:3]
        git = Git(Path(top), git.environment)
        head = await git.ask("show", "-s", "--no-show-signature", "--format=%H %T %ct", "HEAD", "--")
        if not head:
            raise Problem(f"{top} has no commits yet")
        commit, committed_tree, time = head.split()
        branch = await git.ask("symbolic-ref", "-q", "HEAD")

        with tempfile.TemporaryDirectory(prefix="cimend-index-") as folder:
            with suppress(FileNotFoundError):
                shutil.copy2(index, f"{folder}/index")  # it knows which files are unchanged
            aside = git.with_environment(GIT_INDEX_FILE=f"{folder}/index")
            with suppress(GitError):  # what git cannot add, such as an empty nested repository, is left out
                await aside("add", "--all", "--ignore-errors")
            tree = await aside("write-tree")
        if tree != committed_tree:
            # Its date is its parent's, so the same changes always make the same commit.
            author = git.with_environment(
                **AUTHOR, GIT_AUTHOR_DATE=f"@{time} +0000", GIT_COMMITTER_DATE=f"@{time} +0000"
            )
            commit = await author("commit-tree", "--no-gpg-sign", "-p", commit, "-m", UNCOMMITTED, tree)
        return cls(
            git,
            directory.rstrip("/") or ".",
            branch and branch.removeprefix("refs/heads/"),
            commit,
            head.split()[0],
        )

    async def patch(self, commit: str) -> bytes | None:
        with suppress(GitError):
            return await self.git.raw("diff-tree", "-p", "--binary", "--no-commit-id", "--end-of-options", commit)
        return None

    async def command_that_takes(self, branch: str, commit: str) -> str | None:
        """None if the fix is no longer there."""
        if not await self.patch(commit):
            return None
        if await self.git.ask("rev-parse", "-q", "--verify", f"refs/heads/{branch}") != commit:
            branch = commit[:12]  # the branch was deleted or moved
        if not self.uncommitted and await self.git.ask("rev-parse", f"{commit}^") == self.commit:
            return f"git merge --ff-only {branch}"
        if not self.uncommitted:
            return f"git cherry-pick {branch}"
        # From a subfolder, `git apply` passes over the files outside it without a word.
        top = "" if self.directory == "." else f" -C {'/'.join('..' for _ in Path(self.directory).parts)}"
        return f"git diff-tree -p {branch} | git{top} apply"

    async def apply(self, commit: str) -> None:
        """To the working tree alone, and all or nothing."""
        patch = await self.patch(commit)
        if not patch:
            raise Problem(f"the fix, {commit[:7]}, is no longer in this repository")
        try:
            await self.git.raw("apply", "--whitespace=nowarn", stdin=patch)
        except GitError:
            raise Problem("the files have changed since the check ran, so nothing was applied; run it again") from None
