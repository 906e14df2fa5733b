"""Events as rows."""

from collections.abc import Sequence

import asyncpg
import msgspec

from cimend import story
from cimend.bus.log import Stored
from cimend.events import catalogue as ev
from cimend.events.entry import Entry
from cimend.events.vocabulary import Closure
from cimend.story import Story
from cimend_ledger.database import Connection

BAD_DATA = (
    asyncpg.DataError,
    asyncpg.IntegrityConstraintViolationError,
    asyncpg.ProgramLimitExceededError,
    ValueError,
)


async def apply(connection: Connection, entries: Sequence[tuple[Stored, Entry]]) -> None:
    await _events(connection, entries)
    await _failures(connection, entries)
    await _issues(connection, [entry for _, entry in entries])


async def _events(connection: Connection, entries: Sequence[tuple[Stored, Entry]]) -> None:
    rows = [
        (
            stored.sequence,
            entry.repository,
            entry.event.type_name(),
            entry.time,
            story.failure_id_of(entry),
            getattr(entry.event, "issue", None),
            entry.event.pull if isinstance(entry.event, ev.CommentShown) else None,
            stored.data.decode(),
        )
        for stored, entry in entries
    ]
    await connection.executemany("INSERT INTO events VALUES ($1, $2, $3, $4, $5, $6, $7, $8)", rows)


async def _failures(connection: Connection, entries: Sequence[tuple[Stored, Entry]]) -> None:
    ids = list({id for _, entry in entries if (id := story.failure_id_of(entry))})
    rows = await connection.fetch("SELECT id, sequence, repository, story FROM failures WHERE id = ANY($1)", ids)
    stories = {row["id"]: msgspec.json.decode(row["story"], type=Story) for row in rows}
    origins = {row["id"]: (row["sequence"], row["repository"]) for row in rows}
    for stored, entry in entries:
        if (id := story.failure_id_of(entry)) and (told := story.tell(stories.get(id), entry)):
            stories[id] = told
            origins.setdefault(id, (stored.sequence, entry.repository))
    await connection.executemany(
        """
        INSERT INTO failures VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
        ON CONFLICT (id) DO UPDATE
        SET issue = excluded.issue, status = excluded.status, story = excluded.story
        """,
        [
            (
                id,
                *origins[id],
                told.failure.repository.name,
                told.failure.run.head,
                told.filing and told.filing.issue,
                told.status,
                told.detected_at,
                msgspec.json.encode(told).decode(),
            )
            for id, told in stories.items()
        ],
    )


async def _issues(connection: Connection, entries: Sequence[Entry]) -> None:
    opened, labelled, numbered = [], [], []
    closed: list[tuple[str, int, Closure | None]] = []
    for entry in entries:
        match event := entry.event:
            case ev.RetryEvaluated(opens_issue=True):
                opened.append((entry.repository, event.issue))
            case ev.IssueLabelled():
                labelled.append((entry.repository, event.issue, event.label))
            case ev.IssueClosed():
                closed.append((entry.repository, event.issue, event.closure))
            case ev.IssueReopened():
                closed.append((entry.repository, event.issue, None))
            case ev.IssueAdopted(found=found):
                opened.append((entry.repository, event.issue))
                labelled.append((entry.repository, event.issue, found.label))
                closed.append((entry.repository, event.issue, Closure.BY_PERSON if found.closed else None))
                numbered.append((entry.repository, event.issue, found.forge_number))
            case ev.IssueShown(forge_number=int(number)):
                numbered.append((entry.repository, event.issue, number))
    await connection.executemany("INSERT INTO issues VALUES ($1, $2)", opened)
    await connection.executemany("UPDATE issues SET label = $3 WHERE (repository, number) = ($1, $2)", labelled)
    await connection.executemany("UPDATE issues SET closure = $3 WHERE (repository, number) = ($1, $2)", closed)
    await connection.executemany("UPDATE issues SET forge_number = $3 WHERE (repository, number) = ($1, $2)", numbered)
