"""Alarms that a service raises about its own health, which the ledger shows on its overview page."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Self

from nats.js import JetStreamContext
from nats.js.errors import KeyNotFoundError
from nats.js.kv import KeyValue

from cimend.bus.streams import OUTAGES, ensure_bucket
from cimend.core.tasks import cancel

BUCKET = "alarms"
TTL_SECONDS = 30  # so that an alarm expires when the replica that raised it stops
SANDBOX, POLLING = "sandbox", "polling"


@dataclass(frozen=True)
class Alarms:
    bucket: KeyValue

    @classmethod
    async def open(cls, jetstream: JetStreamContext, replicas: int) -> Self:
        return cls(await ensure_bucket(jetstream, BUCKET, replicas, TTL_SECONDS))

    @asynccontextmanager
    async def raised(self, name: str, why: str) -> AsyncIterator[None]:
        async def repeat() -> None:
            while True:
                with suppress(*OUTAGES):
                    await self.bucket.put(name, why.encode())
                await asyncio.sleep(TTL_SECONDS / 3)

        repeating = asyncio.create_task(repeat())
        try:
            yield
        finally:
            await cancel(repeating)

    async def clear(self, name: str) -> None:
        """Another replica that has the same trouble raises it again within seconds."""
        with suppress(*OUTAGES):  # then it expires
            await self.bucket.delete(name)

    async def reason(self, name: str) -> str | None:
        with suppress(KeyNotFoundError):
            return ((await self.bucket.get(name)).value or b"").decode()
        return None
