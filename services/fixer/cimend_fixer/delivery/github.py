"""Delivering to GitHub: a push, a pull request or a patch."""

import base64
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urljoin

from msgspec.structs import replace

from cimend.core.errors import Unavailable
from cimend.events.catalogue import BranchRemoved, FailureDetected, FixFinished
from cimend.events.enums import Mode, Outcome, Reason
from cimend.forge import commits, permissions
from cimend.forge.github import Api, GitHub
from cimend.http.responses import Refused
from cimend_fixer.delivery import message, pushing, rulesets
from cimend_fixer.delivery.conventions import HISTORY_DEPTH, PastCommit
from cimend_fixer.delivery.destination import Confirm, Fix, Rebase, branch_for
from cimend_fixer.delivery.method import Branch, Method, choose, may_push, why_fork_is_read_only
from cimend_fixer.state import FixOrder
from cimend_fixer.workspace.clone import Remote, fetch
from cimend_fixer.workspace.worktree import GitWorktree

MAX_REBASES = 2
MOVED = "The branch has moved on."
GIT_DENIED = r"Write access to repository not granted|Permission to \S+ denied"


@dataclass(frozen=True)
class GitHubDestination:
    github: GitHub
    failure: FailureDetected  # the first failure of the run
    mode: Mode
    is_asked: bool  # a person has asked for the fix to be applied
    dry_run: bool
    has_author: bool = False  # the operator has named one

    @property
    def _signs(self) -> bool:
        """GitHub signs an App's commits only if they name no author of their own."""
        return self.github.is_app and not self.has_author

    @property
    def pushes(self) -> bool:
        return not self.is_asked and may_push(self.failure, self.mode, self.dry_run)

    async def _api(self, **permissions: str) -> Api:
        return await self.github.repository(self.failure.repository.name, **permissions)

    async def origin(self) -> Remote:
        """The repository itself serves the commits of a fork's pull request too."""
        return await self._remote("read")

    async def _remote(self, access: str, fork: str | None = None) -> Remote:
        repository, token = self.failure.repository, (await self._api(contents=access)).token
        url = urljoin(str(repository.url), f"../{quote(fork)}.git") if fork else f"{repository.url}.git"
        credentials = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        # In git's environment: never in a file or on a command line, and the sandbox inherits nothing.
        environment = {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": f"http.{url}.extraHeader",
            "GIT_CONFIG_VALUE_0": f"Authorization: Basic {credentials}",
        }
        return Remote(url, repository.name.partition("/")[2], environment)

    async def _branch(self, name: str) -> Branch | None:
        api = await self._api(contents="read")
        if not (found := await api.find(f"/branches/{quote(name)}")):
            return None
        protected = await rulesets.is_protected(api, found, signs=self._signs)
        return Branch(protected, await self._history(found["commit"]["sha"]))

    async def _failed_branch(self) -> Branch | None:
        """A fork's branch is read through its pull request, since the token may have no access to the fork."""
        run = self.failure.run
        if not run.fork:
            return await self._branch(run.branch)
        api = await self._api(contents="read", pull_requests="read")
        if not (pull := run.pull and await api.find(f"/pulls/{run.pull.number}")):
            return None
        return Branch(False, await self._history(pull["head"]["sha"]), why_fork_is_read_only(run, pull))

    async def _history(self, commit: str) -> list[tuple[str, str]]:
        listed = await (await self._api(contents="read")).get("/commits", sha=commit, per_page=50)
        return [(each["sha"], each["commit"]["message"]) for each in listed]

    async def already_finished(self, orders: Sequence[FixOrder]) -> list[FixFinished]:
        run = self.failure.run
        if run.queued or (run.fork and not run.pull):
            return []
        branch = await self._failed_branch()
        pushed = {commits.trailer(commits.FAILURE, said): sha for sha, said in (branch.history if branch else ())}
        if branch and branch.head == run.commit:
            return []
        if not run.fork and (opened := await self._opened_before(orders[0])):
            return [replace(order.finish(Outcome.PROPOSED), **opened) for order in orders]
        # When a run has several fixes, CI runs only on the last commit.
        tip = next(
            (
                sha
                for sha, said in (branch.history if branch else ())
                if commits.trailer(commits.BASE, said) == run.commit
            ),
            None,
        )
        return [
            replace(order.finish(Outcome.PUSHED), branch=run.head, commit=tip)
            if order.mark in pushed
            else order.finish(Outcome.SUPERSEDED, Reason.SUPERSEDED, MOVED)
            for order in orders
        ]

    async def earlier_changes(self) -> set[str]:
        """Looks only up to the failed commit: a later one may be this very fix, pushed late by a stalled replica."""
        run = self.failure.run
        history = [] if run.fork and not run.pull else await self._history(run.commit)
        return {change for _, said in history if (change := commits.trailer(commits.CHANGE, said))}

    async def usual_commits(self, failed: str) -> list[PastCommit]:
        """Reads the default branch, since drafts on other branches often ignore the rules."""
        api, start = await self._api(contents="read"), self.failure.repository.default_branch or failed
        return [
            PastCommit(
                (each["commit"]["author"] or {}).get("name", ""), len(each["parents"]), each["commit"]["message"]
            )
            for each in await api.find("/commits", sha=start, per_page=HISTORY_DEPTH) or ()
        ]

    async def save_partial_patch(self, order: FixOrder, patch: bytes) -> None:
        return None  # the comment shows it

    async def _opened_before(self, order: FixOrder) -> dict[str, Any] | None:
        """Returns the pull request that an interrupted delivery opened, and removes a branch that has none."""
        name = _own_branch(order)
        if self.dry_run or not (branch := await self._branch(name)):
            return None
        if pulls := await self._pulls_from(name):
            return {"branch": name, "commit": branch.head, "pull": pulls[0]["number"]}
        await remove_branch(self.github, self.failure.repository.name, name)
        return None

    async def _pulls_from(self, branch: str) -> list[Any]:
        owner, api = self.failure.repository.name.partition("/")[0], await self._api(pull_requests="read")
        return list(await api.find("/pulls", state="all", head=f"{owner}:{branch}") or ())  # they may be turned off

    async def _is_open(self, branch: str) -> bool:
        return bool(await self._branch(branch) and await self._pulls_from(branch))

    async def deliver(
        self, worktree: GitWorktree, fixes: Sequence[Fix], rebase: Rebase, confirm: Confirm
    ) -> list[FixFinished]:
        run, base, marks = self.failure.run, worktree.base_commit.id, {fix.order.mark for fix in fixes}
        for _ in range(MAX_REBASES + 1):
            branch = await self._failed_branch()
            if not branch and not run.fork:
                break
            if branch and any(commits.trailer(commits.FAILURE, said) in marks for _, said in branch.history):
                return await self.already_finished([fix.order for fix in fixes])  # an earlier push has landed after all
            method, why = choose(self.failure, branch, self.mode, self.dry_run, self.is_asked)
            # If an unanswered request did open the pull request, record it, even if the fix is no longer wanted.
            if method is Method.PULL_REQUEST and await self._is_open(_own_branch(fixes[0].order)):
                return await self._open_pull(worktree, fixes, base)
            await confirm()
            if method is Method.PATCH or not branch:
                cannot_push = choose(self.failure, branch, Mode.PUSH, self.dry_run, is_asked=True)[0] is Method.PATCH
                reason = Reason.DRY_RUN if self.dry_run else None
                return [fix.as_patch(why, reason, cannot_push=cannot_push) for fix in fixes]
            if branch.head != base:
                if run.fork or any(fix.order.restart for fix in fixes):
                    break  # a restart, like the approval to run a fork's code, is for the old commit
                if not await rebase(await fetch(worktree.git, await self.origin(), base := branch.head)):
                    break
                continue
            if why_not := await rulesets.why_no_push(await self._api(contents="read")):
                return [fix.as_patch(why_not, cannot_push=True) for fix in fixes]
            try:
                if method is Method.PULL_REQUEST:
                    if why_not := await self._why_no_pull(_own_branch(fixes[0].order)):
                        return [fix.as_patch(why_not, cannot_push=True) for fix in fixes]
                    return await self._open_pull(worktree, fixes, base)
                tip = await self._push(worktree, base, run.branch, exists=True)
                return [fix.ended(Outcome.PUSHED, branch=run.head, commit=tip) for fix in fixes]
            except pushing.Moved:
                continue
            except pushing.Rejected as rejection:
                why = f"GitHub refused it: {rejection}"
                if not run.fork and re.search(GIT_DENIED, why):
                    why += f" {permissions.advice('Contents (write)')}"
                return [fix.as_patch(why, cannot_push=True) for fix in fixes]
        return [fix.order.finish(Outcome.SUPERSEDED, Reason.SUPERSEDED, MOVED) for fix in fixes]

    async def _why_no_pull(self, branch: str) -> str | None:
        api = await self._api(contents="read")
        if not (await api.get("")).get("has_pull_requests", True):
            return "The fix needs a pull request, and those are turned off in this repository."
        return await rulesets.why_no_new_branch(api, branch, signs=self._signs)

    async def _push(self, worktree: GitWorktree, base: str, branch: str, *, exists: bool) -> str:
        # An App may push to a fork's pull request with git, but the API serves it only where it is installed.
        fork = self.failure.run.fork
        if self._signs and not fork:
            return await pushing.through_api(await self._api(contents="write"), worktree, base, branch, exists)
        return await pushing.through_git(await self._remote("write", fork), worktree, base, branch, exists)

    async def _open_pull(self, worktree: GitWorktree, fixes: Sequence[Fix], base: str) -> list[FixFinished]:
        name = _own_branch(fixes[0].order)
        existing = await self._branch(name)  # left by an interrupted delivery
        tip = existing.head if existing else await self._push(worktree, base, name, exists=False)
        api = await self._api(contents="write", pull_requests="write")
        pulls = await self._pulls_from(name)
        if not pulls:
            title, body = message.pull_request(
                await worktree.git("log", "--reverse", "--format=%B", f"{base}..{worktree.head_commit.id}")
            )
            body += f"\nThe failed run: {url}" if (url := self.failure.run.url) else ""
            try:
                wanted = {"title": title, "body": body.strip(), "head": name, "base": self.failure.run.branch}
                pulls = [(await api.send("POST", "/pulls", json=wanted)).json()]
            except Refused as refusal:
                if "already exists" in refusal.said:
                    raise Unavailable("GitHub does not list the pull request yet") from None
                with suppress(Refused):
                    await api.send("DELETE", f"/git/refs/heads/{quote(name)}")
                raise pushing.Rejected(refusal.said) from None
        return [fix.ended(Outcome.PROPOSED, branch=name, commit=tip, pull=pulls[0]["number"]) for fix in fixes]


def _own_branch(order: FixOrder) -> str:
    return branch_for(order, order.cause.id if order.restart else order.failure.failure_id)


async def remove_branch(github: GitHub, repository: str, branch: str) -> BranchRemoved:
    """Deletes a fix's branch, unless someone else has committed to it."""
    api = await github.repository(repository, contents="write")
    found = await api.find(f"/branches/{quote(branch)}")
    if found and not commits.trailer(commits.FAILURE, found["commit"]["commit"]["message"]):
        return BranchRemoved(branch, "it has commits that are not cimend's, so it stays")
    try:
        if found:
            await api.send("DELETE", f"/git/refs/heads/{quote(branch)}")
    except Refused as refusal:
        return BranchRemoved(branch, f"GitHub refused to delete it: {refusal.said}")
    return BranchRemoved(branch)
