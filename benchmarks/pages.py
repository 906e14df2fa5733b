"""How fast search, the pages and the API answer with 100,000 failures stored.

The ledger reads the history while it is being made, so its tables are as in service, and not freshly rebuilt.
"""

import os
import random
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import httpx

from benchmarks import past, rig
from benchmarks.results import Result, at_most, p95
from cimend.bus.connection import Bus
from cimend_ledger.flake_rows import id_of
from cimend_ledger.pages.charts import PERIODS
from tests.support import servers
from tests.support.machine import Machine, Server

REQUESTS, TARGET_MS = 40, 200
# Each search, and what its page must say, so that none is quick because it is wrong.
SEARCHES = {
    "{pull}-work": " failures<",
    "{test}": ">2 failures<",
    '"{test} - assert"': "No failure matches",
    '"imported but unused"': "More than 1,000",
    '"unused but imported"': "No failure matches",
    "{commit}": ">2 failures<",
    "{commit:.7}": " failures<",
    "#{pull}": ">4 failures<",
    "#{pull} lint": ">2 failures<",
    "nothing has this": "No failure matches",
    "shop": "More than 1,000",
    "s": "More than 1,000",
    "unused assert": "No failure matches",
    "§": "No failure matches",
    "a b c d e f 0 1 2 3 4 5 6 7 8 9 §": "No failure matches",
}
PAGES = [
    *(f"/?period={period}" for period in PERIODS),
    *"""
    /?repository=teashop/shop /?repository=no/such
    /failures /failures?before={sequence} /failures?after={sequence} /failures?repository=teashop/shop
    /failures?q=shop&before={sequence} /failures?q=shop&after={sequence} /failures?q=shop&category=deploy
    /failures?q=shop&status=pushed&before={sequence} /failures?q=shop&status=waiting /failures?q=shop&since=1d
    /failures?status=waiting /failures?status=under-way /failures?status=pushed&since=7d
    /failures?category=deploy /failures?branch=feature/{pull}-work /failures?repository=teashop/shop&issue={pull}
    /failures/{id} /failures/{id}/log
    /tests /tests?period=1y /tests?repository=teashop/shop /tests/{flakiest} /tests/{flakiest}?before={sequence}
    /tests/{test_id}
    """.split(),  # noqa: SIM905
]
API = """
    /api/failures /api/failures?limit=500 /api/failures?reason=budget /api/failures?until=20d /api/failures/{id}
    /api/failures?q={test} /api/metrics /api/metrics?by=repository /api/metrics?by=category /api/metrics?by=day
    /api/metrics?category=lint&since=7d /api/tests /api/tests/{flakiest}
    /api/events?limit=1000&after={pull} /api/settings /api/openapi.json /metrics
""".split()  # noqa: SIM905


def measure(folder: Path, machine: Machine) -> Iterator[Result]:
    started = time.monotonic()
    with (
        past.server(folder, past.FAILURES) as (nats_url, is_filled),
        servers.postgres_server(machine.folder / "postgres") as database_url,
    ):
        try:
            services = machine.serve({"ledger": rig.variables(nats_url, database_url)})
            if not is_filled:
                rig.on_bus(nats_url, partial(past.fill, failures=past.FAILURES))
            rig.drain(services)
            print(f"{past.FAILURES:,} failures were stored in {time.monotonic() - started:.0f} s", flush=True)
            yield from answers(services["ledger"], rig.on_bus(nats_url, _end))
        finally:
            machine.shut_down()


async def _end(bus: Bus) -> int:
    return await bus.events.end()


def answers(ledger: Server, events: int) -> Iterator[Result]:
    with httpx.Client(base_url=ledger.url, headers={"Authorization": f"Bearer {ledger.token}"}, verify=False) as http:

        def get(path: str, sample: dict[str, object]) -> httpx.Response:
            return http.get(path.format(**sample))

        def search(words: str, sample: dict[str, object]) -> httpx.Response:
            reply = http.get("/failures", params={"q": words.format(**sample)})
            assert SEARCHES[words] in reply.text, words
            return reply

        for kind, ask, cases in (("search", search, SEARCHES), ("page", get, PAGES), ("API call", get, API)):
            times = {case: p95([_ms(ask(case, each)) for each in _samples(events)]) for case in cases}
            bare = p95([_ms(http.get("/readyz")) for _ in range(REQUESTS)])
            beside = f"a request that only pings Postgres takes {bare:.1f}; load average {os.getloadavg()[0]:.1f}"
            beside += "".join(f"\n    {times[case]:4.0f}  {case}" for case in sorted(times, key=times.get)[::-1])
            name = f"slowest {kind} of {len(times)}, ms at the 95th percentile"
            yield at_most(name, max(times.values()), TARGET_MS, beside)


def _ms(reply: httpx.Response) -> float:
    return reply.raise_for_status().elapsed.total_seconds() * 1000


def _samples(events: int) -> Iterator[dict[str, object]]:
    chance = random.Random(1)
    for _ in range(REQUESTS):
        pull = chance.randint(1, past.FAILURES // 4)
        first = past.run(pull, 0, None)
        yield {
            "pull": pull,
            "id": past.failure(first, leg="3.11").failure_id,
            "commit": first.commit,
            "test": past.tests_of(first.branch)[-1],
            "test_id": id_of(past.KEY, past.tests_of(first.branch)[-1]),
            "flakiest": id_of(past.KEY, past.FLAKIEST),
            "sequence": chance.randint(1, events),
        }
