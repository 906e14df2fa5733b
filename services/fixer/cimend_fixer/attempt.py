"""One try: change a reset tree, guard the change, validate it."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from cimend import telemetry
from cimend.events.catalogue import FixAttempted
from cimend.events.findings import CheckResult, Usage
from cimend.logs.redact import redact
from cimend.policy import Policy
from cimend_fixer import guard, manifests, weakening
from cimend_fixer.changes import identify
from cimend_fixer.checks import Checks, Ran

MAX_LISTED = 200
DECLINED = "a person has rejected or reverted this very change"
LENT = "it changes dependencies, and this checkout's are lent as they are; give `setup` in .cimend.toml"


@dataclass(frozen=True)
class Changed:
    tree: str
    summary: str
    excuse: str  # in case nothing has changed
    usage: Usage | None = None
    prompt: str | None = None
    relock: bool = False


@dataclass(frozen=True)
class Verdict:
    edited: str
    tree: str  # with the lockfiles that cimend made for it
    files: tuple[str, ...] = ()
    refusals: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    results: tuple[CheckResult, ...] = ()
    failed: Ran | None = None

    @property
    def passed(self) -> bool:
        return bool(self.results) and not self.failed


@dataclass(frozen=True)
class Judge:
    checks: Checks
    policy: Policy
    declined: Collection[str] = ()  # changes

    async def judge(self, edited: str, *, relock: bool = False) -> Verdict:
        workspace, tree = self.checks.workspace, edited
        changes = await workspace.changes(edited)
        files = tuple(change.path for change in changes)
        changed_manifests = [change.path for change in changes if manifests.changes_dependencies(change)]
        with telemetry.span("fix guard"):
            refusals = (
                *guard.refusals(changes, self.policy, self.checks.plan.scripts),
                *([DECLINED] if identify(await workspace.patch(edited)) in self.declined else []),
                *([LENT] if changed_manifests and workspace.has_dependencies else []),
            )
        if refusals or not (changes or relock):
            return Verdict(edited, tree, files, refusals[:20])
        with telemetry.span("fix validate"):
            installed: tuple[CheckResult, ...] = ()
            if changed_manifests or relock:
                tree, installed, failed = await self.checks.reinstall(edited, changed_manifests)
                files = tuple(change.path for change in await workspace.changes(tree))
                if identify(await workspace.patch(tree)) in self.declined:
                    return Verdict(edited, tree, files, (DECLINED,))
                if failed or not files:
                    return Verdict(edited, tree, files, results=installed if failed else (), failed=failed)
            results, failed = await self.checks.validate(tree, files, reinstalled=bool(installed))
        if not results and (unseen := [path for path in files if not manifests.lists_packages(path)]):
            return Verdict(edited, tree, files, (f"it changes {unseen[0]}, which no check runs",))
        callouts = (weakening.changed_expectation, manifests.other_packages)
        notes = tuple(note for change in changes for callout in callouts if (note := callout(change)))
        return Verdict(edited, tree, files, (), notes[:20], installed + results, failed)


class Strategy(Protocol):
    @property
    def name(self) -> str: ...

    async def change(self, judge: Judge) -> Changed: ...


@dataclass(frozen=True)
class Attempt:
    event: FixAttempted
    tree: str
    failed: Ran | None = None  # the check that turned it down


async def attempt(failure_id: str, number: int, strategy: Strategy, judge: Judge) -> Attempt:
    workspace, started = judge.checks.workspace, time.monotonic()
    with telemetry.span("fix change", strategy=strategy.name):
        await workspace.reset()
        changed = await strategy.change(judge)
    verdict = await judge.judge(changed.tree, relock=changed.relock)
    patch = await workspace.patch(verdict.tree) if verdict.files else None
    event = FixAttempted(
        failure_id,
        number,
        strategy.name,
        changed.summary if verdict.files or verdict.failed else changed.excuse,
        verdict.passed,
        round(time.monotonic() - started, 3),
        patch=await judge.checks.blobs.put(redact(patch)) if patch else None,
        files=verdict.files[:MAX_LISTED],
        refusals=verdict.refusals,
        checks=verdict.results,
        notes=verdict.notes,
        usage=changed.usage,
        prompt=changed.prompt,
        change=identify(patch) if patch else None,
    )
    return Attempt(event, verdict.tree, verdict.failed)
