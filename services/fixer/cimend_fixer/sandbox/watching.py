"""Raising an alarm while no sandbox can start, and taking one into use as soon as it can."""

import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import structlog

from cimend.bus import alarms
from cimend.config.settings import Sandboxing
from cimend.core.tasks import cancel
from cimend.observability import prometheus
from cimend.server.service import Context
from cimend_fixer.sandbox import Sandbox, find_sandbox, try_sandbox
from cimend_fixer.sandbox.unsandboxed import NoSandbox

RETRY_SECONDS = 5

logger = structlog.get_logger()


@dataclass
class Watched:
    sandbox: Sandbox


@asynccontextmanager
async def watching(context: Context) -> AsyncIterator[Watched]:
    watched = Watched(await find_sandbox(context.settings, context.bubblewrap))
    if context.settings.sandbox is not Sandboxing.NONE:
        prometheus.SANDBOX_UP.labels("fixer").set(not isinstance(watched.sandbox, NoSandbox))
    task = asyncio.create_task(_alarm_until_mended(context, watched))
    try:
        yield watched
    finally:
        await cancel(task)


async def _alarm_until_mended(context: Context, watched: Watched) -> None:
    settings, bus = context.settings, context.bus
    while isinstance(broken := watched.sandbox, NoSandbox) and settings.sandbox is not Sandboxing.NONE:
        async with bus.alarms.raised(alarms.SANDBOX, broken.why):
            while isinstance(watched.sandbox, NoSandbox) and watched.sandbox.why == broken.why:
                await asyncio.sleep(RETRY_SECONDS)
                installed = shutil.which("bwrap")
                with suppress(OSError):  # it is being installed or removed
                    program = context.bubblewrap or (Path(installed) if installed else None)
                    watched.sandbox = await try_sandbox(settings, program)
        if not isinstance(watched.sandbox, NoSandbox):
            logger.info("the sandbox starts now")
            prometheus.SANDBOX_UP.labels("fixer").set(1)
    if not context.transient:  # also at the start, since a restart with other settings may have mended it
        await bus.alarms.clear(alarms.SANDBOX)
