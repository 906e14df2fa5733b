"""Creating streams, and telling when NATS is at fault."""

from dataclasses import replace

import nats.errors
import nats.js.errors
from nats.js import JetStreamContext
from nats.js.api import StreamConfig

DAY = 86_400

# A time-out says nothing about whether a write was stored.
OUTAGES = (
    nats.errors.TimeoutError,
    nats.errors.NoRespondersError,
    nats.errors.ConnectionClosedError,
    nats.errors.OutboundBufferLimitError,
    nats.js.errors.NoStreamResponseError,
    nats.js.errors.ServiceUnavailableError,
)


async def ensure_stream(jetstream: JetStreamContext, config: StreamConfig) -> None:
    try:
        await jetstream.stream_info(str(config.name))
    except nats.js.errors.NotFoundError:
        await jetstream.add_stream(config)
    else:
        await jetstream.update_stream(config)


async def set_expiry(jetstream: JetStreamContext, stream: str, seconds: float) -> None:
    """Let a changed setting reach a bucket that exists already."""
    config = (await jetstream.stream_info(stream)).config
    if config.max_age != seconds:
        await jetstream.update_stream(replace(config, max_age=seconds, duplicate_window=0))
