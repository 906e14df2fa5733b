"""Events as rows. However the log is cut into batches, the rows end the same."""

from collections.abc import Collection, Sequence

import asyncpg
import msgspec

from cimend.bus.event_store import Stored
from cimend.events import catalogue as ev
from cimend.events.entry import Entry, decode
from cimend.projections import failure_history
from cimend.projections.failure_history import FailureHistory
from cimend.projections.issue_state import Issue
from cimend_ledger import flake_rows, next_runs, rows, search
from cimend_ledger.database import Connection
from cimend_ledger.issue_rows import IssueRow
from cimend_ledger.rows import Row

BAD_DATA = (
    asyncpg.DataError,
    asyncpg.IntegrityConstraintViolationError,
    asyncpg.ProgramLimitExceededError,
    ValueError,
)

Batch = Sequence[tuple[Stored, Entry]]


async def apply(connection: Connection, batch: Batch) -> None:
    """The caller holds a transaction."""
    # Everything is looked up by key, but tables that are being filled have no statistics that say so.
    # A plan that must scan anyway then looks so costly that Postgres would compile it, which takes far longer.
    await connection.execute("SET LOCAL enable_seqscan = off; SET LOCAL jit = off")
    ids: set[str] = {id for _, entry in batch if (id := failure_history.failure_id_of(entry))}
    ids |= await next_runs.failures_fixed_in(connection, (entry for _, entry in batch))
    histories, origins = await _histories(connection, ids)
    issues = await _issues(connection, batch)
    searched = {id: search.text_of(history) for id, history in histories.items()}
    repositories: dict[str, Row] = {}

    for stored, entry in batch:
        if (id := failure_history.failure_id_of(entry)) and (
            history := failure_history.evolve(histories.get(id), entry)
        ):
            histories[id] = history
            origins.setdefault(id, (entry.repository, stored.sequence))
        if number := getattr(entry.event, "issue", None):
            row = issues.get(key := (entry.repository, number)) or IssueRow(entry.repository, Issue(number))
            issues[key] = row.after(entry.event, stored.sequence)
        if isinstance(entry.event, ev.FailureDetected) or (
            isinstance(entry.event, ev.JobsPassed) and any(job.flaky_tests for job in entry.event.jobs)
        ):
            about = entry.event.repository
            repositories[entry.repository] = {"key": entry.repository, "name": about.name, "path": about.path}

    await connection.copy_records_to_table("events", records=[_event(stored, entry) for stored, entry in batch])
    await _put(connection, "repositories", "key", list(repositories.values()))
    await _put(connection, "issues", "repository, number", [row.columns() for row in issues.values()])
    results = await next_runs.results_for(connection, [(origins[id][0], each) for id, each in histories.items()])
    failures, rounds, texts = list[Row](), list[Row](), list[Row]()
    for failure_id, history in histories.items():
        (repository, sequence), pull = origins[failure_id], history.failure.run.pull
        judged = failure_history.judged(history, results[repository])
        failures.append(rows.failure(judged, repository, sequence))
        rounds += rows.rounds(judged, repository)
        if (text := search.text_of(history)) != searched.get(failure_id):  # indexing it is the costly part
            texts.append({"sequence": sequence, **search.columns(text, pull.number if pull else None)})
    await _put(connection, "failures", "id", failures)
    await _put(connection, "rounds", "failure_id, number", rounds)
    await _put(connection, "search", "sequence", texts)
    await _put_tests(connection, batch, histories, origins)


async def _put_tests(
    connection: Connection, batch: Batch, histories: dict[str, FailureHistory], origins: dict[str, tuple[str, int]]
) -> None:
    """A result may show that the commit's other failures were flakes, so their rows are written again."""
    tested = {id: history for id, history in histories.items() if _has_tests(history.rounds[0].failure)}
    commits = {(origins[id][0], history.failure.run.commit) for id, history in tested.items()}
    commits |= {(entry.repository, commit) for _, entry in batch if (commit := next_runs.commit_of(entry.event))}
    results = await next_runs.results_on(connection, await next_runs.with_both_results(connection, commits))
    events = (entry.event for by_commit in results.values() for entries in by_commit.values() for entry in entries)
    others = {event.failure_id for event in events if isinstance(event, ev.FailureDetected) and _has_tests(event)}
    if missing := others - tested.keys():
        more, their_origins = await _histories(connection, missing)
        tested, origins = tested | more, origins | their_origins

    failed = [
        row
        for id, history in tested.items()
        for row in flake_rows.of_failure(
            history, *origins[id], results[origins[id][0]].get(history.failure.run.commit, ())
        )
    ]
    passed = [row for stored, entry in batch for row in flake_rows.of_pass(entry, stored.sequence)]
    names = {row["test"]: (row["repository"], row.pop("name")) for row in (*failed, *passed)}
    tests = [{"id": id, "repository": repository, "name": name} for id, (repository, name) in names.items()]
    await _put(connection, "tests", "id", tests, overwrite=False)
    await _put(connection, "test_failures", "test, result", failed)
    await _put(connection, "test_failures", "test, result", passed, overwrite=False)


def _has_tests(failure: ev.FailureDetected) -> bool:
    return bool(failure.reading.failed_tests or failure.reading.tests)


def _event(stored: Stored, entry: Entry) -> tuple[object, ...]:
    event = entry.event
    return (
        stored.sequence,
        entry.repository,
        event.type_name(),
        entry.time,
        failure_history.failure_id_of(entry),
        getattr(event, "issue", None),
        event.pull if isinstance(event, ev.CommentShown) else None,
        stored.data.decode(),
        next_runs.commit_of(event),
    )


async def _histories(
    connection: Connection, ids: Collection[str]
) -> tuple[dict[str, FailureHistory], dict[str, tuple[str, int]]]:
    """Returns the stored histories of these failures, and the repository and sequence at which each began."""
    histories: dict[str, FailureHistory] = {}
    origins: dict[str, tuple[str, int]] = {}
    query = "SELECT failure_id, sequence, entry FROM events WHERE failure_id = ANY($1)"
    for id, sequence, data in sorted(await connection.fetch(query, ids), key=lambda row: row["sequence"]):
        if history := failure_history.evolve(histories.get(id), entry := decode(data.encode())):
            histories[id] = history
            origins.setdefault(id, (entry.repository, sequence))
    return histories, origins


async def _issues(connection: Connection, batch: Batch) -> dict[tuple[str, int], IssueRow]:
    keys = {(entry.repository, number) for _, entry in batch if (number := getattr(entry.event, "issue", None))}
    found = await connection.fetch(
        """
        SELECT i.* FROM unnest($1::text[], $2::integer[]) AS wanted (repository, number),
            LATERAL (SELECT * FROM issues WHERE (repository, number) = (wanted.repository, wanted.number) LIMIT 1) i
        """,
        [repository for repository, _ in keys],
        [number for _, number in keys],
    )
    return {(row["repository"], row["number"]): IssueRow.read(dict(row)) for row in found}


async def _put(connection: Connection, table: str, key: str, new: Sequence[Row], overwrite: bool = True) -> None:
    if new:
        changes = ", ".join(f"{column} = excluded.{column}" for column in new[0])
        await connection.execute(
            f"""
            INSERT INTO {table} SELECT * FROM json_populate_recordset(NULL::{table}, $1)
            ON CONFLICT ({key}) DO {f"UPDATE SET {changes}" if overwrite else "NOTHING"}
            """,
            msgspec.json.encode(new).decode(),
        )
