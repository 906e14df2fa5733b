"""One run's fixes, from their routes to their ends: reproduce, try, deliver together."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cimend import fix_modes, policy, telemetry
from cimend.bus.blobs import Blobs
from cimend.bus.budget import Budget, BudgetSpent
from cimend.bus.setbacks import Setback
from cimend.bus.slow import Shift
from cimend.errors import PassingFault, Unavailable
from cimend.events.catalogue import BranchRemoved, FixAttempted, FixFinished, FixReproduced
from cimend.events.vocabulary import Category, Outcome, Reason
from cimend.github import GitHub
from cimend.settings import Sandboxing, Settings
from cimend.sources import Sources
from cimend_fixer import manifests
from cimend_fixer.attempt import Attempt, Judge, Strategy, attempt
from cimend_fixer.borrowing import is_dependencies
from cimend_fixer.caches import Cache
from cimend_fixer.checks import Checks, NotReproduced, Ran
from cimend_fixer.delivery.checkout import LocalCheckout
from cimend_fixer.delivery.destination import Destination, Fix, message
from cimend_fixer.delivery.github import Hosted, remove_branch
from cimend_fixer.due import Leftover, Work
from cimend_fixer.plan import Plan
from cimend_fixer.sandbox import Bubblewrap, NoSandbox
from cimend_fixer.state import Order, State
from cimend_fixer.strategies.agent import AgentFix
from cimend_fixer.strategies.relock import Relock
from cimend_fixer.strategies.session import KeyRefused
from cimend_fixer.strategies.tools import ToolFix
from cimend_fixer.workspace import Workspace, scratch_clone

LONGEST_WAIT_SECONDS = 120
RESOLVED = "The failure was gone before the fix was ready."


@dataclass(frozen=True)
class Mender:
    settings: Settings
    blobs: Blobs
    budget: Budget
    github: GitHub
    sandbox: Bubblewrap | NoSandbox

    async def perform(self, work: Work, shift: Shift[State]) -> FixFinished | BranchRemoved:
        if isinstance(work, Leftover):
            if self.settings.dry_run:
                return BranchRemoved(work.branch, "this is a dry run, so it stays")
            return await remove_branch(self.github, work.repository, work.branch)
        *others, last = await self._mend(work, shift)
        for ending in others:
            await shift.record(ending)
        return last

    async def _mend(self, orders: Sequence[Order], shift: Shift[State]) -> list[FixFinished]:
        destination = self._destination(orders[0], shift)
        # The rest of the batch is due again once these are recorded.
        if endings := await destination.settled(orders) or list(filter(None, map(self._hopeless, orders))):
            return endings
        commit = orders[0].failure.run.commit
        async with scratch_clone(await destination.origin(), commit, orders[0].wishes.borrow) as workspace:
            if any(map(_reinstalls, orders)):
                workspace.borrowed = [p for p in workspace.borrowed if not is_dependencies(workspace.checkout / p)]
            bench = Bench(self, workspace, shift)
            for order in orders:
                try:
                    endings += filter(None, [await bench.fix(order)])
                except Unavailable:
                    if not bench.fixes:
                        raise
                    break  # what is finished is delivered; the rest is due again
            if not bench.fixes:
                return endings
            current = (await shift.confirm()).orders
            if all(current[fix.order.failure.failure_id].issue_resolved for fix in bench.fixes):
                return endings + [
                    fix.order.finish(Outcome.SUPERSEDED, Reason.SUPERSEDED, RESOLVED) for fix in bench.fixes
                ]
            with telemetry.span("fix deliver"):
                return endings + await _deliver(destination, bench)

    @property
    def has_agent(self) -> bool:
        """Code that a model wrote runs only in the sandbox, unless the operator has said otherwise."""
        may_run = isinstance(self.sandbox, Bubblewrap) or self.settings.sandbox is Sandboxing.NONE
        return bool(self.settings.anthropic_api_key) and may_run

    def _destination(self, order: Order, shift: Shift[State]) -> Destination:
        if path := order.failure.repository.path:
            return LocalCheckout(Path(path))
        mode = policy.tighten(self.settings, order.wishes).mode
        return Hosted(self.github, order.failure, mode, self.settings.dry_run, shift.confirm)

    def _hopeless(self, order: Order) -> FixFinished | None:
        """What can be said without a clone."""
        failure = order.failure
        if order.issue_resolved:
            return order.finish(Outcome.SUPERSEDED, Reason.SUPERSEDED, RESOLVED)
        if not failure.check:
            return order.escalate(Reason.NOT_REPRODUCED, "The failed step runs no command that cimend can repeat.")
        has_tool = _reinstalls(order) or fix_modes.applicable(
            failure.reading, failure.check.command, order.wishes.tools
        )
        if not has_tool and not self.settings.anthropic_api_key:
            return order.escalate(
                Reason.NO_STRATEGY, "No tool has a fix mode for this, and Claude needs ANTHROPIC_API_KEY."
            )
        # Someone who has just run the command on this machine loses nothing when cimend runs it too.
        may_run_bare = (has_tool and failure.repository.path) or self.settings.sandbox is Sandboxing.NONE
        if isinstance(self.sandbox, NoSandbox) and not may_run_bare:
            return order.escalate(Reason.NO_SANDBOX, f"No sandbox can start: {self.sandbox.why}")
        return None


@dataclass
class Bench:
    """A clone in which a run's fixes are committed one upon another."""

    mender: Mender
    workspace: Workspace
    shift: Shift[State]
    fixes: list[Fix] = field(default_factory=list)
    _checks: list[Checks] = field(default_factory=list)  # of each fix

    async def fix(self, order: Order) -> FixFinished | None:
        """None if it is fixed."""
        failure, workspace, sandbox = order.failure, self.workspace, self.mender.sandbox
        assert failure.check
        plan = Plan(failure.check, failure.job.title, order.wishes)
        is_own = not failure.run.fork and self.mender.settings.data_dir
        cache = Cache(Path(is_own, "caches"), failure.repository.path or failure.repository.name) if is_own else None
        checks = Checks(
            workspace,
            await sandbox.shell(workspace, failure.check),
            self.mender.blobs,
            plan,
            tuple(self._checks),
            cache,
        )
        started = time.monotonic()
        try:
            original = await checks.reproduce(failure.run.commit, failure.reading)
        except NotReproduced as problem:
            return order.escalate(Reason.NOT_REPRODUCED, str(problem))
        await self.shift.record(
            FixReproduced(failure.failure_id, isinstance(sandbox, Bubblewrap), round(time.monotonic() - started, 3))
        )

        if self.fixes:
            results, still = await checks.validate(workspace.commit, ())
            if not still:
                event = FixAttempted(
                    failure.failure_id,
                    order.attempts + 1,
                    "an earlier fix",
                    "nothing more than the fix before it",
                    True,
                    0,
                    checks=results,
                )
                await self.shift.record(event)
                await self._keep(order, Attempt(event, f"{workspace.commit}^{{tree}}"), checks)
                return None
            original = still
        try:
            tried = await self._try(order, checks, original)
        except KeyRefused as refusal:
            return order.escalate(Reason.MODEL_FAILED, str(refusal))
        except BudgetSpent as spent:
            return order.escalate(Reason.BUDGET, str(spent))
        if not tried or not tried.event.validated:
            return _give_in(order, tried)
        await self._keep(order, tried, checks)
        return None

    async def _try(self, order: Order, checks: Checks, original: Ran) -> Attempt | None:
        """What is free comes first. The agent gets the tries that are left, and is told of all before."""
        mender, judge = self.mender, Judge(checks, policy.tighten(self.mender.settings, order.wishes))
        free: Strategy | None = await ToolFix.first(self.workspace, original, order.wishes.tools)
        tracked = set(await self.workspace.git.paths("ls-files"))
        if not free and _reinstalls(order) and any(manifests.relocking((), original.check.directory, tracked)):
            free = Relock()
        tries: list[Attempt] = []
        helpful: ToolFix | None = None
        for number in range(order.attempts + 1, judge.policy.max_tries + 1):
            if not free and not mender.has_agent:
                break
            sources = Sources(mender.github, order.failure)
            strategy = free or AgentFix(
                mender.settings, mender.sandbox, mender.budget, sources, order, original, tuple(tries), helpful
            )
            tries.append(tried := await attempt(order.failure.failure_id, number, strategy, judge))
            await self.shift.record(tried.event)
            if tried.event.validated:
                break
            free = None
            if isinstance(strategy, ToolFix) and tried.failed:
                helpful, free = strategy, await strategy.widened(self.workspace, tried.failed)
        return tries[-1] if tries else None

    async def _keep(self, order: Order, tried: Attempt, checks: Checks) -> None:
        text = message(order, tried.event).encode(errors="replace")
        self.workspace.commit = await self.workspace.git(
            "commit-tree", tried.tree, "-p", self.workspace.commit, stdin=text
        )
        self.fixes.append(Fix(order, tried.event, self.workspace.commit))
        self._checks.append(checks)

    async def rebase(self, head: str) -> bool:
        workspace = self.workspace
        for fix in self.fixes:
            if not (head_after := await workspace.replay(fix.commit, head)):
                return False
            fix.commit = head = head_after
        workspace.base = workspace.commit = await workspace.git("rev-parse", f"{head}~{len(self.fixes)}")
        for fix, checks in zip(self.fixes, self._checks, strict=True):
            checks.start_over()
            if (await checks.validate(head, fix.attempt.files))[1]:
                return False
        workspace.commit = head
        return True


async def _deliver(destination: Destination, bench: Bench) -> list[FixFinished]:
    """A fix may have cost money, so a short outage is sat out with it in hand."""
    setback, orders = Setback(), [fix.order for fix in bench.fixes]
    while True:
        try:
            # A request that gave no answer may have taken effect.
            settled = await destination.settled(orders) if setback.waits else []
            return settled or await destination.deliver(bench.workspace, bench.fixes, bench.rebase)
        except (Unavailable, PassingFault) as error:
            if (seconds := setback.put_off(error)) > LONGEST_WAIT_SECONDS:
                raise
            await asyncio.sleep(seconds)


def _reinstalls(order: Order) -> bool:
    """Whether the fix is likely to be to dependencies, and cimend knows how to install them."""
    if order.diagnosis.category is not Category.DEPENDENCY or not (check := order.failure.check):
        return False
    plan = Plan(check, order.failure.job.title, order.wishes)
    return plan.is_installing or bool(plan.setups())


def _give_in(order: Order, last: Attempt | None) -> FixFinished:
    if not last and order.attempts:
        return order.escalate(Reason.VALIDATION_FAILED, "Its tries were used up before cimend was restarted.")
    if not last:
        return order.escalate(Reason.NO_STRATEGY, "The failure names no file that git tracks here, outside submodules.")
    if last.event.refusals:
        return order.escalate(Reason.GUARD_REFUSED, f"The change was refused: {'; '.join(last.event.refusals)}.")
    if not last.failed:
        return order.escalate(Reason.NO_STRATEGY, last.event.summary)
    detail = f"After {last.event.strategy}, `{last.failed.check.command}` fails: {last.failed.complaint}"
    return order.escalate(Reason.VALIDATION_FAILED, detail)
