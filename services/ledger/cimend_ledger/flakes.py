"""The flakiest tests, and one test's history."""

from datetime import datetime

import msgspec

from cimend.core.values import Value
from cimend.events.catalogue import FailureDetected, JobsPassed
from cimend.events.entry import decode
from cimend_ledger import repositories
from cimend_ledger.database import Connection
from cimend_ledger.filters import Scope
from cimend_ledger.flake_rows import Afterwards


class Flakes(Value):
    """A test's flakes, added up."""

    id: str
    name: str
    repository: str
    flakes: int
    seconds: float  # that they cost
    untimed: int  # flakes whose cost is unknown, and is not in `seconds`
    last_flake: datetime | None


class Occurrence(Value):
    time: datetime
    outcome: Afterwards
    is_flake: bool
    set_aside: bool
    seconds: float | None
    failure_id: str | None  # None if the job passed
    job: str
    branch: str
    commit: str
    pull: int | None
    url: str | None  # of the run


class History(Flakes):
    failures: int  # the other times that it failed
    history: list[Occurrence]  # newest first
    next: int | None  # to pass as `before`


async def ranked(connection: Connection, scope: Scope, limit: int) -> list[Flakes]:
    where = scope.where("time")
    order = "seconds DESC, flakes DESC, id"
    query = f"""
        SELECT top.*, tests.name, coalesce(labelled.name, tests.repository) AS repository FROM (
            SELECT test AS id, count(*) AS flakes, coalesce(sum(seconds), 0) AS seconds,
                count(*) - count(seconds) AS untimed, max(time) AS last_flake
            FROM test_failures WHERE is_flake AND {where} GROUP BY test ORDER BY {order} LIMIT {limit}
        ) top JOIN tests USING (id) LEFT JOIN {repositories.LABELLED} ON key = tests.repository ORDER BY {order}
    """
    return [Flakes(**row) for row in await connection.fetch(query, *where.values)]


async def history(connection: Connection, id: str, before: int | None, limit: int) -> History | None:
    totals = f"""
        SELECT id, tests.name, coalesce(labelled.name, tests.repository) AS repository, totals.*
        FROM tests LEFT JOIN {repositories.LABELLED} ON key = tests.repository, (
            SELECT count(*) FILTER (WHERE is_flake) AS flakes, count(*) FILTER (WHERE NOT is_flake) AS failures,
                coalesce(sum(seconds), 0) AS seconds, count(*) FILTER (WHERE is_flake) - count(seconds) AS untimed,
                max(time) FILTER (WHERE is_flake) AS last_flake, min(sequence) AS first
            FROM test_failures WHERE test = $1
        ) totals WHERE id = $1
    """
    if not id.isalnum() or not (found := await connection.fetchrow(totals, id)):
        return None
    # One event may have several legs, and a page never ends among them.
    rows = await connection.fetch(
        f"""
        SELECT page.*, entry FROM (
            SELECT * FROM test_failures WHERE test = $1 AND sequence < $2
            ORDER BY sequence DESC FETCH FIRST {limit} ROWS WITH TIES
        ) page JOIN events USING (sequence) ORDER BY sequence DESC, job
        """,
        id,
        before or 2**62,
    )
    events = {
        sequence: decode(data.encode()).event for sequence, data in {r["sequence"]: r["entry"] for r in rows}.items()
    }
    occurrences = []
    for row in rows:
        event = events[row["sequence"]]
        assert isinstance(event, FailureDetected | JobsPassed)
        run, failure_id = event.run, row["result"] if isinstance(event, FailureDetected) else None
        where = {"branch": run.head, "commit": run.commit, "pull": run.pull and run.pull.number, "url": run.url}
        occurrences.append(dict(row) | where | {"failure_id": failure_id})
    cursor = rows[-1]["sequence"] if rows and rows[-1]["sequence"] > found["first"] else None
    return msgspec.convert(dict(found) | {"history": occurrences, "next": cursor}, History)
