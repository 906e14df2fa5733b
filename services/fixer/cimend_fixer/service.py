from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cimend.bus.slow import SlowRunner, Worker
from cimend.github import GitHub
from cimend.service import Context, Service
from cimend_fixer.due import due, give_up
from cimend_fixer.mend import Mender
from cimend_fixer.sandbox import find_sandbox
from cimend_fixer.state import FOLD


@asynccontextmanager
async def start(context: Context) -> AsyncIterator[Service]:
    settings = context.settings
    mender = Mender(
        settings,
        context.bus.blobs,
        context.bus.budget,
        GitHub(settings),
        await find_sandbox(settings, context.bubblewrap),
    )
    worker = Worker(FOLD, due, give_up, mender.perform, settings.fix_slots, grace_seconds=context.grace_seconds)
    async with SlowRunner(context.bus, worker).running():
        yield Service()
