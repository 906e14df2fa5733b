from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from cimend.bus.queue import Queue
from cimend.bus.streams import ensure_bucket
from cimend.forge.github import GitHub
from cimend.http.circleci import CircleCIClient
from cimend.http.client import HttpClient
from cimend.server.service import Context, Service
from cimend_ingest.failed_branches import FailedBranches
from cimend_ingest.fetch.forge import Forge
from cimend_ingest.pipeline import Pipeline
from cimend_ingest.providers import Provider
from cimend_ingest.providers.actions import Actions
from cimend_ingest.providers.circleci import CircleCI
from cimend_ingest.providers.jenkins import Jenkins
from cimend_ingest.publish import Publisher
from cimend_ingest.receive import operator, reports, webhooks
from cimend_ingest.receive.polling import polling
from cimend_ingest.rereading import Rereading

BUCKET = "polls"  # how far each poll has come, and which branches of each checkout have failed


@asynccontextmanager
async def start(context: Context) -> AsyncIterator[Service]:
    settings, bus = context.settings, context.bus
    await bus.blobs.bucket.keep_for(settings.blob_days)
    queue = await Queue.open(bus, "ingest", settings.nats_replicas)
    progress = await ensure_bucket(bus.jetstream, BUCKET, settings.nats_replicas)
    forge, http = Forge(GitHub(settings)), HttpClient(settings.request_seconds)
    providers: list[Provider[Any]] = [
        Actions(settings, http, forge),
        CircleCI(settings, CircleCIClient(settings), forge),
        Jenkins(settings, http, forge),
    ]
    publisher = Publisher(bus)
    pipeline = Pipeline(settings, forge, providers, publisher, FailedBranches(progress), Rereading(publisher))
    async with AsyncExitStack() as stack:
        if settings.repositories and not context.transient:
            await stack.enter_async_context(queue.consuming(pipeline.notice))
            if settings.poll_seconds:
                await stack.enter_async_context(polling(settings, providers, queue, progress))
        routes = [
            reports.router(context, pipeline),
            operator.router(context, queue),
            webhooks.router(settings, providers, queue),
        ]
        yield Service("ingest", queue.depth, routes)
