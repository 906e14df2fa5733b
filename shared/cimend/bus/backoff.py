"""Retrying failed work with exponential backoff."""

import errno
import random
import time
from dataclasses import dataclass

import structlog

from cimend.bus.leases import LeaseLost
from cimend.bus.streams import OUTAGES
from cimend.core.errors import TransientError, Unavailable, describe
from cimend.events.entry import UnknownVersion
from cimend.logs.redact import redact_text
from cimend.observability import prometheus

TRIES = 5
LONGEST_BACKOFF = 256
RETRYING = "retrying after backoff"

logger = structlog.get_logger()


@dataclass
class Backoff:
    first_wait: float = 1.0
    faults: int = 0
    waits: int = 0
    until: float = 0
    is_recorded: bool = False  # the latest event of the work says that it is waiting

    def is_worth_retrying(self, error: Exception) -> bool:
        if isinstance(error, (Unavailable, LeaseLost, UnknownVersion, *OUTAGES)):
            return True
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            return True  # once somebody has made room
        self.faults += 1
        return isinstance(error, TransientError) and self.faults < TRIES

    def next_delay(self, error: Exception) -> float:
        """Returns the seconds to wait: longer each time, and at least the `retry_after` of the remote service."""
        backoff = self.first_wait * min(2**self.waits, LONGEST_BACKOFF) * random.uniform(1, 1.25)
        seconds = float(max((error.retry_after if isinstance(error, Unavailable) else None) or 0, backoff))
        self.waits = min(self.waits + 1, 10)
        self.until = time.monotonic() + seconds
        kind = "nats" if isinstance(error, OUTAGES) else "unavailable" if isinstance(error, Unavailable) else "fault"
        prometheus.RETRIES.labels(kind).inc()
        logger.warning(RETRYING, seconds=round(seconds, 1), error=redact_text(describe(error)))
        return seconds
