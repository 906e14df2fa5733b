"""A long history of one repository, made by the services' own decisions and stored in a real log.

Each pull request fails four times: a lint error in two legs, which is fixed, and eight tests in two runs, which
go to a person. All but one in fifty then pass, with two tests that their runner had to retry, and are merged.
The history spans the last four weeks.
"""

import asyncio
import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from benchmarks import rig
from cimend.bus.connection import Bus
from cimend.bus.event_store import encode
from cimend.core.values import derive_id
from cimend.events import catalogue as ev
from cimend.events.ci import Check, Job, Pull, Repository, Result, Run
from cimend.events.entry import Entry
from cimend.events.enums import Outcome
from cimend.events.findings import CheckResult
from cimend.events.test_results import TestOutcome, TestResult
from cimend.logs import reader, text
from cimend_cli.embedded import nats, programs
from tests.support import servers
from tests.support.history import History
from tests.support.logs import PYTEST, chatter

FAILURES = 100_000
KEY = "shop"
FLAKIEST = "tests/test_clock.py::test_midnight"
REPOSITORY = Repository("teashop/shop", "main", url="https://github.example/teashop/shop")
LOGS = {
    "lint": chatter(3000) + "app.py:1:8: F401 [*] `os` imported but unused\nFound 1 error.\n",
    "test": chatter(3000) + PYTEST,
}
READINGS = {name: reader.read(text.clean(log.encode()), reader.Known()) for name, log in LOGS.items()}
READINGS["test"] = replace(READINGS["test"], confidence=70)
DIGESTS = {name: hashlib.sha256(log.encode()).hexdigest() for name, log in LOGS.items()}
PATCH = b"diff --git a/app.py b/app.py\n@@ -1,2 +1 @@\n-import os\n print(1)\n"


def run(pull: int, number: int, created: datetime) -> Run:
    commit = derive_id(pull, number) * 2
    return Run(
        "actions",
        f"{pull}{number}",
        "ci.yml",
        f"feature/{pull}-work",
        commit,
        created,
        pull=Pull(pull, "author", "main"),
    )


def tests_of(branch: str) -> tuple[str, ...]:
    return tuple(f"tests/test_cart.py::test_total[{derive_id(branch, n)[:10]}]" for n in range(8))


def failure(of: Run, job: str = "lint", leg: str = "") -> ev.FailureDetected:
    reading = replace(READINGS[job], fingerprint=f"1:{derive_id(of.branch, job)}")
    reading = replace(reading, failed_tests=tests_of(of.branch)) if job == "test" else reading
    failed = Job(job, Result.FAILED, leg, ("Set up job", "Install"), "Check", reading.fingerprint, reading.log_lines)
    return ev.FailureDetected(derive_id(of.id, job, leg), REPOSITORY, of, failed, reading, DIGESTS[job], Check("make"))


def entries(failures: int) -> Iterator[Entry]:
    history, made = History(outage_branches=0), []
    history.heard = made.append
    pulls, end = failures // 4, datetime.now(UTC) - timedelta(hours=1)
    for pull in range(1, pulls + 1):
        now = end - timedelta(weeks=4) * (1 - pull / pulls)
        first, second, third = (run(pull, n, now + timedelta(seconds=n)) for n in range(3))
        lint = history.when(failure(first, leg="3.11"), now).filing
        history.when(failure(first, leg="3.12"))
        check = CheckResult("failing", "make", True, 1.5, DIGESTS["lint"])
        patch = hashlib.sha256(PATCH).hexdigest()
        history.when(ev.FixReproduced(lint.failure_id, True, 2))
        history.when(
            ev.FixAttempted(lint.failure_id, 1, "ruff", "apply ruff", True, 3, patch, ("app.py",), (), (check,))
        )
        pushed = ev.FixFinished(lint.failure_id, lint.issue, Outcome.PUSHED, branch=first.branch, commit=second.commit)
        history.when(pushed, now + timedelta(seconds=5 + pull % 40))
        history.when(failure(second, "test"))
        history.when(failure(replace(second, id=f"{second.id}b", attempt=2), "test"))
        if pull % 50:
            retried = (TestResult(name, TestOutcome.FLAKY, 1 + pull % 7) for name in (FLAKIEST, f"test_{pull % 2000}"))
            passed = Job("test", Result.PASSED, flaky_tests=tuple(retried))
            history.when(ev.JobsPassed(REPOSITORY, third, (passed,), ("lint", "test")))
            history.when(ev.PullClosed(REPOSITORY, pull, first.branch, True, now + timedelta(minutes=1)))
        history.show_all()
        yield from made
        made.clear()


async def fill(bus: Bus, failures: int) -> None:
    for data in (*(log.encode() for log in LOGS.values()), PATCH):
        await bus.blobs.put(data)
    for count, entry in enumerate(entries(failures), 1):
        if count % 200:
            await bus.client.publish(entry.subject, encode(entry))
        else:  # so that the server keeps up
            await bus.jetstream.publish(entry.subject, encode(entry), timeout=60)
    while await bus.events.end() < count:
        await asyncio.sleep(0.1)


@contextmanager
def server(folder: Path, failures: int) -> Iterator[tuple[str, bool]]:
    """The NATS in which that history is made, once and without syncing. Gives its URL, and whether it is filled."""
    is_filled = (made := folder / f"history-{failures}").exists()
    with servers.embedded(nats, programs.NATS, made, jetstream={"store_dir": str(made)}) as url:
        yield url, is_filled


def store(folder: Path, failures: int, into: Path) -> Path:
    """A copy of that NATS's folder."""
    with server(folder, failures) as (url, is_filled):
        if not is_filled:
            rig.on_bus(url, partial(fill, failures=failures))
    return shutil.copytree(folder / f"history-{failures}", into)
