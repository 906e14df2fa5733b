import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from functools import partial
from pathlib import Path

from cimend.bus import alarms
from cimend.bus.worker import Worker, WorkerRunner
from cimend.config.settings import Sandboxing
from cimend.core.scratch import sweep_abandoned
from cimend.forge.github import GitHub
from cimend.observability import prometheus
from cimend.server.outcomes import with_outcome_spans
from cimend.server.service import Context, Service
from cimend_fixer.due import delayed, due, give_up
from cimend_fixer.evolve import FOLD
from cimend_fixer.hosted import HostedFixer
from cimend_fixer.perform import Fixer
from cimend_fixer.sandbox import Sandbox, find_sandbox
from cimend_fixer.sandbox.unsandboxed import NoSandbox


@asynccontextmanager
async def start(context: Context) -> AsyncIterator[Service]:
    settings = context.settings
    await asyncio.to_thread(sweep_abandoned, Path(tempfile.gettempdir()))
    github, sandbox = GitHub(settings), await find_sandbox(settings, context.bubblewrap)
    hosted = HostedFixer(settings, context.bus.blobs, context.bus.budget, github, sandbox)
    fixer = Fixer(settings, context.bus.blobs, github, hosted)
    worker = Worker(
        FOLD,
        partial(due, settings),
        give_up,
        fixer.perform,
        settings.fix_slots,
        grace_seconds=context.grace_seconds,
        delayed=delayed,
    )
    async with WorkerRunner(context.bus, with_outcome_spans(worker)).running(), _sandbox_alarm(sandbox, context):
        yield Service(FOLD.service, partial(context.bus.unfinished, FOLD.service))


def _sandbox_alarm(sandbox: Sandbox, context: Context) -> AbstractAsyncContextManager[None]:
    if context.settings.sandbox is Sandboxing.NONE:
        return nullcontext()
    prometheus.SANDBOX_UP.labels(FOLD.service).set(not isinstance(sandbox, NoSandbox))
    return context.bus.alarms.raised(alarms.SANDBOX, sandbox.why) if isinstance(sandbox, NoSandbox) else nullcontext()
