"""What the API asks of Postgres."""

from typing import Any

import asyncpg
import msgspec
from msgspec.structs import replace

from cimend import story
from cimend.story import Story
from cimend_ledger.database import Connection

_FAILURES = """
    SELECT f.sequence, f.repository, f.issue, f.story, i.label, i.closure, i.forge_number
    FROM failures f LEFT JOIN issues i ON (i.repository, i.number) = (f.repository, f.issue)
"""


async def failures(
    connection: Connection, *, before: int | None, limit: int, **equal: str | None
) -> tuple[list[dict[str, Any]], int | None]:
    """Newest first, and the cursor of the next page. `equal` maps columns to the values wanted."""
    wanted = {column: value for column, value in equal.items() if value is not None}
    conditions = "".join(f" AND f.{column} = ${n}" for n, column in enumerate(wanted, 3))
    rows = await connection.fetch(
        f"{_FAILURES} WHERE f.sequence < $1{conditions} ORDER BY f.sequence DESC LIMIT $2",
        *(before or 2**62, limit + 1, *wanted.values()),
    )
    return [_summary(row) for row in rows[:limit]], rows[limit - 1]["sequence"] if len(rows) > limit else None


async def failure(connection: Connection, id: str) -> dict[str, Any] | None:
    row = await connection.fetchrow(f"{_FAILURES} WHERE f.id = $1", id)
    if not row:
        return None
    pull = msgspec.json.decode(row["story"], type=Story).failure.run.pull
    events = await connection.fetch(
        """
        SELECT entry FROM events
        WHERE failure_id = $1 OR ((repository, issue) = ($2, $3) AND failure_id IS NULL)
            OR (repository, pull) = ($2, $4)
        ORDER BY sequence
        """,
        *(id, row["repository"], row["issue"], pull and pull.number),
    )
    return {**_summary(row), "events": [msgspec.Raw(event["entry"]) for event in events]}


def _summary(row: asyncpg.Record) -> dict[str, Any]:
    told = msgspec.json.decode(row["story"], type=Story)
    if told.filing:  # GitHub may have got the issue only after the failure was filed
        told = replace(told, filing=replace(told.filing, forge_number=row["forge_number"]))
    failure = told.failure
    return {
        "id": failure.failure_id,
        **story.summarise(told),
        "repository": failure.repository.name,
        "branch": failure.run.head,
        "commit": failure.run.commit,
        "job": failure.job.title,
        "step": failure.job.failed_step,
        "headline": failure.reading.headline and failure.reading.headline.text,
        "fingerprint": failure.reading.fingerprint,
        "forge_number": row["forge_number"],
        "issue_state": row["issue"] and ("closed" if row["closure"] else "open"),
        "issue_label": row["label"],
        "detected_at": told.detected_at,
        "ended_at": told.ended_at,
    }
