from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from cimend.service import Context, Service
from cimend_ledger import api, database
from cimend_ledger.follow import following


@asynccontextmanager
async def start(context: Context) -> AsyncIterator[Service]:
    async with database.connect(context.settings.database_url) as pool, following(context.bus, pool):
        yield Service(routes=[api.router(context, pool)], ready=partial(database.is_answering, pool))
