import os

import pytest

from cimend.bus.connection import connect, once_ready
from cimend.bus.streams import OUTAGES
from cimend.config.settings import Settings
from cimend_cli.embedded import child, nats, programs
from tests.faults.small_disk import small_disk
from tests.support.held_check import HeldCheck
from tests.support.machine import BIN
from tests.support.samples import BROKEN_PROJECT, RUFF
from tests.support.toolchains import PROGRAMS
from tests.support.waiting import eventually, until


@pytest.fixture
def disk(machine):
    with small_disk(machine.folder / "disk") as disk:
        yield disk
        machine.shut_down()


def test_up_names_the_full_folder_loses_nothing_and_recovers_once_there_is_room(machine, disk):
    data, program = disk.inside / "data", (*disk.entering, BIN / "cimend")
    server = machine.up("--data-dir", data, program=program, CIMEND_LEASE_SECONDS="3")
    machine.environment |= server.variables
    # Its fix is under way when the disk fills, and can end only afterwards.
    held = HeldCheck()
    checkout = machine.checkout(BROKEN_PROJECT | {".cimend.toml": f'test = "{held.command}"'})
    acknowledged = checkout.check(*RUFF, options=["--no-wait"]).json["failure_id"]

    held.wait_for_start()
    disk.fill()
    held.release()
    unready = server.request("GET", "/readyz")
    assert (unready.status_code, f"the disk that holds {data}/nats is full" in unready.text) == (503, True)
    assert server.gauges()["cimend_storage_up",] == 0
    assert f"The disk that holds {data}/nats is full" in server.request("GET", "/").text
    assert f"503: the disk that holds {data}/nats is full" in checkout.check("false").complaint
    until(lambda: all(f"holds {data}/{name} is full" in server.log.read_text() for name in ("nats", "postgres")))

    disk.make_room()
    until(lambda: "restarting NATS" in server.log.read_text() and server.request("GET", "/readyz").is_success)
    # The fix may have lost its lease meanwhile, and then runs its checks again.
    until(
        lambda: (
            held.release() or server.request("GET", f"/api/failures/{acknowledged}").json().get("status") == "proposed"
        )
    )
    assert server.request("GET", "/api/dead-letters").json()["dead_letters"] == []
    assert "Traceback" not in server.log.read_text()


async def test_a_nats_whose_disk_refused_a_write_is_known_to_be_broken_until_it_is_restarted(disk, monkeypatch):
    monkeypatch.setattr(child, "WATCH_SECONDS", 8)  # so that it does not see the disk while it is full
    program = await programs.obtain(programs.NATS, PROGRAMS)
    async with nats.running(program, disk.path / "nats", "test") as url, connect(url, Settings()) as bus:
        kept = await bus.blobs.put(b"acknowledged")
        disk.fill()
        with pytest.raises(OUTAGES):
            await bus.blobs.put(data := os.urandom(100_000))
        assert bus.jetstream.trouble.startswith(f"NATS has no room: write {disk.path}/nats/")
        disk.make_room()
        monkeypatch.undo()

        await eventually(lambda: not bus.jetstream.trouble)
        stored = await once_ready(url, lambda: bus.blobs.put(data))
        assert [await bus.blobs.get(each) for each in (kept, stored)] == [b"acknowledged", data]
