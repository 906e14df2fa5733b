"""What has become of a fix in a local checkout. git sends no events, so this asks it, and changes nothing."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cimend.core.errors import Problem
from cimend.core.git import Git
from cimend.events.catalogue import FailureDetected, FixFinished
from cimend.events.ci import OnDisk

GIT_SECONDS = 2


@dataclass(frozen=True)
class LocalFix:
    is_reachable: bool = True  # if not, nothing else is known
    has_branch: bool = False  # the fix's branch is there, and still holds it
    is_merged: bool = False  # into the branch that failed, also by a cherry-pick
    is_applied: bool = False  # to the working files
    is_ahead: bool = False  # the branch that failed can be fast-forwarded to it
    must_switch: bool = False  # the branch that failed is not the one that is checked out


async def inspect(failure: FailureDetected, fix: FixFinished | None) -> LocalFix | None:
    """Returns None unless this is a fix that was written to a local checkout."""
    location = failure.repository.location
    if not (isinstance(location, OnDisk) and fix and fix.commit and fix.commit.isalnum()):
        return None
    with suppress(TimeoutError, OSError, Problem):
        if (Path(location.path) / ".git").exists():
            async with asyncio.timeout(GIT_SECONDS):
                return await _ask(Git(Path(location.path)), failure.run.branch, fix.branch, fix.commit)
    return LocalFix(is_reachable=False)


async def _ask(git: Git, failed: str, branch: str | None, commit: str) -> LocalFix:
    tip, current, parent = await asyncio.gather(
        git.ask("rev-parse", "-q", "--verify", f"refs/heads/{failed}"),
        git.ask("symbolic-ref", "-q", "HEAD"),
        git.ask("rev-parse", "-q", "--verify", f"{commit}^"),
    )
    if not parent:  # git has pruned it
        return LocalFix()
    must_switch = bool(tip) and current != f"refs/heads/{failed}"
    tip = tip or await git("rev-parse", "HEAD")  # a detached HEAD, or a name that only CI gave
    held, missing, patch = await asyncio.gather(
        git.ask("merge-base", "--is-ancestor", commit, f"refs/heads/{branch}"),
        git("cherry", tip, commit, parent),  # "+" marks a commit of which the branch has no equivalent
        git.raw("diff-tree", "-p", "--binary", parent, commit),
    )
    is_merged = not missing.startswith("+")
    is_applied = not (is_merged or must_switch or await _applies(git, patch)) and await _applies(git, patch, "-R")
    return LocalFix(True, bool(branch) and held is not None, is_merged, is_applied, tip == parent, must_switch)


async def _applies(git: Git, patch: bytes, *options: str) -> bool:
    with suppress(Problem):
        await git.raw("apply", "--check", "--whitespace=nowarn", *options, stdin=patch)
        return True
    return False
