"""The user's checkout. Nothing here touches its working tree, index or branch, except `apply`."""

import os
import shlex
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from cimend.core.errors import Problem
from cimend.core.git import AUTHOR, Git, GitError, as_text
from cimend.core.scratch import Scratch
from cimend.forge.commits import UNCOMMITTED, UNTRACKED

FILES_CHANGED = "the files have changed since the check ran, so nothing was applied; run it again"


@dataclass(frozen=True)
class Checkout:
    git: Git  # runs in the repository's root
    directory: str  # where the command ran, relative to the root
    branch: str | None
    commit: str
    head: str
    index: str  # the path of git's index file
    tree: str  # the tree of the files before the check
    left: str  # the tree of the files after the check

    @property
    def uncommitted(self) -> bool:
        return self.commit != self.head

    @classmethod
    async def capture(cls, git: Git) -> Self:
        """Captures the checkout's current state. Uncommitted changes become a commit that is on no branch."""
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
        if (shown := as_text(str(Path(top, directory)))) != str(Path(top, directory)):
            raise Problem(f"{shown} is not a UTF-8 path")
        git = Git(Path(top), git.environment)
        head = await git.ask("show", "-s", "--no-show-signature", "--format=%H %T %ct", "HEAD", "--")
        if not head:
            raise Problem(f"{top} has no commits yet")
        commit, committed_tree, time = head.split()
        branch = await git.ask("symbolic-ref", "-q", "HEAD")

        tree = await _tree_of_files(git, index)
        if tree != committed_tree:
            # It takes its parent's date, so the same changes always make the same commit.
            author = git.with_environment(
                **AUTHOR, GIT_AUTHOR_DATE=f"@{time} +0000", GIT_COMMITTER_DATE=f"@{time} +0000"
            )
            # Untracked files get a commit of their own, so that the fix's branch can leave them out.
            tracked = await _tree_of_files(git, index, "--update")
            for old, new, subject in ((committed_tree, tracked, UNCOMMITTED), (tracked, tree, UNTRACKED)):
                if old != new:
                    commit = await author("commit-tree", "--no-gpg-sign", "-p", commit, "-m", subject, new)
        return cls(
            git,
            directory.rstrip("/") or ".",
            branch and as_text(branch).removeprefix("refs/heads/"),
            commit,
            head.split()[0],
            index,
            tree,
            tree,
        )

    async def after_check(self) -> Self:
        """Records the files that the check left. It may rewrite some, as pre-commit does, and a fix must apply to
        those.
        """
        return replace(self, left=await _tree_of_files(self.git, self.index))

    async def patch(self, commit: str) -> bytes | None:
        with suppress(GitError):
            return await self.git.raw(
                "-c",
                "core.quotePath=false",
                "diff-tree",
                "-p",
                "--binary",
                "--no-commit-id",
                "--end-of-options",
                commit,
            )
        return None

    async def _patch_base(self, before: str, after: str) -> str:
        """Returns `before` with the check's own edits to the files that the fix changes: the base for what remains."""
        if self.left == self.tree:
            return before
        changed = set(await self.git.paths("diff-tree", "-r", "--name-only", "--no-renames", before, after))
        raw = await self.git.paths("diff-tree", "--raw", "-r", "--no-renames", self.tree, self.left)
        pairs = ((header.split(), path) for header, path in zip(raw[::2], raw[1::2], strict=True))
        if not (entries := "".join(f"{fields[1]} {fields[3]}\t{path}\0" for fields, path in pairs if path in changed)):
            return before
        return await self._edit_tree(before, "update-index", "-z", "--index-info", stdin=os.fsencode(entries))

    async def _edit_tree(self, tree: str, *command: str, stdin: bytes = b"") -> str:
        with Scratch("index") as folder:
            temporary_index = self.git.with_environment(GIT_INDEX_FILE=f"{folder}/index")
            await temporary_index("read-tree", tree)
            await temporary_index(*command, stdin=stdin)
            return await temporary_index("write-tree")

    async def command_to_apply_partial(self, file: Path) -> str:
        """Returns the command that applies a partial fix, or "" if the check has already made all of its changes.

        The patch file is rewritten without the changes that the check made itself.
        """
        if self.left != self.tree:
            fixed = await self._edit_tree(self.tree, "apply", "--cached", "--whitespace=nowarn", str(file))
            file.write_bytes(await self.git.raw("diff-tree", "-p", await self._patch_base(self.tree, fixed), fixed))
        return self._apply_command(shlex.quote(str(file))) if file.stat().st_size else ""

    async def command_to_apply(self, branch: str | None, commit: str) -> str | None:
        """Returns the git command that applies the fix. It is empty if the files have it, and None if it is gone."""
        if not await self.patch(commit):
            return None
        if not branch or await self.git.ask("rev-parse", "-q", "--verify", f"refs/heads/{branch}") != commit:
            branch = commit[:12]  # it has no branch, or that was deleted or moved
        start = await self._patch_base(f"{commit}^", commit)
        if start != f"{commit}^":
            is_whole = start == await self.git("rev-parse", f"{commit}^{{tree}}")
            return "" if is_whole else f"git diff-tree -p {start[:12]} {branch} | {self._apply_command()}"
        if await self.git.ask("rev-parse", f"{commit}^") == self.head:
            return f"git merge --ff-only {branch}"
        return (
            f"git diff-tree -p {branch} | {self._apply_command()}" if self.uncommitted else f"git cherry-pick {branch}"
        )

    def _apply_command(self, file: str = "") -> str:
        # Run from a subfolder, `git apply` silently skips the files outside it.
        top = "" if self.directory == "." else f" -C {'/'.join('..' for _ in Path(self.directory).parts)}"
        return f"git{top} apply {file}".rstrip()

    async def apply(self, commit: str) -> None:
        """Applies the fix to the working tree only, and either completely or not at all."""
        if not await self.patch(commit):
            raise Problem(f"the fix, {commit[:7]}, is no longer in this repository")
        now = await self.capture(self.git)
        if (now.branch, now.head) != (self.branch, self.head):
            raise Problem("the branch has changed since the check ran, so nothing was applied; run it again")
        if now.tree != self.left:
            raise Problem(FILES_CHANGED)
        try:
            patch = await self.git.raw(
                "diff-tree", "-p", "--binary", await self._patch_base(f"{commit}^", commit), commit
            )
            await self.git.raw("apply", "--whitespace=nowarn", "--allow-empty", stdin=patch)
        except GitError:
            raise Problem(FILES_CHANGED) from None


async def _tree_of_files(git: Git, index: str, which: str = "--all") -> str:
    with Scratch("index") as folder:
        with suppress(FileNotFoundError):
            shutil.copy2(index, f"{folder}/index")  # the copy tells git which files are unchanged
        temporary_index = git.with_environment(GIT_INDEX_FILE=f"{folder}/index")
        with suppress(GitError):  # what git cannot add, such as an empty nested repository, is left out
            await temporary_index("add", which, "--ignore-errors")
        return await temporary_index("write-tree")
