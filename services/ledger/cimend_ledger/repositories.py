"""Telling repositories apart. A checkout goes by its folder's name, or by its path if another has that name too."""

from cimend_ledger.database import Connection

NAMED = "lower(name) = lower(?) OR path = rtrim(?, '/')"
LABELLED = """(
    SELECT key, CASE WHEN count(*) OVER (PARTITION BY lower(name)) > 1 THEN coalesce(path, name) ELSE name END AS name
    FROM repositories
) labelled"""


async def labels(connection: Connection) -> dict[str, str]:
    """By key."""
    return {row["key"]: row["name"] for row in await connection.fetch(f"SELECT * FROM {LABELLED} ORDER BY lower(name)")}


async def is_known(connection: Connection, name: str) -> bool:
    return bool(await connection.fetchval(f"SELECT true FROM repositories WHERE {NAMED.replace('?', '$1')}", name))
