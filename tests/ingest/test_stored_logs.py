"""Reading stored logs again after an upgrade, on a real NATS."""

import asyncio

from msgspec.structs import replace

from cimend.bus.event_store import MAX_EVENT_BYTES, encode
from cimend.core.values import derive_id
from cimend.events import catalogue as ev
from cimend.events.enums import Closure
from cimend.events.fingerprints import Reread
from cimend.logs import fingerprint, reader, text
from cimend_ingest import rereading
from cimend_ingest.publish import Publisher
from cimend_ingest.rereading import Rereading
from tests.support.builders import at, entry, failure, run
from tests.support.bus import events, publish
from tests.support.history import History

LOG = b"FAILED test_shop.py::test_total - assert 9 == 10"
TODAYS = reader.read(text.clean(LOG)).fingerprint


def stored(log, version=fingerprint.VERSION - 1):
    return replace(failure(run(1), error=f"{version}:old"), log=log)


async def rereads(bus):
    return [{each.failure_id: each.fingerprint for each in e.failures} for e in await events(bus, "failure.reread.*")]


async def test_replicas_store_one_event_and_a_log_that_is_gone_or_damaged_holds_nothing_up(bus):
    await bus.blobs.bucket.put("damaged", b"not compressed")
    kept, expired, damaged = stored(await bus.blobs.put(LOG)), stored("expired"), stored("damaged")
    await publish(bus, kept, expired, damaged)
    await asyncio.gather(*(Rereading(Publisher(bus)).ensure("shop") for _ in range(3)))
    assert await rereads(bus) == [{kept.failure_id: TODAYS, expired.failure_id: "", damaged.failure_id: ""}]


async def test_nothing_is_stored_for_a_repository_with_no_old_failures(bus):
    await publish(bus, stored("log", fingerprint.VERSION))
    for repository in ("shop", "empty"):
        await Rereading(Publisher(bus)).ensure(repository)
    assert await rereads(bus) == []


async def test_past_its_time_it_still_reads_what_is_in_use_and_only_lists_the_newest_of_the_rest(bus, monkeypatch):
    monkeypatch.setattr(rereading, "SECONDS", 0)
    monkeypatch.setattr(rereading, "MAX_FAILURES", 2)
    log = await bus.blobs.put(LOG)
    await publish(bus, in_use := stored(log))
    for issue in (1, 2):
        closed = stored(log)
        filed = replace(History().when(closed).filing, issue=issue)
        await publish(bus, closed, filed, ev.IssueClosed(issue, Closure.PASSED, at(0), "it passed"))
    await Rereading(Publisher(bus)).ensure("shop")
    assert await rereads(bus) == [{in_use.failure_id: TODAYS, closed.failure_id: ""}]


def test_the_most_that_are_listed_fit_one_event():
    id, many = derive_id("any"), 10**8
    largest = ev.FailuresReread(
        99, (Reread(id, id, many, f"99:{id}", f"L{many}-L{many}", many),) * rereading.MAX_FAILURES
    )
    assert len(encode(entry(largest))) < MAX_EVENT_BYTES
