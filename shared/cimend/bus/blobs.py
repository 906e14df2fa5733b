"""Storage for data that is too large for an event: logs, patches and snapshots."""

import asyncio
import hashlib
import io
import zlib
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Self

import stamina
from nats.js import JetStreamContext
from nats.js.errors import BucketNotFoundError, NotFoundError
from nats.js.object_store import ObjectStore

from cimend.bus.streams import DAY

READ_SECONDS = 10


@dataclass(frozen=True)
class ObjectBucket:
    """An object store whose contents expire."""

    jetstream: JetStreamContext
    store: ObjectStore

    @classmethod
    async def open(cls, jetstream: JetStreamContext, name: str, days: int, replicas: int) -> Self:
        try:
            store = await jetstream.object_store(name)
        except BucketNotFoundError:
            store = await jetstream.create_object_store(name, ttl=days * DAY, replicas=replicas)
        return cls(jetstream, store)

    async def keep_for(self, days: int) -> None:
        config = (await self.store.status()).stream_info.config
        if config.max_age != days * DAY:
            await self.jetstream.update_stream(replace(config, max_age=days * DAY))

    async def put(self, name: str, data: bytes | io.BufferedIOBase) -> None:
        await self.store.put(name, data)

    # A writer that replaces the object removes the chunks that a reader is still waiting for.
    @stamina.retry(on=TimeoutError, attempts=3, timeout=None)
    async def get(self, name: str) -> bytes | None:
        contents = io.BytesIO()  # without it, the client's time grows with the square of the size
        try:
            await asyncio.wait_for(self.store.get(name, writeinto=contents), READ_SECONDS)
        except NotFoundError:
            return None
        return contents.getvalue()

    async def checksum(self, name: str) -> str | None:
        """Of what is stored now. It changes under the same name when a secret is masked."""
        try:
            return (await self.store.get_info(name)).digest
        except NotFoundError:
            return None

    async def age(self, name: str) -> timedelta | None:
        try:
            written = (await self.store.get_info(name)).mtime
        except NotFoundError:
            return None
        return datetime.now(UTC) - datetime.fromisoformat(str(written))


@dataclass(frozen=True)
class Blobs:
    """Compressed, content-addressed storage: each blob's name is its SHA-256 digest."""

    bucket: ObjectBucket

    async def put(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        age = await self.bucket.age(digest)
        # Writing an old blob again restarts its expiry, so that it lasts for the new event that refers to it.
        if age is None or age > timedelta(hours=12):
            await self.bucket.put(digest, await asyncio.to_thread(zlib.compress, data, 1))
        return digest

    async def get(self, digest: str) -> bytes | None:
        """Returns the blob's contents, or None if it has expired."""
        packed = await self.bucket.get(digest)
        return packed and await asyncio.to_thread(zlib.decompress, packed)
