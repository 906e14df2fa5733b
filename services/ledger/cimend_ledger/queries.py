"""What the API and the pages ask of Postgres."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import asyncpg

from cimend.events.entry import Entry, decode
from cimend_ledger import next_runs
from cimend_ledger.database import Connection
from cimend_ledger.filters import Scope, Where
from cimend_ledger.issue_rows import decode_state
from cimend_ledger.records import Record
from cimend_ledger.search import Query

MAX_COUNTED = 1000  # of the failures that a search of the text finds
NEAREST = 1000
MAX_RELATED = 200  # events of a failure's issue and comment: the newest
_WAITING = "waiting IS NOT NULL AND label IS NULL AND closure IS NULL"
_WITH_FAILURES = "LEFT JOIN failures USING (sequence)"  # Postgres leaves out an outer join that no filter needs


@dataclass(frozen=True)
class Search:
    scope: Scope = field(default_factory=Scope)
    branch: str | None = None
    statuses: Sequence[str] = ()
    reason: str | None = None
    issue: int | None = None
    words: str | None = None
    waiting: bool = False


@dataclass(frozen=True)
class Page:
    records: list[Record]  # newest first
    older: int | None  # to pass as `before`
    newer: int | None  # to pass as `after`
    count: int | None  # of all pages; None if a search of the text finds more than MAX_COUNTED


async def failures(
    connection: Connection, search: Search, *, before: int | None, limit: int
) -> tuple[list[Record], int | None]:
    """Newest first, and the cursor of the next page."""
    found = await (await _matching(connection, search)).older_than(connection, before, limit + 1)
    records = await _records(connection, [row["id"] for row in found[:limit]])
    return records, found[limit - 1]["sequence"] if found[limit:] else None


async def page(connection: Connection, search: Search, *, before: int | None, after: int | None, limit: int) -> Page:
    """A cursor that is near or past an end gives the page at that end, so that a list is empty only with no match."""
    matching = await _matching(connection, search)
    if after:
        newer = await matching.newer_than(connection, after, limit + 1)
        before = newer[limit]["sequence"] if newer[limit:] else None
    found = await matching.older_than(connection, before, limit + 1)
    if before and not found:
        found = (await matching.newer_than(connection, None, limit))[::-1]
    has_newer = before and found and await matching.newer_than(connection, found[0]["sequence"], 1)
    return Page(
        await _records(connection, [row["id"] for row in found[:limit]]),
        found[limit - 1]["sequence"] if found[limit:] else None,
        found[0]["sequence"] if has_newer else None,
        await matching.count(connection),
    )


@dataclass(frozen=True)
class _Matching:
    where: Where
    reads_text: bool = False

    async def older_than(self, connection: Connection, cursor: int | None, limit: int) -> list[asyncpg.Record]:
        return await self._first(connection, f"sequence < {cursor:d}" if cursor else "true", "DESC", limit)

    async def newer_than(self, connection: Connection, cursor: int | None, limit: int) -> list[asyncpg.Record]:
        return await self._first(connection, f"sequence > {cursor:d}" if cursor else "true", "ASC", limit)

    async def _first(self, connection: Connection, beyond: str, order: str, limit: int) -> list[asyncpg.Record]:
        wanted = f"WHERE {self.where} AND {beyond} ORDER BY sequence {order} LIMIT {limit}"
        if not self.reads_text:
            return await connection.fetch(f"SELECT id, sequence FROM failures {wanted}", *self.where.values)
        # Many match, so the nearest failures are likely to fill the page, which is quicker than sorting every match.
        nearest = f"(SELECT * FROM search WHERE {beyond} ORDER BY sequence {order} LIMIT {NEAREST})"
        for source in (nearest, "search"):
            query = f"""
                SELECT id, sequence FROM (SELECT sequence FROM {source} s {_WITH_FAILURES} {wanted}) page
                JOIN failures USING (sequence) ORDER BY sequence {order}
            """
            if len(found := await connection.fetch(query, *self.where.values)) == limit:
                break
        return found

    async def count(self, connection: Connection) -> int | None:
        query = f"SELECT count(*) FROM failures WHERE {self.where}"
        return None if self.reads_text else await connection.fetchval(query, *self.where.values)


async def _matching(connection: Connection, search: Search) -> _Matching:
    where = search.scope.where("detected_at")
    where.add("branch = ?", search.branch)
    where.add("status = ANY(?)", search.statuses)
    where.add("reason = ?", search.reason)
    where.add("issue = ?", search.issue)
    if search.waiting:
        where.conditions.append(f"id IN (SELECT failure_id FROM issues WHERE {_WAITING})")
    query = Query.parse(search.words or "")
    if not query.keys:
        return _Matching(where)
    where.add("keys @@ ?", query.keys)
    for phrase in query.phrases:
        where.add("strpos(text, ?) > 0", phrase)
    # Asked for the newest few, Postgres reads failures in order until it has them, and so all if few match.
    # In no order it uses the index. The materialised query is planned for all its rows, but stops at the limit.
    found = await connection.fetchval(
        f"""
        WITH found AS MATERIALIZED (SELECT sequence FROM search {_WITH_FAILURES} WHERE {where})
        SELECT ARRAY(SELECT * FROM found LIMIT {MAX_COUNTED + 1})
        """,
        *where.values,
    )
    return (
        _Matching(where, reads_text=True) if found[MAX_COUNTED:] else _Matching(Where(["sequence = ANY($1)"], [found]))
    )


async def waiting(connection: Connection, repository: str | None, limit: int) -> tuple[list[Record], int]:
    """The failures that need a person, latest first, and how many there are."""
    where = Scope(repository).where("")
    source = f"FROM issues WHERE {_WAITING} AND {where}"
    found = await connection.fetch(f"SELECT failure_id {source} ORDER BY waiting DESC LIMIT {limit}", *where.values)
    count = await connection.fetchval(f"SELECT count(*) {source}", *where.values)
    return await _records(connection, [row[0] for row in found]), count


async def failure(connection: Connection, id: str) -> Record | None:
    if not (id.isalnum() and (found := await _records(connection, [id]))):
        return None
    record, history = found[0], found[0].history
    related = await connection.fetch(
        f"""
        SELECT sequence, entry FROM events
        WHERE repository = $1 AND ((issue IN ($2, $4) AND failure_id IS NULL) OR pull = $3)
        ORDER BY sequence + 0 DESC LIMIT {MAX_RELATED}
        """,  # the sum keeps the planner from walking the repository's whole history in order
        record.repository,
        history.filing and history.filing.issue,
        history.failure.run.pull and history.failure.run.pull.number,
        history.issue,
    )
    entries = record.entries | {row["sequence"]: _entry(row) for row in related}
    return replace(record, entries=dict(sorted(entries.items())))


async def _records(connection: Connection, ids: Sequence[str]) -> list[Record]:
    entries: dict[str, dict[int, Entry]] = defaultdict(dict)
    rows = await connection.fetch(
        """
        SELECT id, i.state, e.sequence, e.entry
        FROM unnest($1::text[]) AS id,
            LATERAL (SELECT repository, issue FROM failures f WHERE f.id = id.id LIMIT 1) f
            LEFT JOIN LATERAL (
                SELECT * FROM issues WHERE (repository, number) = (f.repository, f.issue) LIMIT 1
            ) i ON true,
            LATERAL (SELECT sequence, entry FROM events WHERE failure_id = id OFFSET 0) e
        """,  # a lookup for each, whatever the statistics say
        ids,
    )
    for row in sorted(rows, key=lambda row: row["sequence"]):
        entries[row["id"]][row["sequence"]] = _entry(row)
    states = {row["id"]: row["state"] for row in rows}
    records = [Record(entries[id], states[id] and decode_state(states[id])) for id in ids if id in entries]
    results = await next_runs.results_for(connection, ((each.repository, each.latest) for each in records))
    return [replace(each, results=results[each.repository]) for each in records]


def _entry(row: asyncpg.Record) -> Entry:
    return decode(row["entry"].encode())


async def events(connection: Connection, repository: str | None, after: int, limit: int) -> list[asyncpg.Record]:
    where = Scope(repository).where("")
    where.add("sequence > ?", after)
    query = f"SELECT sequence, entry FROM events WHERE {where} ORDER BY sequence LIMIT {limit}"
    return await connection.fetch(query, *where.values)


async def held_back(connection: Connection) -> int:
    return int(
        await connection.fetchval("SELECT count(*) FROM issues WHERE held_back AND label IS NULL AND closure IS NULL")
    )


async def paused(connection: Connection) -> int:
    return int(await connection.fetchval("SELECT count(*) FROM paused"))


async def trend(
    connection: Connection, scope: Scope, origin: datetime, step: timedelta
) -> list[tuple[datetime, str, bool, int]]:
    """How many failures of each status, with a fix that was undone or not, were detected in each step."""
    where = scope.where("detected_at")
    at = len(where.values)
    start = f"date_bin(${at + 1}, detected_at, ${at + 2})"
    query = f"SELECT {start}, status, undone, count(*) FROM failures WHERE {where} GROUP BY 1, 2, 3"
    return [(row[0], row[1], row[2], row[3]) for row in await connection.fetch(query, *where.values, step, origin)]
