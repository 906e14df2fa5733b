"""Projecting the whole log afresh beside the tables in use, and then putting the new ones in their place.

It is one transaction, and its lock and settings end with it, so it also works through a transaction pooler.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress

import asyncpg
import structlog

from cimend.bus.connection import Bus
from cimend.core.errors import Problem
from cimend.core.values import Value
from cimend_ledger import database, projector
from cimend_ledger.database import Connection, Pool, session

LOCK = database.MIGRATION_LOCK + 1
# The statements that give the table $2 the grants of the table $1.
_GRANTS = """
    SELECT format(
        'GRANT %s ON %I TO %s%s', privilege_type, $2::text,
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
        CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END
    ) FROM pg_class, aclexplode(relacl) WHERE oid = to_regclass($1)
"""

logger = structlog.get_logger()


class Progress(Value):
    events: int
    total: int
    done: bool = False


async def rebuild(bus: Bus, pool: Pool) -> AsyncGenerator[Progress, None]:
    """Until the last step nothing that is in use has changed, so it may be cut short at any point."""
    async with session(pool) as connection, connection.transaction():
        live, draft, tables = await _draft(connection)
        yield Progress(0, total := await bus.events.end())
        async for done in projector.advance(bus, connection, total):
            yield Progress(done, total := max(total, done))
        await connection.execute(f"ANALYZE {', '.join(tables)}")
        while not await _swap(connection, live, draft, tables):
            await asyncio.sleep(0.1)
            async for done in projector.advance(bus, connection):
                yield Progress(done, total := max(total, done))
    yield Progress(total, total, done=True)


async def rebuild_if_stale(bus: Bus, pool: Pool) -> None:
    """After a restore, Postgres has events that the log does not, and would pass over those that take their place."""
    async with session(pool) as connection:
        last = await connection.fetchrow("SELECT sequence, entry FROM events ORDER BY sequence DESC LIMIT 1")
    if last and (not (stored := await bus.events.at(last["sequence"])) or stored.data.decode() != last["entry"]):
        logger.warning("the log is not the one that Postgres was made from; rebuilding")
        async for _ in rebuild(bus, pool):
            pass


async def empty(pool: Pool) -> None:
    """Leaves as little of the old rows on disk as Postgres allows. The next ledger projects the log again."""
    async with session(pool) as connection:
        async with connection.transaction():
            live, draft, tables = await _draft(connection)
            while not await _swap(connection, live, draft, tables):
                await asyncio.sleep(0.1)
        # The planner's statistics hold samples of the rows, and a checkpoint lets the write-ahead log be reused.
        with suppress(asyncpg.InsufficientPrivilegeError):
            for statement in ("VACUUM FULL pg_statistic", "SELECT pg_switch_wal()", "CHECKPOINT"):
                await connection.execute(statement)


async def _draft(connection: Connection) -> tuple[str, str, list[str]]:
    """Moves the transaction to empty tables. Gives the schema in use, the new one, and the tables' names."""
    if not await connection.fetchval("SELECT pg_try_advisory_xact_lock($1)", LOCK):
        raise Problem("a rebuild is running already")
    live, draft = await connection.fetchrow(
        "SELECT quote_ident(current_schema()), quote_ident(current_schema() || '_cimend_rebuild')"
    ) or ("", "")
    try:
        await connection.execute(f"DROP SCHEMA IF EXISTS {draft} CASCADE; CREATE SCHEMA {draft}")
    except asyncpg.InsufficientPrivilegeError:
        raise Problem("a rebuild needs the CREATE privilege on the database, for a schema of its own") from None
    await connection.execute(f"SET LOCAL search_path = {draft}")
    await database.migrate(connection)
    tables = [
        row[0] for row in await connection.fetch("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
    ]
    return live, draft, tables


async def _swap(connection: Connection, live: str, draft: str, tables: list[str]) -> bool:
    """Backs off from a slow reader, so that all the others do not queue behind the swap's lock."""
    try:
        async with connection.transaction():
            await connection.execute("SET LOCAL lock_timeout = '150ms'")
            # The checkpoint first, as the projection does.
            names = [f"{live}.{table}" for table in sorted(tables, key=lambda table: table != "checkpoint")]
            present = await connection.fetch(
                "SELECT n FROM unnest($1::text[]) n WHERE to_regclass(n) IS NOT NULL", names
            )
            # In one statement, or a busy reader would always take a later table while it waits for an earlier one.
            if present:
                await connection.execute(f"LOCK {', '.join(row[0] for row in present)}")
            for table in tables:
                for (grant,) in await connection.fetch(_GRANTS, f"{live}.{table}", table):
                    await connection.execute(grant)
                await connection.execute(f"DROP TABLE IF EXISTS {live}.{table}; ALTER TABLE {table} SET SCHEMA {live}")
            await connection.execute(f"DROP SCHEMA {draft}")
    except asyncpg.LockNotAvailableError:
        return False
    except asyncpg.DependentObjectsStillExistError as error:
        raise Problem(f"{error}".replace("\n", " ")) from None
    return True
