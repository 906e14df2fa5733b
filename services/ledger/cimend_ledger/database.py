"""Connecting to Postgres, and bringing its schema up to date."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeAlias, TypeVar
from urllib.parse import urlsplit

import asyncpg

from cimend.core.errors import Problem, Unavailable, describe

if TYPE_CHECKING:
    from asyncpg.pool import PoolConnectionProxy

Pool: TypeAlias = "asyncpg.Pool[asyncpg.Record]"
Connection: TypeAlias = "PoolConnectionProxy[asyncpg.Record]"

P = ParamSpec("P")
T = TypeVar("T")

OLDEST_SERVER = 14
ANSWER_SECONDS = 10  # a Postgres that hangs, or whose network has gone, refuses nothing
LEDGER = "cimend ledger"  # as Postgres lists its connections
MIGRATION_LOCK = 0x63696D65
OUTAGES = (
    OSError,
    asyncpg.InterfaceError,
    asyncpg.InternalClientError,  # from an idle connection that the server has ended
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
)


class PostgresUnavailable(Unavailable):
    pass


@asynccontextmanager
async def connect(url: str | None, name: str = LEDGER) -> AsyncIterator[Pool]:
    if not url:
        raise Problem("the ledger needs Postgres: set CIMEND_DATABASE_URL")
    address = urlsplit(url).netloc.rpartition("@")[2]
    try:
        # Nothing is prepared ahead: filters differ too much in what they select to share a plan.
        pool = await asyncpg.create_pool(
            url, min_size=1, max_size=8, timeout=5, statement_cache_size=0, server_settings={"application_name": name}
        )
    except (*OUTAGES, asyncpg.PostgresError, ValueError) as error:
        raise Problem(f"cannot connect to Postgres at {address}: {describe(error)}") from None
    try:
        await _prepare(pool, address)
        yield pool
    finally:
        pool.terminate()


async def _prepare(pool: Pool, address: str) -> None:
    try:
        async with pool.acquire() as connection:
            if (version := connection.get_server_version().major) < OLDEST_SERVER:
                raise Problem(f"Postgres at {address} is version {version}; cimend needs {OLDEST_SERVER} or newer")
            async with connection.transaction():  # replicas that start together take turns
                await connection.execute("SELECT pg_advisory_xact_lock($1)", MIGRATION_LOCK)
                await migrate(connection)
    except (asyncpg.InsufficientPrivilegeError, *OUTAGES) as error:
        raise Problem(f"cannot create the ledger's tables at {address}: {describe(error)}") from None


async def migrate(connection: Connection) -> None:
    """Apply the numbered files that are new, all or none."""
    scripts = {int(file.name[:4]): file for file in (files("cimend_ledger") / "migrations").iterdir()}
    async with connection.transaction():
        await connection.execute("CREATE TABLE IF NOT EXISTS migrations (number integer PRIMARY KEY)")
        applied = await connection.fetchval("SELECT coalesce(max(number), 0) FROM migrations")
        if applied > max(scripts):
            raise Problem(f"the ledger's schema (migration {applied}) is from a newer cimend; upgrade this one")
        for number in sorted(number for number in scripts if number > applied):
            await connection.execute(scripts[number].read_text(encoding="utf-8"))
            await connection.execute("INSERT INTO migrations VALUES ($1)", number)


@asynccontextmanager
async def session(pool: Pool) -> AsyncIterator[Connection]:
    try:
        async with pool.acquire(timeout=5) as connection:
            yield connection
    except OUTAGES as error:
        raise PostgresUnavailable(f"Postgres is not answering: {describe(error)}") from None


async def ask(
    pool: Pool, query: Callable[Concatenate[Connection, P], Awaitable[T]], *args: P.args, **kwargs: P.kwargs
) -> T:
    async with session(pool) as connection, asyncio.timeout(ANSWER_SECONDS):
        return await query(connection, *args, **kwargs)


async def has_ledger(pool: Pool) -> bool:
    """Whether one is connected to this database."""
    query = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = $1"
    async with session(pool) as connection:
        return bool(await connection.fetchval(query, LEDGER))


async def is_answering(pool: Pool) -> bool:
    try:
        async with session(pool) as connection:
            return bool(await connection.fetchval("SELECT true"))
    except Unavailable:
        return False
