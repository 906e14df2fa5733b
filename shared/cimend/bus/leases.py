"""Leases: one replica at a time does a piece of slow work."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from nats.js import JetStreamContext
from nats.js.errors import APIError, BucketNotFoundError, KeyWrongLastSequenceError
from nats.js.kv import KeyValue

from cimend.bus.streams import OUTAGES, set_expiry

BUCKET = "leases"


class LeaseLost(Exception):
    """The lease ran out, so another replica may be doing this work now."""


class Lease:
    def __init__(self, bucket: KeyValue, key: str, revision: int, seconds: float) -> None:
        self._bucket, self._key, self._revision, self._seconds = bucket, key, revision, seconds
        self._renewing = asyncio.Lock()

    async def renew(self) -> None:
        """Returns only if the lease has been held without a gap."""
        async with self._renewing:
            try:
                self._revision = await self._bucket.update(self._key, b"", self._revision)
            except KeyWrongLastSequenceError:
                raise LeaseLost(self._key) from None

    async def keep(self) -> None:
        """Renew until cancelled. Returns when the lease is lost."""
        with suppress(LeaseLost):
            while True:
                await asyncio.sleep(self._seconds / 3)
                with suppress(*OUTAGES):
                    # Shielded: a renewal that is stored but not noted would make the release fail.
                    await asyncio.shield(self.renew())

    async def release(self) -> None:
        # Left alone, it expires.
        with suppress(APIError, KeyWrongLastSequenceError, *OUTAGES):
            async with self._renewing:
                await self._bucket.delete(self._key, last=self._revision)


@dataclass(frozen=True)
class Leases:
    bucket: KeyValue
    seconds: float

    @classmethod
    async def open(cls, jetstream: JetStreamContext, seconds: float, replicas: int) -> Self:
        # The expiry is the bucket's: a key's own would be dropped by its first renewal.
        try:
            bucket = await jetstream.key_value(BUCKET)
            await set_expiry(jetstream, f"KV_{BUCKET}", seconds)
        except BucketNotFoundError:
            bucket = await jetstream.create_key_value(bucket=BUCKET, ttl=seconds, replicas=replicas)
        return cls(bucket, seconds)

    async def take(self, key: str) -> Lease | None:
        try:
            return Lease(self.bucket, key, await self.bucket.create(key, b""), self.seconds)
        except KeyWrongLastSequenceError:
            return None
