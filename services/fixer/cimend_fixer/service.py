import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from cimend.bus.worker import HeldLease, Worker, WorkerRunner
from cimend.core.scratch import sweep_abandoned
from cimend.events.catalogue import AnyEvent
from cimend.forge.github import GitHub
from cimend.server.outcomes import with_outcome_spans
from cimend.server.service import Context, Service
from cimend_fixer.due import Work, delayed, due, give_up
from cimend_fixer.evolve import FOLD
from cimend_fixer.hosted import HostedFixer
from cimend_fixer.perform import Fixer
from cimend_fixer.sandbox.watching import watching
from cimend_fixer.state import State


@asynccontextmanager
async def start(context: Context) -> AsyncIterator[Service]:
    settings = context.settings
    await asyncio.to_thread(sweep_abandoned, Path(tempfile.gettempdir()))
    github, blobs = GitHub(settings), context.bus.blobs
    async with watching(context) as watched:

        async def perform(work: Work, lease: HeldLease[State]) -> AnyEvent:
            hosted = HostedFixer(settings, blobs, context.bus.budget, github, watched.sandbox)
            return await Fixer(settings, blobs, github, hosted).perform(work, lease)

        worker = Worker(
            FOLD,
            partial(due, settings),
            give_up,
            perform,
            settings.fix_slots,
            grace_seconds=context.grace_seconds,
            delayed=delayed,
        )
        async with WorkerRunner(context.bus, with_outcome_spans(worker)).running():
            yield Service(FOLD.service, partial(context.bus.unfinished, FOLD.service))
