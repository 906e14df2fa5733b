from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from cimend.server.service import Context, Service
from cimend_ledger import api, database, projector
from cimend_ledger.pages import errors, routes
from cimend_ledger.pages.rendering import Pages
from cimend_ledger.rebuild import rebuild_if_stale


@asynccontextmanager
async def start(context: Context) -> AsyncIterator[Service]:
    bus = context.bus
    async with database.connect(context.settings.database_url) as pool:
        if context.transient:  # its one caller is about to ask
            await rebuild_if_stale(bus, pool)
            await projector.catch_up(bus, pool)
        async with projector.following(bus, pool, partial(rebuild_if_stale, bus, pool)):
            pages = Pages(context)
            handlers = [api.router(context, pool), routes.router(pages, pool)]
            lag, is_ready = partial(projector.lag, bus, pool), partial(database.is_answering, pool)
            yield Service("ledger", lag, handlers, is_ready, partial(errors.page, pages))
