from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cimend.service import Context, Service
from cimend_ingest import api


@asynccontextmanager
async def start(context: Context) -> AsyncIterator[Service]:
    await context.bus.blobs.shelf.keep_for(context.settings.blob_days)
    yield Service(routes=[api.router(context)])
