from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from cimend.bus.worker import Worker, WorkerRunner
from cimend.forge.github import GitHub
from cimend.server.outcomes import with_outcome_spans
from cimend.server.service import Context, Service
from cimend_analyzer.analyse import Analyzer
from cimend_analyzer.due import delayed, due, give_up
from cimend_analyzer.evolve import FOLD

SLOTS = 8


@asynccontextmanager
async def start(context: Context) -> AsyncIterator[Service]:
    settings, bus = context.settings, context.bus
    analyzer = Analyzer(settings, bus.blobs, bus.budget, GitHub(settings))
    worker = Worker(
        FOLD,
        partial(due, settings),
        give_up,
        analyzer.analyse,
        SLOTS,
        grace_seconds=context.grace_seconds,
        delayed=delayed,
    )
    async with WorkerRunner(bus, with_outcome_spans(worker)).running():
        yield Service(FOLD.service, partial(context.bus.unfinished, FOLD.service))
