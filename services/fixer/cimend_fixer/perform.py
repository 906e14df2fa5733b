"""The fixer's slow work: one commit's failures get the fix of their own job, or a repair in a clone."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from cimend.bus.blobs import Blobs
from cimend.bus.worker import HeldLease
from cimend.config.settings import Settings
from cimend.core.git import CIMEND, CheckoutMoved
from cimend.events.catalogue import BranchRemoved, FixFinished
from cimend.events.ci import OnDisk
from cimend.events.ids import FailureId
from cimend.forge.github import GitHub
from cimend.observability import telemetry
from cimend_fixer import job_fix
from cimend_fixer.delivery import conventions
from cimend_fixer.delivery.batch import Batch, cancelled
from cimend_fixer.delivery.checkout import LocalCheckout
from cimend_fixer.delivery.destination import Destination, Fix
from cimend_fixer.delivery.github import GitHubDestination, remove_branch
from cimend_fixer.delivery.method import is_pushable
from cimend_fixer.due import StaleBranch, Work
from cimend_fixer.hosted import HostedFixer
from cimend_fixer.job_fix import Judged
from cimend_fixer.state import FixOrder, State
from cimend_fixer.workspace.clone import scratch_clone

ONLY_REPORTED = "It came with a report, and the operator has not set push_reported_fixes."


@dataclass(frozen=True)
class Fixer:
    settings: Settings
    blobs: Blobs
    github: GitHub
    hosted: HostedFixer

    async def perform(self, work: Work, lease: HeldLease[State]) -> FixFinished | BranchRemoved:
        if isinstance(work, StaleBranch):
            if self.settings.dry_run:
                return BranchRemoved(work.branch, "this is a dry run, so it stays")
            return await remove_branch(self.github, work.repository, work.branch)
        telemetry.tag_failure(work[0].failure)
        try:
            *others, last = await self._fix(work, lease)
        except CheckoutMoved as moved:
            return work[0].cancel(f"cimend stopped, since {moved}. Run the check again where it is now.")
        for ending in others:
            await lease.record(ending)
        return last

    async def _fix(self, orders: Sequence[FixOrder], lease: HeldLease[State]) -> list[FixFinished]:
        """Ends at least one of the orders. The rest are due again once those endings are recorded."""
        failure, destination, triage = orders[0].failure, self._destination(orders[0]), self.hosted.triage
        if endings := await destination.already_finished(orders) or cancelled(await lease.confirm(), orders):
            return endings
        if endings := [ending for order in orders if not order.job_fix and (ending := triage.ending(order))]:
            return endings
        author, history = self.settings.commit_author or CIMEND, await destination.usual_commits(failure.run.commit)
        async with scratch_clone(await destination.origin(), failure.run.commit, failure.merge, author) as worktree:
            declined = {*(await lease.confirm()).declined, *await destination.earlier_changes()}
            usual = await asyncio.to_thread(conventions.detect, await conventions.telling_files(worktree), history)
            batch, judged = Batch(destination, worktree, lease, usual, author), dict[FailureId, Judged]()
            for order in orders:
                if fix := order.job_fix:
                    with telemetry.span("fix guard"):
                        verdict = await job_fix.judge(
                            order, fix, worktree, self.blobs, order.policy(self.settings), declined
                        )
                    if order.offer and order.offer != verdict.attempt.patch:
                        continue  # what was offered is the hosted fixer's patch
                    # Each was proved without the others, so one is delivered at a time.
                    if endings := await self._take(order, verdict, batch, is_reported=fix.is_reported):
                        return endings
                    judged[order.failure.failure_id] = verdict
            unjudged = (order for order in orders if order.job_fix and order.failure.failure_id not in judged)
            return list(filter(None, map(triage.ending, unjudged))) or await self.hosted.fix(
                orders, batch, declined, judged
            )

    async def _take(self, order: FixOrder, verdict: Judged, batch: Batch, *, is_reported: bool) -> list[FixFinished]:
        """Ends the order with its job's fix, unless the hosted fixer may do better."""
        attempt, limits, ending = verdict.attempt, order.policy(self.settings), self.hosted.triage.ending(order)
        is_held_back = (
            is_reported and not self.settings.push_reported_fixes and not (order.offer or self.settings.dry_run)
        )
        is_enough = is_held_back or order.offer or is_pushable(attempt.gaps, limits)
        if not (ending or (attempt.validated and is_enough)):
            return []
        await batch.lease.record(attempt)
        if ending and not attempt.validated:
            return [ending]
        if is_held_back:
            return [Fix(order, attempt).as_patch(ONLY_REPORTED)]
        return await batch.add(order, verdict.tree, attempt, limits) or await batch.deliver()

    def _destination(self, order: FixOrder) -> Destination:
        if isinstance(location := order.failure.repository.location, OnDisk):
            return LocalCheckout.of(location, order, self.settings.dry_run)
        settings = self.settings
        return GitHubDestination(
            self.github,
            order.failure,
            order.mode(settings),
            bool(order.offer),
            settings.dry_run,
            bool(settings.commit_author),
        )
