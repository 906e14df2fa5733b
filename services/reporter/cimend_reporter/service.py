from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from cimend.bus.slow import SlowRunner, Worker
from cimend.github import GitHub
from cimend.service import Context, Service
from cimend_reporter.due import due, give_up
from cimend_reporter.github import Writer
from cimend_reporter.pacing import Pacer
from cimend_reporter.state import FOLD

SLOTS = 4


@asynccontextmanager
async def start(context: Context) -> AsyncIterator[Service]:
    settings = context.settings
    writer = Writer(settings, GitHub(settings), context.bus.blobs, Pacer(settings.write_seconds))
    worker = Worker(FOLD, partial(due, settings), give_up, writer.show, SLOTS, grace_seconds=context.grace_seconds)
    async with SlowRunner(context.bus, worker).running():
        yield Service(FOLD.service, partial(context.bus.unfinished, FOLD.service))
