"""Giving a repository's stored failures today's fingerprints, once for each version of the log reader.

It is one event, which goes into the log before any failure of that version. So no service sees half of the work, a
restart simply begins again, and the log itself says whether it has been done.
"""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import msgspec
import structlog
from msgspec.structs import replace

from cimend.bus import stored_logs
from cimend.bus.event_store import Stored, of_repository
from cimend.bus.streams import OUTAGES
from cimend.core.errors import describe
from cimend.core.values import derive_id
from cimend.events.catalogue import FailureDetected, FailuresReread
from cimend.events.entry import Entry, UnknownVersion
from cimend.events.findings import Reading
from cimend.events.fingerprints import Reread, step_of
from cimend.events.repository_settings import Rule
from cimend.logs import fingerprint
from cimend_ingest.publish import Publisher
from cimend_ingest.read.remembered import KINDS, Candidate, Remembered
from cimend_ingest.records import Fact

MAX_FAILURES = 4000  # which fit one event
# A build is waiting. The logs that are in use are read however long it takes, since there is no second chance.
SECONDS = 10

logger = structlog.get_logger()


@dataclass(frozen=True)
class Rereading:
    publisher: Publisher
    _done: set[str] = field(default_factory=set)
    _locks: defaultdict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    async def ensure(self, repository: str) -> None:
        """Replicas may each do the work. The event's id is the same, so only the first is stored."""
        async with self._locks[repository]:
            if repository not in self._done and await self._is_due(repository):
                event = FailuresReread(fingerprint.VERSION, await self._reread_all(repository))
                await self.publisher.fact(repository, Fact(derive_id(repository, "reread", event.version), event))
            self._done.add(repository)

    async def _is_due(self, repository: str) -> bool:
        events = self.publisher.bus.events
        last = _entry(await events.last(f"{FailuresReread.type_name()}.{repository}"))
        if last and isinstance(last.event, FailuresReread) and last.event.version >= fingerprint.VERSION:
            return False
        failure = _failure(await events.last(f"{FailureDetected.type_name()}.{repository}"))
        return failure is not None and stored_logs.is_outdated(failure.reading)

    async def _reread_all(self, repository: str) -> tuple[Reread, ...]:
        rules = (await self.publisher.last_settings(repository))[1].settings.rules
        candidates, started = await self._candidates(repository), time.monotonic()
        rereads = []
        for candidate in candidates[:MAX_FAILURES]:
            has_time = candidate.is_in_use or time.monotonic() - started < SECONDS
            if reread := await self._reread(candidate, rules, has_time):
                rereads.append(reread)
        read = sum(bool(each.fingerprint) for each in rereads)
        logger.info("stored logs read again", repository=repository, read=read, unread=len(candidates) - read)
        return tuple(rereads)

    async def _candidates(self, repository: str) -> list[Candidate]:
        events, types = self.publisher.bus.events, {kind.type_name() for kind in KINDS}
        remembered, last = Remembered(datetime.now(UTC)), await events.last(of_repository(repository))
        async for page in events.read(of_repository(repository), through=last.sequence if last else 0):
            for stored in page:
                if stored.type in types and (entry := _entry(stored)):
                    remembered.add(stored.sequence, entry)
        return remembered.candidates()

    async def _reread(self, candidate: Candidate, rules: tuple[Rule, ...], has_time: bool) -> Reread | None:
        reread = None
        for sequence in candidate.sequences[: None if has_time else 1]:
            if failure := _failure(await self.publisher.bus.events.at(sequence)):
                reread = Reread(candidate.failure_id, step_of(failure.job), candidate.issue)
                if has_time and (new := await self._reading(failure, rules)):
                    return replace(reread, fingerprint=new.fingerprint, log_lines=new.log_lines, errors=new.errors)
        return reread

    async def _reading(self, failure: FailureDetected, rules: tuple[Rule, ...]) -> Reading | None:
        try:
            return await stored_logs.read_again(self.publisher.bus.blobs, failure, rules)
        except OUTAGES:
            raise
        except Exception as error:  # one damaged log must not hold up all of the repository's builds for good
            logger.warning("a stored log cannot be read again", failure_id=failure.failure_id, error=describe(error))
            return None


def _entry(stored: Stored | None) -> Entry | None:
    with suppress(msgspec.DecodeError, UnknownVersion):  # the services that fold the log report these
        return stored.entry() if stored else None
    return None


def _failure(stored: Stored | None) -> FailureDetected | None:
    entry = _entry(stored)
    return entry.event if entry and isinstance(entry.event, FailureDetected) else None
