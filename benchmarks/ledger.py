"""How fast the ledger rebuilds, and how fast it answers with 100,000 failures stored."""

import asyncio
import random
import time
from collections.abc import Iterator
from pathlib import Path

import httpx

from benchmarks import past
from benchmarks.results import Result, at_least, at_most, p95
from cimend.bus.connection import connect
from cimend.settings import Settings
from tests.support import servers
from tests.support.machine import Machine
from tests.support.waiting import until

FAILURES, REQUESTS = 100_000, 30
PATHS = """
    / /?period=24h /?period=1y /?repository=teashop/shop
    /failures /failures?status=waiting /failures?status=under-way /failures?q=nothing+has+this
    /failures?q=%23{pull}+lint
    /failures?category=deploy /failures?branch=feature/{pull}-work /failures?repository=teashop/shop&issue={pull}
    /failures/{id} /failures/{id}/log
    /api/failures /api/failures?limit=500 /api/failures?reason=budget /api/failures?until=20d /api/failures/{id}
    /api/metrics /api/metrics?by=repository /api/metrics?by=category /api/metrics?by=day
    /api/metrics?category=lint&since=7d
    /api/events?limit=1000&after={pull} /api/settings /api/openapi.json /metrics
""".split()  # noqa: SIM905


async def _read_rate(url: str) -> float:
    async with connect(url, Settings()) as bus:
        started = time.perf_counter()
        count = sum([len(page) async for page in bus.log.read(">")])
        return count / (time.perf_counter() - started)


def measure(folder: Path, machine: Machine) -> Iterator[Result]:
    with (
        servers.nats_server(past.store(folder, FAILURES, machine.folder / "nats")) as nats_url,
        servers.postgres_server(machine.folder / "postgres") as database_url,
    ):
        bare = asyncio.run(_read_rate(nats_url))
        variables = {"CIMEND_NATS_URL": nats_url, "CIMEND_DATABASE_URL": database_url, "CIMEND_API_TOKEN": "a-token"}
        ledger = machine.serve({"ledger": variables})["ledger"]
        until(lambda: time.sleep(1) or ledger.gauges()["cimend_queue_depth", "ledger"] == 0, 1800)
        rebuilt = machine.cimend("rebuild", "--format", "json", **ledger.variables).json
        rate = rebuilt["events"] / rebuilt["seconds"]
        beside = f"{rebuilt['events']:,} events; {rate / bare:.2f} of only reading the log, at {bare:,.0f} a second"
        yield at_least("rebuild, events a second", rate, 3000, beside)

        times = {path: _p95_ms(ledger, path) for path in ("/readyz", *PATHS)}
        bare_ms, slowest = times.pop("/readyz"), sorted(times, key=times.get, reverse=True)
        beside = f"a request that only pings Postgres takes {bare_ms:.1f}; slowest of {len(times)}: "
        beside += ", ".join(f"{path} {times[path]:.0f}" for path in slowest[:8])
        yield at_most("slowest page or API call, ms at the 95th percentile", times[slowest[0]], 200, beside)
        yield at_most("memory of the ledger, MB", ledger.megabytes(), 200, "after those requests")
        machine.shut_down()


def _p95_ms(ledger, path: str) -> float:
    chance, samples = random.Random(1), []
    with httpx.Client(base_url=ledger.url, headers={"Authorization": f"Bearer {ledger.token}"}, verify=False) as http:
        for _ in range(REQUESTS):
            pull = chance.randint(1, FAILURES // 4)
            id = past.failure(past.run(pull, 0, None), leg="3.11").failure_id
            samples.append(http.get(path.format(pull=pull, id=id)).raise_for_status().elapsed.total_seconds() * 1000)
    return p95(samples)
