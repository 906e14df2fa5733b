"""`make smoke`: the real containers, so it needs a Docker engine, and is no part of `make test`."""

import uuid
from contextlib import closing

import httpx
import pytest

from tests.support import compose
from tests.support.machine import Server
from tests.support.waiting import until
from tests.support.world import World


@pytest.mark.timeout(1000)
def test_compose_makes_a_validated_fix_whose_trace_is_in_jaeger(machine):
    with closing(World(machine, {})) as world:
        file, docker = compose.env_file(world), ("docker", "compose", "--project-name", f"smoke-{uuid.uuid4().hex[:8]}")
        token = compose.services(machine, docker, file)["ledger"]["environment"]["CIMEND_API_TOKEN"]

        def run(*arguments):
            return machine.run(*docker, "--env-file", file, *arguments, cwd=compose.ROOT)

        try:
            started = run("up", "--build", "--wait", "--scale", "analyzer=3")
            assert started.status == 0, started.stderr
            world.server, ledger = (Server(None, f"http://127.0.0.1:{port}", token, None) for port in (8340, 8341))
            trace = f"http://127.0.0.1:16686/api/v3/traces/{compose.mend_a_pull_request(world, ledger)['trace_id']}"
            until(
                lambda: all(span in httpx.get(trace).text for span in ("webhook github", "fix validate", "fix deliver"))
            )
        finally:
            print(run("logs").stdout)
            run("down", "--volumes")
