"""How fast the ledger rebuilds with 100,000 failures stored."""

import time
from collections.abc import Iterator
from functools import partial

from benchmarks import past, rig
from benchmarks.results import Result, at_least
from cimend.bus.connection import Bus
from cimend.bus.event_store import STREAM
from cimend_ledger import database
from tests.support.machine import Machine, Server


async def _read_rate(bus: Bus) -> float:
    started, count = time.perf_counter(), 0
    async for page in bus.events.read(">"):
        if (count := count + len(page)) >= past.FAILURES:
            break
    return count / (time.perf_counter() - started)


async def _kb_a_failure(database_url: str, bus: Bus) -> tuple[float, float]:
    in_nats = (await bus.jetstream.stream_info(STREAM)).state.bytes
    async with database.connect(database_url) as pool:
        in_postgres = await pool.fetchval("SELECT pg_database_size(current_database())")
    return in_nats / past.FAILURES / 1000, in_postgres / past.FAILURES / 1000


def skip_the_log(nats_url: str, database_url: str) -> None:
    """So that the ledger does not project it once before the rebuild does."""

    async def skip(bus: Bus) -> None:
        async with database.connect(database_url) as pool:
            await pool.execute("UPDATE checkpoint SET sequence = $1", await bus.events.end())

    rig.on_bus(nats_url, skip)


def measure(machine: Machine, nats_url: str, database_url: str, ledger: Server) -> Iterator[Result]:
    bare = rig.on_bus(nats_url, _read_rate)
    rebuilt = machine.cimend("rebuild", "--format", "json", **ledger.variables).json
    rate = rebuilt["events"] / rebuilt["seconds"]
    in_nats, in_postgres = rig.on_bus(nats_url, partial(_kb_a_failure, database_url))
    beside = f"{rebuilt['events']:,} events; only reading them, {bare:,.0f}; "
    beside += f"a failure takes {in_nats:.1f} kB in NATS and {in_postgres:.1f} in Postgres"
    yield at_least("rebuild, events a second", rate, 3000, beside)
