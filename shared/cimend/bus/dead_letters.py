"""What a service could not handle, kept with the reason so that the rest can go on."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

import msgspec
import structlog
from nats.js import JetStreamContext
from nats.js.api import StreamConfig
from nats.js.errors import NotFoundError

from cimend.bus.streams import ensure_stream
from cimend.errors import describe
from cimend.logs.redact import redact_text
from cimend.values import Value, derive_id

STREAM = "dead_letters"

logger = structlog.get_logger()


class DeadLetter(Value):
    id: str
    service: str
    repository: str
    event: str  # its id, or its sequence if it cannot be read
    reason: str
    time: datetime
    delivery: str | None = None  # what it was, if it never became an event


@dataclass(frozen=True)
class DeadLetters:
    jetstream: JetStreamContext

    @classmethod
    async def open(cls, jetstream: JetStreamContext, replicas: int) -> Self:
        # One message a subject: replicas that trip over the same event leave one letter.
        config = StreamConfig(name=STREAM, subjects=["dead.*.*"], max_msgs_per_subject=1, num_replicas=replicas)
        await ensure_stream(jetstream, config)
        return cls(jetstream)

    async def add(
        self, service: str, repository: str, event: str, error: BaseException, delivery: bytes | None = None
    ) -> DeadLetter:
        reason = redact_text(describe(error))[:2000]
        letter = DeadLetter(
            derive_id(service, event),
            service,
            repository,
            event,
            reason,
            datetime.now(UTC),
            delivery.decode() if delivery else None,
        )
        logger.error("dead letter", letter=letter.id, cause=event, reason=reason, exc_info=error)
        await self.jetstream.publish(f"dead.{service}.{letter.id}", msgspec.json.encode(letter))
        return letter

    async def all(self) -> list[DeadLetter]:
        letters: list[DeadLetter] = []
        sequence = 0
        while True:
            try:
                message = await self.jetstream.get_msg(STREAM, sequence + 1, "dead.*.*", next=True)
            except NotFoundError:
                return letters
            letters.append(msgspec.json.decode(message.data or b"", type=DeadLetter))
            sequence = message.seq or 0
