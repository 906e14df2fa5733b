from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from cimend.bus.queue import Queue
from cimend.service import Context, Service
from cimend_ingest import api, operating, webhooks
from cimend_ingest.deliveries import Deliveries
from cimend_ingest.polling import polling


@asynccontextmanager
async def start(context: Context) -> AsyncIterator[Service]:
    settings, bus = context.settings, context.bus
    await bus.blobs.shelf.keep_for(settings.blob_days)
    queue, deliveries = await Queue.open(bus, "ingest", settings.nats_replicas), Deliveries.using(settings, bus)
    async with AsyncExitStack() as stack:
        if settings.repositories and not context.transient:
            await stack.enter_async_context(queue.working(deliveries.handle))
            if settings.poll_seconds:
                await stack.enter_async_context(polling(deliveries, queue))
        routes = [
            api.router(context, deliveries.forge),
            operating.router(context, queue),
            webhooks.router(settings, queue),
        ]
        yield Service("ingest", queue.depth, routes)
