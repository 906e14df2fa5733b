"""Repairing one commit's failures in the fixer's own clone, each upon the last."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from cimend.bus import stored_logs
from cimend.bus.blobs import Blobs
from cimend.bus.budget import Budget
from cimend.config.settings import Settings
from cimend.core.errors import Unavailable
from cimend.events.catalogue import FailureDetected, FixAttempted, FixFinished, FixReproduced
from cimend.events.ci import OnDisk
from cimend.events.enums import Category
from cimend.events.ids import FailureId
from cimend.forge.github import GitHub
from cimend.forge.sources import SourceFiles
from cimend_fixer.agent.claude import Claude
from cimend_fixer.delivery.batch import PARTLY_PROVED, Batch
from cimend_fixer.delivery.destination import Fix
from cimend_fixer.job_fix import Judged
from cimend_fixer.repair.ports import Ports
from cimend_fixer.repair.repair import repair, still_holds
from cimend_fixer.repair.request import Fixed, Installation, NotFixed, Request
from cimend_fixer.sandbox import Sandbox
from cimend_fixer.sandbox.unsandboxed import NoSandbox
from cimend_fixer.state import FixOrder
from cimend_fixer.toolchains.selection import Selection
from cimend_fixer.triage import Triage
from cimend_fixer.workspace.clone import fetch_history
from cimend_fixer.workspace.dependency_cache import DependencyCache
from cimend_fixer.workspace.worktree import GitWorktree


@dataclass(frozen=True)
class HostedFixer:
    settings: Settings
    blobs: Blobs
    budget: Budget
    github: GitHub
    sandbox: Sandbox

    @property
    def triage(self) -> Triage:
        return Triage(self.settings, self.sandbox.why if isinstance(self.sandbox, NoSandbox) else None)

    async def fix(
        self, orders: Sequence[FixOrder], batch: Batch, declined: Collection[str], judged: Mapping[FailureId, Judged]
    ) -> list[FixFinished]:
        failure, worktree = orders[0].failure, batch.worktree
        if any(self.triage.plan(order).reported.needs_history for order in orders):
            await fetch_history(worktree.git, await batch.destination.origin())
        if any(map(self._reinstalls, orders)):
            await worktree.unmount_dependencies()
        is_local = isinstance(failure.repository.location, OnDisk)
        toolchains = None if is_local else Selection.of(self.settings, worktree)
        runner = await self.sandbox.runner(worktree, failure.check if is_local else None, toolchains)
        cache = self._cache(failure, worktree) if runner.is_sandboxed else None
        ports = Ports(worktree, runner, self.blobs, batch.lease.record, None, toolchains, cache)
        orders = [await self._with_todays_reading(order) for order in orders]
        return await _Repairs(self, batch, worktree, ports, declined).run(orders, judged)

    async def _with_todays_reading(self, order: FixOrder) -> FixOrder:
        """A failure from before an upgrade is about to be compared with runs that today's reader reads."""
        if not stored_logs.is_outdated(order.failure.reading):
            return order
        reading = await stored_logs.read_again(self.blobs, order.failure, order.settings.rules)
        return replace(order, failure=replace(order.failure, reading=reading)) if reading else order

    def _reinstalls(self, order: FixOrder) -> bool:
        """Whether the fix is likely to be to dependencies, and cimend knows how to install them."""
        plan = self.triage.plan(order)
        return plan.is_installing or (order.diagnosis.category is Category.DEPENDENCY and bool(plan.setups()))

    def _cache(self, failure: FailureDetected, worktree: GitWorktree) -> DependencyCache | None:
        repository, location = failure.repository, failure.repository.location
        if failure.run.fork or not self.settings.data_dir:
            return None
        folder = Path(self.settings.data_dir, "caches")
        if isinstance(location, OnDisk):  # all of its branches are one person's
            return DependencyCache(folder, worktree, location.path, "", "")
        # A merge has another branch's code too, so it may not write the branch's entries. No branch's name has a space.
        is_merge = failure.merge or failure.run.queued or failure.run.event.startswith("pull_request")
        branch = f"merges of {failure.run.branch}" if is_merge else failure.run.branch
        return DependencyCache(folder, worktree, location.name, branch, repository.default_branch)


@dataclass
class _Repairs:
    fixer: HostedFixer
    batch: Batch
    worktree: GitWorktree
    ports: Ports
    declined: Collection[str]  # changes
    installation: Installation = field(default_factory=Installation)

    async def run(self, orders: Sequence[FixOrder], judged: Mapping[FailureId, Judged]) -> list[FixFinished]:
        self.batch.revalidate, endings = self._still_holds, []
        for order in orders:
            try:
                endings += await self._repair(order, judged.get(order.failure.failure_id))
            except Unavailable:
                if not self.batch.fixes:
                    raise
                break  # what is finished is delivered; the rest is due again
        return endings + await self.batch.deliver()

    async def _repair(self, order: FixOrder, of_job: Judged | None) -> list[FixFinished]:
        """The job's own fix, if it gets here, was refused or is only partly proved."""
        attempts, ports = order.attempts, self._ports(order)

        async def record(event: FixReproduced | FixAttempted) -> None:
            nonlocal attempts
            attempts += isinstance(event, FixAttempted)
            await ports.record(event)

        fallback = of_job.attempt if of_job and of_job.attempt.validated else None
        if of_job and not fallback:
            await record(of_job.attempt)
        request = dataclasses.replace(self._request(order, self.batch.fixes), earlier_attempts=attempts)
        # Claude is not paid to make a fix that is there already.
        result = await repair(
            request, dataclasses.replace(ports, record=record, agent=None if fallback else ports.agent)
        )
        if isinstance(result, Fixed):
            return await self.batch.add(order, result.tree, result.attempt, request.policy)
        if fallback:
            await record(fallback := replace(fallback, number=attempts + 1))
            return [Fix(order, fallback).as_patch(PARTLY_PROVED)]
        return [await self._hand_over(order, result)]

    async def _still_holds(self, fix: Fix, tree: str, files: Sequence[str]) -> bool:
        return await still_holds(self._request(fix.order, ()), self._ports(fix.order), tree, files, fix.attempt)

    def _request(self, order: FixOrder, fixes_before: Sequence[Fix]) -> Request:
        triage = self.fixer.triage
        return Request(
            order.failure.failure_id,
            triage.plan(order),
            order.failure.reading,
            order.policy(self.fixer.settings),
            self.declined,
            wants_another_change=order.is_asked,
            ci_log=None if isinstance(order.failure.repository.location, OnDisk) else order.failure.log,
            offer=order.offer,
            earlier_attempts=order.attempts,
            earlier_agent_tries=order.agent_tries,
            fixed_before=[triage.plan(fix.order) for fix in fixes_before],
            is_uncommitted=order.failure.run.uncommitted,
            head_has_model_edits=any(fix.attempt.usage for fix in fixes_before),
            lacks_merge=self.worktree.lacks_merge,
            further_checks_seconds=self.fixer.settings.further_checks_seconds,
            installation=self.installation,
            set_aside=tuple(flake.test for flake in order.set_aside),
        )

    def _ports(self, order: FixOrder) -> Ports:
        fixer, hint = self.fixer, order.restart.hint if order.restart else ""
        sources, repository = SourceFiles(fixer.github, order.failure), order.failure.repository

        async def read_convention(name: str) -> str:
            # From the default branch: the branch under repair does not get to instruct the agent.
            return await sources.file(name, repository.default_branch) if repository.default_branch else ""

        reserve = partial(fixer.budget.reserve, repository.name)
        claude = Claude(
            fixer.settings, fixer.sandbox, self.worktree, reserve, fixer.blobs, read_convention, order.diagnosis, hint
        )
        agent = claude if fixer.triage.has_agent(order) else None
        return dataclasses.replace(self.ports, agent=agent)

    async def _hand_over(self, order: FixOrder, result: NotFixed) -> FixFinished:
        ending = self.fixer.triage.hand_over(order, result)
        if not (result.partial and result.partial_tree):
            return ending
        patch = await self.worktree.patch(self.worktree.head, result.partial_tree)
        return replace(
            ending,
            partial=replace(result.partial, patch_file=await self.batch.destination.save_partial_patch(order, patch)),
        )
