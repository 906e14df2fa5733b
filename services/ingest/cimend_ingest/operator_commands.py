"""Replaying and dismissing a stored failure. Neither asks its CI provider for anything."""

import uuid

from msgspec.structs import replace

from cimend.api.commands import Accepted, Dismiss, Replay, Stage
from cimend.bus import stored_logs
from cimend.bus.connection import Bus
from cimend.config.command_line import CommandLine
from cimend.core.errors import Problem
from cimend.core.values import derive_id
from cimend.events.catalogue import DismissRequested, FailureDetected, ReplayRequested
from cimend.events.ci import OnDisk
from cimend.events.entry import Entry
from cimend.observability import telemetry
from cimend.projections import failure_history
from cimend.projections.failure_history import FailureHistory
from cimend_ingest.fetch import checkouts
from cimend_ingest.publish import Publisher
from cimend_ingest.records import Fact

EXPIRED = "its stored log has expired, so only the evidence that was kept is used"


async def _recall(bus: Bus, handle: str) -> tuple[FailureHistory, list[Entry]]:
    stored = [await bus.events.at(int(sequence)) for sequence in handle.split("-")]
    entries = [entry for each in stored if each and (entry := each.entry())]
    history = failure_history.fold(entries)
    if not history or len(entries) < len(stored) or len(set(map(failure_history.failure_id_of, entries))) > 1:
        raise Problem("handle: it names no failure of this server's")
    return history, entries


async def dismiss(publisher: Publisher, command: Dismiss, command_line: CommandLine) -> Accepted:
    history, entries = await _recall(publisher.bus, command.handle)
    id = history.failure.failure_id
    if history.on_github:
        raise Problem("it is on GitHub, so say `/cimend ignore` there, or close its issue")
    if not history.issue:
        raise Problem(f"it was never filed; see `{command_line('dead-letters')}`")
    fact = Fact(derive_id(id, "dismiss", uuid.uuid4()), DismissRequested(id, history.issue, command.by))
    with telemetry.span("ingest dismiss", entries[0].traceparent):
        await publisher.fact(entries[0].repository, fact, entries[-1].id)
    return Accepted(id)


async def replay(publisher: Publisher, command: Replay, command_line: CommandLine) -> Accepted:
    history, entries = await _recall(publisher.bus, command.handle)
    failure, key, from_fix = history.failure, entries[0].repository, command.stage is Stage.FIX
    if not history.filing:
        raise Problem(f"it was never filed; see `{command_line('dead-letters')}`")
    if from_fix and not history.analysis:
        raise Problem("it has no diagnosis; replay it from analysis")

    with telemetry.span("ingest replay", entries[0].traceparent):
        telemetry.tag_failure(failure)
        if isinstance(location := failure.repository.location, OnDisk):
            await _refresh_settings(publisher, key, location.path)
        reread = failure if from_fix else await _read_again(publisher, key, failure)
        diagnosis = history.analysis.diagnosis if from_fix and history.analysis else None
        event = ReplayRequested(failure.failure_id, reread or failure, history.filing, command.by, diagnosis)
        id = derive_id(failure.failure_id, "replay", command.id or uuid.uuid4())
        await publisher.fact(key, Fact(id, event), entries[-1 if from_fix else 0].id)
    return Accepted(failure.failure_id, () if reread else (EXPIRED,))


async def _refresh_settings(publisher: Publisher, key: str, path: str) -> None:
    checkout = await checkouts.inspect(path)
    if checkout.source.key != key:
        raise Problem(f"{path} is another checkout now")
    await publisher.settings(checkout.source)


async def _read_again(publisher: Publisher, key: str, failure: FailureDetected) -> FailureDetected | None:
    """Reads the log by today's rules. The job keeps its fingerprint, and so its issue."""
    rules = (await publisher.last_settings(key))[1].settings.rules
    reading = await stored_logs.read_again(publisher.bus.blobs, failure, rules)
    return replace(failure, reading=reading) if reading else None
