"""Webhooks acknowledged a second: signed payloads of 20 kB, over 32 connections."""

import asyncio
import hashlib
import hmac
import itertools
import json
import socket
import statistics
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import httpx
import uvloop

from benchmarks import bare, rig
from benchmarks.results import Result, at_least
from cimend_cli.embedded.child import free_port
from tests.support import servers
from tests.support.machine import Machine
from tests.support.standins.serving import Reply, StandIn
from tests.support.waiting import until

CONNECTIONS, WEBHOOKS, ROUNDS = 32, 3000, 5
FILLER = {f"some_{n}_url": f"https://github.example/teashop/shop/something/{n}" for n in range(275)}

_runs = itertools.count(1)


def _request() -> bytes:
    run = {"id": next(_runs), "run_attempt": 1, **FILLER}
    body = json.dumps(
        {"action": "completed", "workflow_run": run, "repository": {"full_name": "teashop/shop"}}
    ).encode()
    signature = hmac.new(bare.SECRET, body, hashlib.sha256).hexdigest()
    head = "POST /webhooks/github HTTP/1.1\r\nHost: cimend\r\nX-GitHub-Event: workflow_run\r\n"
    return f"{head}X-Hub-Signature-256: sha256={signature}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


async def _rate(port: int) -> float:
    requests = iter([_request() for _ in range(WEBHOOKS)])

    async def keep_sending() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for request in requests:
            writer.write(request)
            assert (await reader.readuntil(b"}")).startswith(b"HTTP/1.1 202")
        writer.close()

    started = time.perf_counter()
    await asyncio.gather(*(keep_sending() for _ in range(CONNECTIONS)))
    return WEBHOOKS / (time.perf_counter() - started)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def measure(folder: Path, machine: Machine) -> Iterator[Result]:
    with servers.nats_server(machine.folder / "nats") as url, closing(StandIn()) as github:
        # The door alone is measured: what it has stored waits for a GitHub that is limiting requests.
        github.network = lambda request, answer: answer() and Reply(b"", 429, {"Retry-After": 3600})
        access = {"github_token": "dummy", "github_api_url": github.url, "github_webhook_secret": bare.SECRET.decode()}
        ingest = machine.serve({"ingest": rig.variables(url, repositories="teashop/shop", poll_seconds=0, **access)})
        rig.start_bare(machine, url, "door", bare_port := free_port())
        until(lambda: _is_listening(bare_port))
        ports = httpx.URL(ingest["ingest"].url).port, bare_port
        for port in ports:
            uvloop.run(_rate(port))
        until(lambda: len(github.requests) >= 1000)  # all that it takes on at once
        rates = [[uvloop.run(_rate(port)) for port in ports] for _ in range(ROUNDS)]
        own, baseline = map(statistics.median, zip(*rates, strict=True))
        yield at_least(
            "webhooks, of a bare handler's rate",
            own / baseline,
            0.7,
            f"{own:.0f} against {baseline:.0f} a second, with fetching held up by a rate limit",
        )
        machine.shut_down()
