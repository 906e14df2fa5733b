"""CI's other checks, which a fix must not break: the job's own, and those of the jobs that passed."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from cimend.events.ci import Check
from cimend.events.findings import NotRun
from cimend.logs.redact import redact_text
from cimend_fixer.repair.runs import Run

NO_TIME = "there was no time left for it"


@dataclass
class FurtherChecks:
    """It remembers which ones cannot run here, so that the next change does not wait for them again."""

    run: Callable[[Check, str], Awaitable[Run]]  # on a tree
    seconds: float
    holds: Callable[[Run], bool]  # whether a run lets the change through
    _unable: list[tuple[Check, str]] = field(default_factory=list)

    async def on(
        self, checks: list[Check], tree: str, head: str, required: Sequence[Check]
    ) -> tuple[list[Run], list[NotRun]]:
        """Returns the runs that count, and the checks that do not. Only the last run can be one that failed.

        The required checks come first, and are not limited by the time that the others share.
        """
        runs, not_run, left = [], [], self.seconds
        for check in (*required, *checks):
            started, limit = time.monotonic(), None if check in required else left
            outcome = next((why for each, why in self._unable if each == check), None)
            result = outcome or await self._judge(check, tree, head, limit)
            left -= 0 if limit is None else time.monotonic() - started
            if isinstance(result, str):
                not_run.append(NotRun(redact_text(check.command)[:300], result))
                self._unable += [] if outcome or result == NO_TIME else [(check, result)]
                continue
            runs.append(result)
            if not self.holds(result):
                break
        return runs, not_run

    async def _judge(self, check: Check, tree: str, head: str, seconds: float | None) -> Run | str:
        if seconds is not None and seconds <= 0:
            return NO_TIME
        try:
            run = await asyncio.wait_for(self.run(check, tree), seconds)
        except TimeoutError:
            return NO_TIME
        # Once it has failed, the time is no reason to pass over that.
        if self.holds(run) or self.holds(before := await self.run(check, head)):
            return run
        if program := before.missing_program:
            return f"it needs `{program}`"
        return "it needs the network" if before.lacked_network else "it fails here without the fix too"
