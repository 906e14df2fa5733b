"""The backup and restore of docs/operating.md, on the embedded NATS's folder in place of a volume."""

import shutil

from tests.support.samples import BROKEN_PROJECT, RUFF
from tests.support.waiting import until


def test_a_copy_of_the_stopped_log_brings_everything_back_and_the_ledger_follows(machine, database_url):
    data, backup = machine.folder / "data", machine.folder / "nats.tgz"
    machine.environment |= {"CIMEND_DATA_DIR": str(data), "CIMEND_DATABASE_URL": database_url}
    kept, lost = (machine.checkout(BROKEN_PROJECT, name) for name in ("kept", "lost"))
    first = kept.check(*RUFF).json
    assert machine.run("tar", "-czf", backup, "-C", data / "nats", ".").status == 0
    lost.check(*RUFF)

    shutil.rmtree(data / "nats")
    (data / "nats").mkdir()
    assert machine.run("tar", "-xzf", backup, "-C", data / "nats").status == 0

    server = machine.up()
    until(lambda: [each["id"] for each in server.failures()] == [first["failure_id"]])
    assert "-import os" in server.request("GET", f"/failures/{first['failure_id']}").text
    assert kept.check(*RUFF).json["earlier"]["fix"] == first["fix"]
