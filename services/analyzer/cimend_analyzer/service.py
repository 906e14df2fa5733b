from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from cimend.bus.slow import SlowRunner, Worker
from cimend.service import Context, Service
from cimend_analyzer.due import due, give_up
from cimend_analyzer.state import FOLD


@asynccontextmanager
async def start(context: Context) -> AsyncIterator[Service]:
    async with SlowRunner(context.bus, Worker(FOLD, partial(due, context.settings), give_up)).running():
        yield Service()
