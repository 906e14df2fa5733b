"""Storing what a report says: the repository's settings, the log, then the fact itself."""

import asyncio
from datetime import UTC, datetime
from pathlib import PurePosixPath

from cimend.bus.connection import Bus
from cimend.bus.log import new_entry
from cimend.events.catalogue import SettingsRead
from cimend.logs import reader, text
from cimend.policy import RepositorySettings
from cimend.reports import Receipt, Report
from cimend.values import derive_id
from cimend_ingest import checkouts, facts


async def accept(bus: Bus, report: Report) -> Receipt:
    checkout = await checkouts.inspect(report.path)
    await publish_settings(bus, checkout.key, checkout.settings)
    warnings = (checkout.settings.problem,) if checkout.settings.problem else ()

    id = derive_id(checkout.key, report.run_id)
    run = facts.run_of(report, datetime.now(UTC))
    if report.passed:
        passed = facts.passed(report, checkout.repository, run)
        sequence = await bus.log.publish(new_entry(checkout.key, passed, id))
        return Receipt(f"{checkout.key}-{sequence}", warnings=warnings)

    directory = str(PurePosixPath(report.path, report.directory))
    log = await asyncio.to_thread(text.clean, report.log.encode(), directory)
    known = reader.Known(report.command, rules=checkout.settings.settings.rules)
    reading = await asyncio.to_thread(reader.read, log, known)
    failure = facts.failed(report, id, checkout.repository, run, reading, await bus.blobs.put(log.data))
    sequence = await bus.log.publish(new_entry(checkout.key, failure, id))
    return Receipt(f"{checkout.key}-{sequence}", id, warnings)


async def publish_settings(bus: Bus, repository: str, settings: SettingsRead) -> None:
    """Publish them only if they differ from the last that the log has."""
    last = await bus.log.last(f"{SettingsRead.type_name()}.{repository}")
    entry = last.entry() if last else None
    if settings != (entry.event if entry else SettingsRead(RepositorySettings())):
        id = derive_id(repository, last.sequence if last else 0, settings)
        await bus.log.publish(new_entry(repository, settings, id))
