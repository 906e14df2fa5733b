"""Which page is where, and what each is given."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any

from litestar import Request, Response, Router, get
from litestar.exceptions import NotFoundException
from litestar.params import FromPath

from cimend.bus import alarms
from cimend.bus.streams import OUTAGES
from cimend.core.errors import Problem
from cimend.events.enums import Category
from cimend.projections.failure_history import UNDER_WAY, Status
from cimend.server.auth import token_guard
from cimend_ledger import flakes, metrics, projector, queries, repositories
from cimend_ledger.api import Cursor, Number, Text
from cimend_ledger.database import Pool, ask
from cimend_ledger.filters import Scope, moment
from cimend_ledger.pages import charts, errors, failure_routes, formatting, periods
from cimend_ledger.pages.rendering import Pages

WAITING_SHOWN, LATEST_SHOWN, PAGE = 6, 6, 50
NATS_SECONDS = 1
FAR_BEHIND = 1000  # events
ASSETS = {
    "style.css": "text/css",
    "failure.css": "text/css",
    "failure.js": "text/javascript",
    "live.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}

Asked = Request[Any, Any, Any]


def router(pages: Pages, pool: Pool) -> Router:
    context, bus = pages.context, pages.context.bus

    async def services_trouble() -> dict[str, Any]:
        if not bus.client.is_connected:
            return {"no_nats": True}
        try:
            async with asyncio.timeout(NATS_SECONDS):
                return {
                    "dead_letters": await bus.dead_letters.count(),
                    "no_sandbox": await bus.alarms.reason(alarms.SANDBOX),
                    "no_polling": await bus.alarms.reason(alarms.POLLING),
                }
        except (TimeoutError, *OUTAGES):
            return {"no_nats": True}

    async def events_behind() -> int:
        """Counts only a long wait, as after an upgrade that fills the tables again."""
        with suppress(TimeoutError, *OUTAGES):
            async with asyncio.timeout(NATS_SECONDS):
                lag = await projector.lag(bus, pool) if bus.client.is_connected else 0
                return lag if lag > FAR_BEHIND else 0
        return 0

    async def render(request: Asked, name: str, repository: str | None, **values: Any) -> Response[str]:
        labels, behind = await asyncio.gather(ask(pool, repositories.labels), events_behind())
        is_unknown = bool(repository) and not await ask(pool, repositories.is_known, str(repository))
        return pages.render(request, name, labels=labels, behind=behind, is_unknown=is_unknown, **values)

    @get("/")
    async def overview(request: Asked, repository: Text = None, period: Text = None) -> Response[str]:
        period = _one_of("period", period, charts.PERIODS) or "30d"
        scope = Scope(repository, since=(since := _since(period)))
        assert since
        steps = charts.Steps.of(period, since, datetime.now(UTC))
        measured, counts, waiting, latest, troubles = await asyncio.gather(
            ask(pool, metrics.measure, scope),
            ask(pool, queries.trend, scope, steps.first, steps.length),
            ask(pool, queries.waiting, repository, WAITING_SHOWN),
            ask(pool, queries.failures, queries.Search(Scope(repository)), before=None, limit=LATEST_SHOWN),
            services_trouble(),
        )
        return await render(
            request,
            "overview.html",
            repository,
            period=period,
            dates=periods.describe(since, None),
            metrics=measured,
            trend=charts.trend(steps, counts),
            waiting=waiting[0],
            waiting_count=waiting[1],
            latest=latest[0],
            watched=[f"--repo={name}" for name in context.settings.repositories],
            no_nats=troubles.get("no_nats"),
            trouble=troubles
            | {"paused": await ask(pool, queries.paused), "held_back": await ask(pool, queries.held_back)},
        )

    @get("/failures")
    async def failures(
        request: Asked,
        repository: Text = None,
        branch: Text = None,
        status: Text = None,
        category: Text = None,
        issue: Number = None,
        since: Text = None,
        q: Text = None,
        before: Cursor = None,
        after: Cursor = None,
    ) -> Response[str]:
        status = _one_of("status", status, dict.fromkeys([*formatting.OUTCOMES, *Status]))
        statuses = UNDER_WAY if status == "under-way" else (status,) if status and status != "waiting" else ()
        scope = Scope(repository, _one_of("category", category, list(Category)), _since(since))
        search = queries.Search(scope, branch, statuses, None, issue, q, waiting=status == "waiting")
        found = await ask(pool, queries.page, search, before=before, after=after, limit=PAGE)
        return await render(request, "failures.html", repository, found=found, most_counted=queries.MAX_COUNTED)

    @get("/tests")
    async def flaky_tests(request: Asked, repository: Text = None, period: Text = None) -> Response[str]:
        period = _one_of("period", period, charts.PERIODS) or "30d"
        tests = await ask(pool, flakes.ranked, Scope(repository, since=(since := _since(period))), PAGE)
        dates = periods.describe(since, None)
        return await render(request, "flakes.html", repository, period=period, dates=dates, tests=tests, most=PAGE)

    @get("/tests/{id:str}")
    async def test(request: Asked, id: FromPath[str], before: Cursor = None) -> Response[str]:
        if not (found := await ask(pool, flakes.history, id, before, PAGE)):
            raise NotFoundException("There is no such test.")
        return await render(request, "test.html", None, test=found)

    @get("/static/{name:str}")
    async def static(name: FromPath[str]) -> Response[bytes]:
        if name not in ASSETS:
            raise NotFoundException("There is no such file.")
        data = (files(__package__) / "static" / name).read_bytes()
        return Response(data, media_type=ASSETS[name], headers={"Cache-Control": "max-age=600"})

    def sorry(request: Asked, error: Exception) -> Response[str]:  # not a partial, which Litestar would copy
        return errors.page(pages, request, error)

    handlers = [overview, failures, flaky_tests, test, *failure_routes.handlers(bus, pool, pages)]
    guarded = Router("/", route_handlers=handlers, guards=[token_guard(context.settings)])
    return Router("/", route_handlers=[guarded, static], exception_handlers={Exception: sorry}, include_in_schema=False)


def _one_of(name: str, value: str | None, choices: Collection[str]) -> str | None:
    if value and value.lower() not in choices:
        raise errors.BadParameter(name, f"“{value[:40]}” is not a {name}. The choices are {', '.join(choices)}")
    return value and value.lower()


def _since(text: str | None) -> datetime | None:
    try:
        return moment("since", text)
    except Problem:
        advice = "is not a time. Give a date, such as 2026-01-31, or an age, such as 12h or 7d"
        raise errors.BadParameter("since", f"“{str(text)[:40]}” {advice}") from None
