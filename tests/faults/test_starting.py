from cimend_cli.embedded import nats, programs
from tests.support import servers
from tests.support.machine import serving
from tests.support.waiting import until


def test_a_service_that_starts_before_its_cluster_has_a_leader_waits_for_one(machine):
    first, second, third = servers.nats_cluster(machine.folder, 3).values()
    with first as url:
        settings = {"CIMEND_NATS_URL": url, "CIMEND_NATS_REPLICAS": "3", "CIMEND_API_TOKEN": "a-token"}
        process, log = machine.start("serve", "ingest", "--port", "0", **settings)
        until(lambda: "waiting for NATS" in log.read_text() or process.poll() is not None)
        with second, third:
            ingest = serving(process, log, "a-token")
            assert ingest.request("GET", "/api/dead-letters").json()["dead_letters"] == []
            assert ingest.stop() == 0


def test_a_nats_without_jetstream_is_refused_without_waiting(machine):
    with servers.embedded(nats, programs.NATS, machine.folder / "nats", jetstream=False) as url:
        done = machine.cimend("serve", "detector", "--port", "0", CIMEND_NATS_URL=url)
    assert "must have JetStream enabled" in done.complaint
    assert "waiting for NATS" not in done.stderr
