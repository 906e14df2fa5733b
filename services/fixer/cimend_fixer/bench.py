"""Making and proving fixes in one clone: reproduce, then try until one holds."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from cimend import policy
from cimend.bus.blobs import Blobs
from cimend.bus.budget import Budget, BudgetSpent
from cimend.bus.slow import Shift
from cimend.events.catalogue import FixAttempted, FixFinished, FixReproduced
from cimend.events.vocabulary import Category, Reason
from cimend.github import GitHub
from cimend.settings import Sandboxing, Settings
from cimend.sources import Sources
from cimend_fixer import manifests
from cimend_fixer.attempt import DECLINED, Attempt, Judge, Strategy, attempt
from cimend_fixer.caches import Cache
from cimend_fixer.checks import Checks, NotReproduced, Ran
from cimend_fixer.delivery.destination import Fix, message
from cimend_fixer.plan import Plan
from cimend_fixer.sandbox import Bubblewrap, NoSandbox
from cimend_fixer.state import Order, State
from cimend_fixer.strategies.agent import AgentFix
from cimend_fixer.strategies.offer import Offer
from cimend_fixer.strategies.relock import Relock
from cimend_fixer.strategies.session import KeyRefused
from cimend_fixer.strategies.tools import ToolFix
from cimend_fixer.workspace import Workspace


@dataclass(frozen=True)
class Means:
    """What a fixer has to work with."""

    settings: Settings
    blobs: Blobs
    budget: Budget
    github: GitHub
    sandbox: Bubblewrap | NoSandbox

    @property
    def has_agent(self) -> bool:
        """Code that a model wrote runs only in the sandbox, unless the operator has said otherwise."""
        may_run = isinstance(self.sandbox, Bubblewrap) or self.settings.sandbox is Sandboxing.NONE
        return bool(self.settings.anthropic_api_key) and may_run


@dataclass
class Bench:
    """A clone in which a run's fixes are committed one upon another."""

    means: Means
    workspace: Workspace
    shift: Shift[State]
    declined: Collection[str]  # changes
    fixes: list[Fix] = field(default_factory=list)
    _checks: list[Checks] = field(default_factory=list)  # of each fix

    async def fix(self, order: Order) -> FixFinished | None:
        """None if it is fixed."""
        failure, workspace, sandbox = order.failure, self.workspace, self.means.sandbox
        assert failure.check
        plan = Plan(failure.check, failure.job.title, order.wishes)
        is_own = not failure.run.fork and self.means.settings.data_dir
        cache = Cache(Path(is_own, "caches"), failure.repository.path or failure.repository.name) if is_own else None
        checks = Checks(
            workspace,
            await sandbox.shell(workspace, failure.check),
            self.means.blobs,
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
        means, limits = self.means, policy.tighten(self.means.settings, order.wishes, order.diagnosis.category)
        judge = Judge(checks, limits, self.declined)
        if order.offer:
            tried = await attempt(order.failure.failure_id, order.attempts + 1, Offer(order.offer), judge)
            await self.shift.record(tried.event)
            return tried
        free: Strategy | None = await ToolFix.first(self.workspace, original, order.wishes.tools)
        tracked = set(await self.workspace.git.paths("ls-files"))
        if not free and reinstalls(order) and any(manifests.relocking((), original.check.directory, tracked)):
            free = Relock()
        tries: list[Attempt] = []
        helpful: ToolFix | None = None
        for number in range(order.attempts + 1, judge.policy.max_tries + 1):
            if not free and not means.has_agent:
                break
            sources = Sources(means.github, order.failure)
            strategy = free or AgentFix(
                means.settings, means.sandbox, means.budget, sources, order, original, tuple(tries), helpful
            )
            tries.append(tried := await attempt(order.failure.failure_id, number, strategy, judge))
            await self.shift.record(tried.event)
            if tried.event.validated or (
                DECLINED in tried.event.refusals and not (order.restart and order.restart.verb)
            ):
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
        old_base = workspace.base
        workspace.base = workspace.commit = await workspace.git("rev-parse", f"{head}~{len(self.fixes)}")
        try:
            for fix, checks in zip(self.fixes, self._checks, strict=True):
                checks.start_over()
                if (await checks.validate(head, fix.attempt.files))[1]:
                    return False
        except BaseException:
            workspace.base = old_base  # so that a delivery which tries again validates again
            raise
        workspace.commit = head
        return True


def reinstalls(order: Order) -> bool:
    """Whether the fix is likely to be to dependencies, and cimend knows how to install them."""
    if order.diagnosis.category is not Category.DEPENDENCY or not (check := order.failure.check):
        return False
    plan = Plan(check, order.failure.job.title, order.wishes)
    return plan.is_installing or bool(plan.setups())


def _give_in(order: Order, last: Attempt | None) -> FixFinished:
    if not last and order.attempts:
        return order.escalate(Reason.VALIDATION_FAILED, "Its tries were used up before cimend was restarted.")
    if not last:
        return order.escalate(Reason.NO_STRATEGY, "No tool can mend a file of this repository's own for this failure.")
    if DECLINED in last.event.refusals:
        return order.escalate(Reason.REJECTED, "The only fix that cimend found is one that a person has turned down.")
    if last.event.refusals:
        return order.escalate(Reason.GUARD_REFUSED, f"The change was refused: {'; '.join(last.event.refusals)}.")
    if not last.failed:
        return order.escalate(Reason.NO_STRATEGY, last.event.summary)
    detail = f"After {last.event.strategy}, `{last.failed.check.command}` fails: {last.failed.complaint}"
    return order.escalate(Reason.VALIDATION_FAILED, detail)
