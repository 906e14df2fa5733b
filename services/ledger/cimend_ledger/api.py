"""The ledger's routes for programs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing
from datetime import datetime
from typing import Annotated, Any

import msgspec
from litestar import Router, get, post
from litestar.exceptions import NotFoundException
from litestar.params import FromPath, FromQuery, QueryParameter
from litestar.response import Stream

from cimend.config.settings import Decisions
from cimend.core.errors import describe
from cimend.core.values import Value
from cimend.events.entry import Entry
from cimend.events.enums import Category, Reason
from cimend.projections.failure_history import Status
from cimend.server.auth import token_guard
from cimend.server.service import Context
from cimend.server.web import no_unknown_parameters
from cimend_ledger import flakes, metrics, queries
from cimend_ledger.database import Pool, ask
from cimend_ledger.filters import Scope, moment
from cimend_ledger.metrics import By, Metrics
from cimend_ledger.rebuild import rebuild
from cimend_ledger.records import Failure, FailureInFull

Text = Annotated[str | None, QueryParameter(pattern=r"^[^\x00]*$", max_length=1000)]
Cursor = Annotated[int | None, QueryParameter(ge=1, le=2**62)]
Number = Annotated[int | None, QueryParameter(ge=1, lt=2**31)]


class FailurePage(Value):
    failures: list[Failure]
    next: int | None  # to pass as `before`


class FlakyTests(Value):
    tests: list[flakes.Flakes]


class EventPage(Value):
    events: list[Entry]
    next: int | None  # to pass as `after`


class GroupedMetrics(Metrics, omit_defaults=True):
    since: datetime | None = None  # the period that was asked for, as times
    until: datetime | None = None
    groups: dict[str, Metrics] | None = None


def router(context: Context, pool: Pool) -> Router:
    @get("/failures")
    async def failures(
        repository: Text = None,
        branch: Text = None,
        status: FromQuery[list[Status] | None] = None,
        reason: FromQuery[Reason | None] = None,
        category: FromQuery[Category | None] = None,
        issue: Number = None,
        since: Text = None,
        until: Text = None,
        q: Text = None,
        waiting: FromQuery[bool] = False,
        before: Cursor = None,
        limit: Annotated[int, QueryParameter(ge=1, le=500)] = 100,
    ) -> FailurePage:
        """Failures, newest first."""
        scope = Scope(repository, category, moment("since", since), moment("until", until))
        search = queries.Search(scope, branch, status or (), reason, issue, q, waiting)
        found, cursor = await ask(pool, queries.failures, search, before=before, limit=limit)
        return FailurePage([record.shaped(Failure) for record in found], cursor)

    @get("/failures/{id:str}")
    async def failure(id: FromPath[str]) -> FailureInFull:
        """One failure, with its events and those of its issue and its comment."""
        if not (found := await ask(pool, queries.failure, id)):
            raise NotFoundException("no such failure")
        return found.shaped(FailureInFull, tests=found.tests, events=list(found.entries.values()))

    @get("/tests")
    async def flaky_tests(
        repository: Text = None,
        since: Text = None,
        until: Text = None,
        limit: Annotated[int, QueryParameter(ge=1, le=500)] = 100,
    ) -> FlakyTests:
        """The tests that have flaked, by the time that they cost."""
        scope = Scope(repository, None, moment("since", since), moment("until", until))
        return FlakyTests(await ask(pool, flakes.ranked, scope, limit))

    @get("/tests/{id:str}")
    async def test(
        id: FromPath[str], before: Cursor = None, limit: Annotated[int, QueryParameter(ge=1, le=500)] = 100
    ) -> flakes.History:
        """One test, with its failures and flakes."""
        if not (found := await ask(pool, flakes.history, id, before, limit)):
            raise NotFoundException("no such test")
        return found

    @get("/metrics")
    async def measure(
        repository: Text = None,
        category: FromQuery[Category | None] = None,
        since: Text = None,
        until: Text = None,
        by: FromQuery[By | None] = None,
    ) -> GroupedMetrics:
        """The metrics, and with `by`, the same for each group."""
        scope = Scope(repository, category, moment("since", since), moment("until", until))
        whole, *groups = await asyncio.gather(
            *(ask(pool, metrics.grouped, scope, each) for each in dict.fromkeys((None, by)))
        )
        measured = msgspec.structs.asdict(whole[""])
        return GroupedMetrics(**measured, since=scope.since, until=scope.until, groups=groups[0] if by else None)

    @get("/events")
    async def events(
        repository: Text = None, after: Cursor = None, limit: Annotated[int, QueryParameter(ge=1, le=1000)] = 100
    ) -> EventPage:
        """The log, oldest first."""
        rows = await ask(pool, queries.events, repository, after or 0, limit + 1)
        entries: list[Any] = [msgspec.Raw(row["entry"]) for row in rows[:limit]]
        return EventPage(entries, rows[limit - 1]["sequence"] if rows[limit:] else None)

    @get("/settings")
    async def settings() -> Decisions:
        """The settings that filing and routing depend on."""
        return msgspec.convert(context.settings, Decisions, from_attributes=True)

    @post("/rebuild", status_code=200)
    async def start_rebuild() -> Stream:
        """Rebuild Postgres from the log. Progress comes as JSON lines, the last with `done`; hanging up cancels it."""
        steps = rebuild(context.bus, pool)
        first = await anext(steps)  # so that a refusal gets its status

        async def lines() -> AsyncIterator[bytes]:
            async with aclosing(steps):
                yield msgspec.json.encode(first) + b"\n"
                try:
                    async for step in steps:
                        yield msgspec.json.encode(step) + b"\n"
                except Exception as error:  # too late for a status
                    yield msgspec.json.encode({"error": describe(error)}) + b"\n"

        return Stream(lines(), media_type="application/x-ndjson")

    handlers = [failures, failure, flaky_tests, test, measure, events, settings, start_rebuild]
    return Router("/api", route_handlers=handlers, guards=[token_guard(context.settings), no_unknown_parameters])
