import gc
import os
import uuid

import asyncpg
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from hypothesis import settings as hypothesis_settings

from cimend.bus.connection import connect
from cimend.config.settings import Settings
from cimend.observability import bootstrap
from cimend_ledger import database
from tests.support import servers
from tests.support.machine import Machine
from tests.support.standins.models import Models
from tests.support.world import World

# Nothing of the developer's own, such as a model's key, reaches the code under test.
KEPT = (
    "PATH",
    "HOME",
    "LANG",
    "TMPDIR",
    "TERM",
    "SSL_CERT_",
    "DOCKER_",
    "TESTCONTAINERS_",
    "PYTEST_",
    "CIMEND_TEST_",
)
for name in list(os.environ):
    if not name.startswith((*KEPT, "CIMEND_PROGRAMS_DIR")):
        del os.environ[name]

gc.set_threshold(20_000)  # the default, 700, has the collector running all through the tests' imports
bootstrap.start("tests", "info")
hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
hypothesis_settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="let 1,000 failures flow through the fault harness")
    parser.addoption("--seed", type=int, default=1, help="of the fault harness")


def pytest_collection_finish():
    gc.freeze()  # or every full collection would walk all that has been imported


def pytest_collection_modifyitems(items):
    for item in items:
        if not {"machine", "nats_url", "postgres_url", "ci", "models"} & set(item.fixturenames):
            item.add_marker(pytest.mark.pure)


@pytest.fixture
def nats_url(tmp_path):
    with servers.nats_server(tmp_path / "nats") as url:
        yield url


@pytest.fixture(scope="session")
def postgres_url(tmp_path_factory):
    with servers.postgres_server(tmp_path_factory.mktemp("postgres")) as url:
        yield url


@pytest.fixture
async def database_url(postgres_url):
    name = f"test_{uuid.uuid4().hex}"
    connection = await asyncpg.connect(postgres_url)
    await connection.execute(f"CREATE DATABASE {name}")
    await connection.close()
    server, _, options = postgres_url.rpartition("/postgres")
    return f"{server}/{name}{options}"


@pytest.fixture
async def pool(database_url):
    async with database.connect(database_url) as pool:
        yield pool


@pytest.fixture
async def bus(nats_url):
    async with connect(nats_url, Settings(lease_seconds=1)) as bus:
        yield bus


@pytest.fixture
def machine(request, tmp_path):
    machine = Machine(tmp_path, is_warm=request.path.parent.name not in ("cli", "deploy", "stored"))
    yield machine
    machine.shut_down()


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory, postgres_url):
    machine = Machine(tmp_path_factory.mktemp("server"), is_warm=True)
    with servers.nats_server(machine.folder / "nats") as nats_url:
        yield machine.up(CIMEND_NATS_URL=nats_url, CIMEND_DATABASE_URL=postgres_url, CIMEND_CHECK_SECONDS="60")
        machine.shut_down()


@pytest.fixture
def server(shared_server, machine):
    """A running `cimend up` that the machine's commands talk to. Tests share it."""
    machine.environment |= shared_server.variables
    return shared_server


@pytest.fixture
def world(request, machine, nats_url, database_url):
    """Not yet started. Parametrised with "app", cimend is a GitHub App."""
    key = rsa.generate_private_key(65537, 2048) if getattr(request, "param", None) == "app" else None
    world = World(machine, {"CIMEND_NATS_URL": nats_url, "CIMEND_DATABASE_URL": database_url}, key)
    yield world
    world.close()


@pytest.fixture
def models():
    stand_in = Models()
    yield stand_in
    stand_in.close()


@pytest.fixture
def own_server(machine, nats_url, database_url):
    """Starts a `cimend up` with settings of the test's own, which the machine's commands then talk to."""

    def start(**variables):
        server = machine.up(CIMEND_NATS_URL=nats_url, CIMEND_DATABASE_URL=database_url, **variables)
        machine.environment |= server.variables
        return server

    yield start
    machine.shut_down()  # while its servers are still there
