"""Taking a stored failure up again, with nothing from its provider."""

import asyncio
import uuid

from msgspec.structs import replace

from cimend import story, telemetry
from cimend.bus.connection import Bus
from cimend.bus.log import new_entry
from cimend.commands import Accepted, Replay, Stage
from cimend.errors import Problem
from cimend.events.catalogue import FailureDetected, ReplayRequested
from cimend.events.entry import Entry
from cimend.logs import reader, text
from cimend.story import Story
from cimend.values import derive_id
from cimend_ingest import checkouts, wishes

EXPIRED = "its stored log has expired, so only the evidence that was kept is used"


async def recall(bus: Bus, handle: str) -> tuple[Story, list[Entry]]:
    stored = [await bus.log.at(int(sequence)) for sequence in handle.split("-")]
    entries = [entry for each in stored if each and (entry := each.entry())]
    told = story.of(entries)
    if not told or len(entries) < len(stored) or len(set(map(story.failure_id_of, entries))) > 1:
        raise Problem("handle: it names no failure of this server's")
    return told, entries


async def request(bus: Bus, command: Replay) -> Accepted:
    told, entries = await recall(bus, command.handle)
    failure, key, from_fix = told.failure, entries[0].repository, command.stage is Stage.FIX
    if not told.filing:
        raise Problem("it was never filed; see `cimend dead-letters`")
    if from_fix and not told.analysis:
        raise Problem("it has no diagnosis; replay it from analysis")

    with telemetry.span("ingest replay", entries[0].traceparent):
        telemetry.about(failure)
        if failure.repository.path:
            await _refresh_settings(bus, key, failure.repository.path)
        reread = failure if from_fix else await _read_again(bus, key, failure)
        diagnosis = told.analysis.diagnosis if from_fix and told.analysis else None
        event = ReplayRequested(failure.failure_id, reread or failure, told.filing, command.by, diagnosis)
        id = derive_id(failure.failure_id, "replay", command.id or uuid.uuid4())
        await bus.log.publish(new_entry(key, event, id, entries[-1 if from_fix else 0].id))
    return Accepted(failure.failure_id, () if reread else (EXPIRED,))


async def _refresh_settings(bus: Bus, key: str, path: str) -> None:
    checkout = await checkouts.inspect(path)
    if checkout.key != key:
        raise Problem(f"{path} is another checkout now")
    await wishes.publish_settings(bus, key, checkout.settings)


async def _read_again(bus: Bus, key: str, failure: FailureDetected) -> FailureDetected | None:
    """By today's rules, which may know more. The job keeps its fingerprint, and so its issue."""
    if (log := await bus.blobs.get(failure.log)) is None:
        return None
    was, rules = failure.reading, (await wishes.current(bus, key)).settings.rules
    known = reader.Known(
        failure.check.command if failure.check else "", was.headline.number if was.headline else None, None, rules
    )
    return replace(failure, reading=await asyncio.to_thread(lambda: reader.read(text.clean(log), known)))
