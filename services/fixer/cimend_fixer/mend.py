"""One run's fixes, from their routes to their ends: made on a bench, and delivered together."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cimend import fix_modes, telemetry
from cimend.bus.setbacks import Setback
from cimend.bus.slow import Shift
from cimend.errors import PassingFault, Unavailable
from cimend.events.catalogue import BranchRemoved, FixFinished
from cimend.events.vocabulary import Outcome, Reason
from cimend.settings import Sandboxing
from cimend_fixer.bench import Bench, Means, reinstalls
from cimend_fixer.borrowing import is_dependencies
from cimend_fixer.delivery.checkout import LocalCheckout
from cimend_fixer.delivery.destination import Destination
from cimend_fixer.delivery.github import Hosted, remove_branch
from cimend_fixer.due import Leftover, Work
from cimend_fixer.sandbox import NoSandbox
from cimend_fixer.state import Order, State
from cimend_fixer.workspace import scratch_clone

LONGEST_WAIT_SECONDS = 120


@dataclass(frozen=True)
class Mender(Means):
    async def perform(self, work: Work, shift: Shift[State]) -> FixFinished | BranchRemoved:
        if isinstance(work, Leftover):
            if self.settings.dry_run:
                return BranchRemoved(work.branch, "this is a dry run, so it stays")
            return await remove_branch(self.github, work.repository, work.branch)
        telemetry.about(work[0].failure)
        *others, last = await self._mend(work, shift)
        for ending in others:
            await shift.record(ending)
        return last

    async def _mend(self, orders: Sequence[Order], shift: Shift[State]) -> list[FixFinished]:
        destination = self._destination(orders[0])
        # The rest of the batch is due again once these are recorded.
        if endings := await destination.settled(orders) or list(filter(None, map(self._hopeless, orders))):
            return endings
        commit = orders[0].failure.run.commit
        async with scratch_clone(await destination.origin(), commit, orders[0].wishes.borrow) as workspace:
            if any(map(reinstalls, orders)):
                workspace.borrowed = [p for p in workspace.borrowed if not is_dependencies(workspace.checkout / p)]
            declined = {*(await shift.confirm()).declined, *await destination.undone()}
            bench = Bench(self, workspace, shift, declined)
            for order in orders:
                try:
                    endings += filter(None, [await bench.fix(order)])
                except Unavailable:
                    if not bench.fixes:
                        raise
                    break  # what is finished is delivered; the rest is due again
            return endings + await _deliver(destination, bench, shift) if bench.fixes else endings

    def _destination(self, order: Order) -> Destination:
        if path := order.failure.repository.path:
            return LocalCheckout(Path(path))
        mode, is_asked = order.mode(self.settings), bool(order.offer)
        return Hosted(self.github, order.failure, mode, is_asked, self.settings.dry_run)

    def _hopeless(self, order: Order) -> FixFinished | None:
        """What can be said without a clone."""
        failure = order.failure
        if ending := _called_off(order):
            return ending
        if not failure.check:
            return order.escalate(Reason.NOT_REPRODUCED, "The failed step runs no command that cimend can repeat.")
        has_tool = reinstalls(order) or fix_modes.applicable(failure.reading, failure.check.command, order.wishes.tools)
        if not has_tool and not order.offer and not self.settings.anthropic_api_key:
            return order.escalate(
                Reason.NO_STRATEGY, "No tool has a fix mode for this, and Claude needs ANTHROPIC_API_KEY."
            )
        # Someone who has just run the command on this machine loses nothing when cimend runs it too.
        may_run_bare = (has_tool and failure.repository.path) or self.settings.sandbox is Sandboxing.NONE
        if isinstance(self.sandbox, NoSandbox) and not may_run_bare:
            return order.escalate(Reason.NO_SANDBOX, f"No sandbox can start: {self.sandbox.why}")
        return None


def _called_off(order: Order) -> FixFinished | None:
    return order.finish(Outcome.SUPERSEDED, Reason.SUPERSEDED, order.called_off) if order.called_off else None


@dataclass
class _CalledOff(Exception):
    endings: list[FixFinished]


async def _deliver(destination: Destination, bench: Bench, shift: Shift[State]) -> list[FixFinished]:
    """A fix may have cost money, so a short outage is sat out with it in hand."""
    setback, orders = Setback(), [fix.order for fix in bench.fixes]

    async def confirm() -> None:
        current = (await shift.confirm()).orders
        if unwanted := [end for order in orders if (end := _called_off(current[order.failure.failure_id]))]:
            raise _CalledOff(unwanted)

    with telemetry.span("fix deliver"):
        while True:
            try:
                # A request that gave no answer may have taken effect.
                settled = await destination.settled(orders) if setback.waits else []
                return settled or await destination.deliver(bench.workspace, bench.fixes, bench.rebase, confirm)
            except _CalledOff as called_off:
                return called_off.endings  # the others are built upon them, so they are made again
            except (Unavailable, PassingFault) as error:
                if (seconds := setback.put_off(error)) > LONGEST_WAIT_SECONDS:
                    raise
                await asyncio.sleep(seconds)
