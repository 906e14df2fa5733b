from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from cimend.bus.quick import QuickRunner
from cimend.service import Context, Service
from cimend_detector.decide import decide, give_up
from cimend_detector.state import FOLD


@asynccontextmanager
async def start(context: Context) -> AsyncIterator[Service]:
    async with QuickRunner(context.bus, FOLD, partial(decide, context.settings), give_up).running():
        yield Service(FOLD.service, partial(context.bus.unfinished, FOLD.service))
