"""One try: change a reset tree, guard the change, validate it."""

import time
from dataclasses import dataclass
from functools import partial

from cimend import telemetry
from cimend.events.catalogue import FixAttempted
from cimend.logs.redact import redact
from cimend.policy import Policy
from cimend_fixer import guard
from cimend_fixer.checks import Checks, Ran
from cimend_fixer.strategies.tools import ToolFix

MAX_LISTED = 200


@dataclass(frozen=True)
class Attempt:
    event: FixAttempted
    tree: str
    failed: Ran | None = None  # the check that turned it down


async def attempt(failure_id: str, number: int, strategy: ToolFix, checks: Checks, policy: Policy) -> Attempt:
    workspace, started = checks.workspace, time.monotonic()
    event = partial(FixAttempted, failure_id, number, strategy.name, validated=False)

    def seconds() -> float:
        return round(time.monotonic() - started, 3)

    with telemetry.span("fix change", strategy=strategy.name):
        await workspace.reset()
        summary = await strategy.change(checks)
        tree = await workspace.capture(strategy.files)
        changes = await workspace.changes(tree)
    if not changes:
        return Attempt(event(summary=strategy.excuse(), seconds=seconds()), tree)

    files = tuple(change.path for change in changes)
    patch = await checks.blobs.put(redact(await workspace.patch(tree)))
    event = partial(event, summary=summary, patch=patch, files=files[:MAX_LISTED])
    with telemetry.span("fix guard"):
        refusals = tuple(guard.refusals(changes, policy))
    if refusals:
        return Attempt(event(refusals=refusals[:20], seconds=seconds()), tree)

    with telemetry.span("fix validate"):
        results, failed = await checks.validate(tree, files)
    return Attempt(event(validated=not failed, checks=results, seconds=seconds()), tree, failed)
