from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from cimend.bus.slow import SlowRunner, Worker
from cimend.github import GitHub
from cimend.service import Context, Service
from cimend_analyzer.analyse import Analyst
from cimend_analyzer.due import due, give_up
from cimend_analyzer.state import FOLD

SLOTS = 8


@asynccontextmanager
async def start(context: Context) -> AsyncIterator[Service]:
    settings, bus = context.settings, context.bus
    analyst = Analyst(settings, bus.blobs, bus.budget, GitHub(settings))
    worker = Worker(FOLD, partial(due, settings), give_up, analyst.analyse, SLOTS, grace_seconds=context.grace_seconds)
    async with SlowRunner(bus, worker).running():
        yield Service(FOLD.service, partial(context.bus.unfinished, FOLD.service))
