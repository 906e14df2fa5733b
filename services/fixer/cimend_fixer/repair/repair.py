"""Reproduce a failure, then try each strategy until a change is proved."""

import time
from collections.abc import Sequence

from cimend.events.catalogue import FixAttempted, FixReproduced
from cimend.events.enums import Reason
from cimend.observability import telemetry
from cimend_fixer.repair import explanations
from cimend_fixer.repair.checks import Checks
from cimend_fixer.repair.ports import Ports
from cimend_fixer.repair.request import Request, Result
from cimend_fixer.repair.session import Session
from cimend_fixer.strategies import STRATEGIES


async def repair(request: Request, ports: Ports) -> Result:
    checks, started = Checks(request, ports), time.monotonic()
    with telemetry.span("fix reproduce"):
        failure = await checks.reproduce()
    if not checks.is_reproduced(failure):
        return explanations.not_reproduced(checks, failure)
    await ports.record(
        FixReproduced(request.failure_id, ports.runner.is_sandboxed, round(time.monotonic() - started, 3))
    )
    await checks.installer.save()

    session = Session(request, ports, checks, failure)
    for strategy in STRATEGIES:
        if result := await strategy(session):
            return result
    return session.hand_over or explanations.no_remedy(checks, session.failure).ending(Reason.NO_STRATEGY)


async def still_holds(request: Request, ports: Ports, tree: str, files: Sequence[str], proof: FixAttempted) -> bool:
    """Returns whether a fix that was rebased onto another commit passes the same checks there."""
    validation = await Checks(request, ports).validate(tree, files)
    excused = {result.command for result in proof.checks if result.failed_before}
    flaky = {result.command for result in proof.checks if result.only_flakes}
    return validation.passed and all(
        result.passed or result.command in (flaky if result.only_flakes else excused) for result in validation.results
    )
