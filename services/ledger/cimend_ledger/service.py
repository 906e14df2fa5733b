from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from cimend.service import Context, Service
from cimend_ledger import api, database, follow
from cimend_ledger.pages import routes


@asynccontextmanager
async def start(context: Context) -> AsyncIterator[Service]:
    async with database.connect(context.settings.database_url) as pool, follow.following(context.bus, pool):
        if context.transient:  # its one caller is about to ask
            await follow.catch_up(context.bus, pool)
        yield Service(
            "ledger",
            partial(follow.lag, context.bus, pool),
            [api.router(context, pool), routes.router(context, pool)],
            partial(database.is_answering, pool),
        )
