"""One fix, from the route to its end: reproduce, try, deliver."""

import time
from dataclasses import dataclass

from cimend import fix_modes, policy
from cimend.bus.blobs import Blobs
from cimend.bus.slow import Shift
from cimend.events.catalogue import FixFinished, FixReproduced
from cimend.events.vocabulary import Outcome, Reason
from cimend.settings import Sandboxing, Settings
from cimend_fixer import deliver, plan
from cimend_fixer.attempt import Attempt, attempt
from cimend_fixer.checks import Checks, NotReproduced
from cimend_fixer.sandbox import Bubblewrap, NoSandbox
from cimend_fixer.state import Order, State
from cimend_fixer.strategies.tools import ToolFix
from cimend_fixer.workspace import scratch_clone

RESOLVED = "The failure was gone before the fix was ready."


@dataclass(frozen=True)
class Mender:
    settings: Settings
    blobs: Blobs
    sandbox: Bubblewrap | NoSandbox

    async def mend(self, order: Order, shift: Shift[State]) -> FixFinished:
        failure = order.failure
        if delivered := await deliver.already_delivered(order):
            return delivered
        if order.issue_resolved:
            return order.finish(Outcome.SUPERSEDED, Reason.SUPERSEDED, RESOLVED)
        check = failure.check
        modes = fix_modes.applicable(failure.reading, check.command, order.wishes.tools) if check else []
        if not check or not modes:
            return order.escalate(Reason.NO_STRATEGY, "No tool has a fix mode for this failure.")
        # Someone who has just run the command on this machine loses nothing when cimend runs it too.
        may_run_bare = failure.repository.path or self.settings.sandbox is Sandboxing.NONE
        if isinstance(self.sandbox, NoSandbox) and not may_run_bare:
            return order.escalate(Reason.NO_SANDBOX, f"No sandbox can start: {self.sandbox.why}")

        async with scratch_clone(failure, order.wishes.borrow) as workspace:
            shell = await self.sandbox.shell(workspace, check)
            checks = Checks(workspace, shell, self.blobs, plan.Plan(check, failure.job.title, order.wishes))
            started = time.monotonic()
            try:
                original = await checks.reproduce(failure.reading)
            except NotReproduced as problem:
                return order.escalate(Reason.NOT_REPRODUCED, str(problem))
            sandboxed = isinstance(self.sandbox, Bubblewrap)
            await shift.record(
                FixReproduced(failure.failure_id, sandboxed, round(time.monotonic() - started, 3))
            )

            limits = policy.tighten(self.settings, order.wishes)
            strategy: ToolFix | None = await ToolFix.first(workspace, original, order.wishes.tools)
            tried: Attempt | None = None
            for number in range(order.attempts + 1, limits.max_tries + 1):
                if not strategy:
                    break
                tried = await attempt(failure.failure_id, number, strategy, checks, limits)
                await shift.record(tried.event)
                if tried.event.validated:
                    if (await shift.confirm()).orders[failure.failure_id].issue_resolved:
                        return order.finish(Outcome.SUPERSEDED, Reason.SUPERSEDED, RESOLVED)
                    return await deliver.to_checkout(order, workspace, tried)
                strategy = await strategy.widened(workspace, tried.failed) if tried.failed else None
            return _give_in(order, tried)


def _give_in(order: Order, last: Attempt | None) -> FixFinished:
    if not last and order.attempts:
        return order.escalate(Reason.VALIDATION_FAILED, "Its tries were used up before cimend was restarted.")
    if not last:
        return order.escalate(
            Reason.NO_STRATEGY, "The failure names no file that git tracks here, outside submodules."
        )
    if last.event.refusals:
        return order.escalate(
            Reason.GUARD_REFUSED, f"The change was refused: {'; '.join(last.event.refusals)}."
        )
    if not last.failed:
        return order.escalate(Reason.NO_STRATEGY, last.event.summary)
    detail = f"After {last.event.strategy}, `{last.failed.check.command}` fails: {last.failed.complaint}"
    return order.escalate(Reason.VALIDATION_FAILED, detail)
