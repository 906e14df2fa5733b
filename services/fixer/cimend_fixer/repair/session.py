"""A repair in progress: the state that its strategies share, and how their changes are judged and recorded."""

import asyncio
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from cimend.commands import lockfiles
from cimend.commands.pasting import is_whole
from cimend.commands.script import commands_of
from cimend.events.catalogue import FixAttempted
from cimend.events.findings import Gap, Usage
from cimend.logs.redact import redact, redact_text
from cimend.observability import telemetry
from cimend_fixer.guard import manifests, scripts
from cimend_fixer.guard.changes import Author, identify
from cimend_fixer.guard.rules import Guard
from cimend_fixer.proof.grade import Grader
from cimend_fixer.repair.checks import Checks, Validation
from cimend_fixer.repair.ports import Attempt, Ports
from cimend_fixer.repair.request import NotFixed, Request
from cimend_fixer.repair.runs import Run

MAX_LISTED_FILES, MAX_LISTED_NOTES = 200, 20
DECLINED = "a person has rejected or reverted this very change"
LENT = "it changes dependencies, and this checkout's are lent as they are; give `setup` in .cimend.toml"


@dataclass(frozen=True)
class Verdict:
    tree: str  # with the lockfiles that were renewed for it
    files: Sequence[str] = ()
    refusals: Sequence[str] = ()
    notes: Sequence[str] = ()
    validation: Validation = Validation()
    gaps: Sequence[Gap] = ()


@dataclass
class Session:
    request: Request
    ports: Ports
    checks: Checks
    failure: Run  # what is left to fix. Its tree has the tools' changes so far, and the agent starts from it
    tools_applied: str = ""
    authors: dict[str, Author] = field(default_factory=dict)  # of the tools' changes, by file
    hand_over: NotFixed | None = None  # the result to return if no later strategy does better
    attempts: list[Attempt] = field(default_factory=list)

    async def guard(self) -> Guard:
        judges = {script for script, is_judge in (await self._scripts()).items() if is_judge}
        return Guard(self.request.policy, frozenset(judges))

    async def _scripts(self) -> dict[str, bool]:
        seen = [process for run in self.checks.trusted_runs for process in run.processes]
        written = [process for _, check in self.request.plan.validations(()) for process in commands_of(check)]
        return scripts.started_by([*seen, *written], self.failure.execution.root, await self.ports.worktree.files())

    async def refusals_of_edit(self, edited: str) -> list[str]:
        """Runs the guard on a model's change alone, without the tools' changes that it builds on."""
        changes = await self.ports.worktree.changes(self.failure.tree, edited)
        with telemetry.span("fix guard"):
            guard = await self.guard()
            refusals = await asyncio.to_thread(lambda: [refusal.text for refusal in guard.of_model(changes)])
        if any(map(manifests.changes_dependencies, changes)) and not refusals:
            await self.checks.installer.set_up_own_dependencies()
            return [LENT] if self.ports.worktree.lends_dependencies else []
        return refusals

    async def judge_edit(self, edited: str) -> Verdict:
        worktree = self.ports.worktree
        changes, refusals = await worktree.changes(self.failure.tree, edited), await self.refusals_of_edit(edited)
        if refusals or not changes:
            return Verdict(edited, await worktree.changed(worktree.head, edited) if changes else (), refusals)
        changed_manifests = [change.path for change in changes if manifests.changes_dependencies(change)]
        stale = lockfiles.of_manifests(changed_manifests, await worktree.files())
        tree, runs = await self.checks.installer.renew(edited, stale, tidy=False)
        if runs and not runs[-1].passed:
            failed = Validation((await self.checks.result("lockfile", runs[-1]),), runs[-1])
            return Verdict(tree, await worktree.changed(worktree.head, tree), validation=failed)
        authors = dict.fromkeys(await worktree.changed(edited, tree), Author.KNOWN_TOOL)
        verdict = await self.judge(tree, self.authors | authors | {change.path: Author.MODEL for change in changes})
        return replace(verdict, notes=list(filter(None, map(manifests.removed_packages, changes))))

    async def judge(self, tree: str, authors: Mapping[str, Author]) -> Verdict:
        """Validate a change that the guard has let through, and grade its proof."""
        worktree, plan = self.ports.worktree, self.request.plan
        if not (files := await worktree.changed(worktree.head, tree)):
            return Verdict(tree)
        if self.request.declined and identify(await worktree.patch(worktree.head, tree)) in self.request.declined:
            return Verdict(tree, files, [DECLINED])
        unseen = [path for path in files if not manifests.lists_packages(path)]
        if unseen and plan.is_installing and len(plan.validations(files)) == 1:
            return Verdict(tree, files, [f"it changes {unseen[0]}, which no check runs"])
        with telemetry.span("fix validate"):
            validation = await self.checks.validate(tree, files)
            return (
                await self.grade(tree, validation, authors)
                if validation.passed
                else Verdict(tree, files, validation=validation)
            )

    async def grade(self, tree: str, validation: Validation, authors: Mapping[str, Author]) -> Verdict:
        changes = await self.ports.worktree.changes(self.ports.worktree.head, tree)
        files = [change.path for change in changes]
        grader = Grader(self.checks, tree, validation, changes, authors, frozenset(await self._scripts()))
        if Author.MODEL in authors.values() and (lost := await grader.lost_tests(self.failure)):
            return Verdict(tree, files, [lost])
        return Verdict(tree, files, validation=validation, gaps=await grader.gaps())

    async def record(
        self,
        strategy: str,
        summary: str,
        verdict: Verdict,
        started: float,
        usage: Usage | None = None,
        prompt: str | None = None,
        commands: Sequence[str] = (),
    ) -> Attempt:
        worktree, blobs = self.ports.worktree, self.ports.blobs
        patch = await worktree.patch(worktree.head, verdict.tree) if verdict.files else None
        remarks = (each.remark for each in self.checks.installer.toolchains or () if each.is_only_near)
        event = FixAttempted(
            self.request.failure_id,
            self.request.earlier_attempts + len(self.attempts) + 1,
            strategy,
            summary,
            verdict.validation.passed,
            round(time.monotonic() - started, 3),
            patch=await self.store_patch(patch) if patch else None,
            files=tuple(verdict.files[:MAX_LISTED_FILES]),
            file_count=len(verdict.files),
            refusals=tuple(verdict.refusals[:MAX_LISTED_NOTES]),
            checks=verdict.validation.results,
            notes=(*verdict.notes, *remarks)[:MAX_LISTED_NOTES],
            not_run=verdict.validation.not_run[:MAX_LISTED_NOTES],
            gaps=tuple(verdict.gaps[:MAX_LISTED_NOTES]),
            usage=usage,
            prompt=await blobs.put(prompt.encode(errors="replace")) if prompt else None,
            commands=tuple(commands) if is_whole(redact_text("\n".join(commands))) else (),
            change=identify(patch) if patch else None,
        )
        await self.ports.record(event)
        self.attempts.append(attempt := Attempt(event, verdict.tree, verdict.validation.failed))
        return attempt

    async def store_patch(self, patch: bytes) -> str:
        return await self.ports.blobs.put(await asyncio.to_thread(redact, patch))


def counted(files: Collection[str]) -> str:
    return next(iter(files)) if len(files) == 1 else f"{len(files):,} files"
