"""Which page is where, and what each is given."""

import asyncio
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any

from litestar import Request, Response, Router, get
from litestar.exceptions import NotFoundException
from litestar.params import FromPath

from cimend.bus import alarms
from cimend.bus.streams import OUTAGES
from cimend.projections.failure_history import UNDER_WAY
from cimend.server import web
from cimend.server.auth import token_guard
from cimend.server.service import Context
from cimend_ledger import metrics, queries
from cimend_ledger.api import Cursor, Number, Text
from cimend_ledger.database import Pool, ask
from cimend_ledger.filters import Scope, moment
from cimend_ledger.pages import charts, failure_routes
from cimend_ledger.pages.rendering import Pages

WAITING_SHOWN, LATEST_SHOWN, PAGE = 6, 6, 50
NATS_SECONDS = 1
ASSETS = {
    "style.css": "text/css",
    "failure.css": "text/css",
    "failure.js": "text/javascript",
    "live.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}

Asked = Request[Any, Any, Any]


def router(context: Context, pool: Pool) -> Router:
    bus, pages = context.bus, Pages(context)

    async def trouble() -> dict[str, Any]:
        try:
            async with asyncio.timeout(NATS_SECONDS):
                return {
                    "dead_letters": await bus.dead_letters.count(),
                    "no_sandbox": await bus.alarms.reason(alarms.SANDBOX),
                    "no_polling": await bus.alarms.reason(alarms.POLLING),
                }
        except (TimeoutError, *OUTAGES):
            return {"no_nats": True}

    @get("/")
    async def overview(request: Asked, repository: Text = None, period: Text = None) -> Response[str]:
        period = period if period in charts.PERIODS else "30d"
        steps = charts.Steps.of(period, datetime.now(UTC))
        scope = Scope(repository, since=steps.first)
        measured, counts, waiting, latest, names, troubles = await asyncio.gather(
            ask(pool, metrics.measure, scope),
            ask(pool, queries.trend, scope, steps.first, steps.length),
            ask(pool, queries.waiting, repository, WAITING_SHOWN),
            ask(pool, queries.failures, queries.Search(Scope(repository)), before=None, limit=LATEST_SHOWN),
            ask(pool, queries.repositories),
            trouble(),
        )
        return pages.render(
            request,
            "overview.html",
            period=period,
            metrics=measured,
            trend=charts.trend(steps, counts),
            waiting=waiting[0],
            waiting_count=waiting[1],
            latest=latest[0],
            repositories=names,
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
    ) -> Response[str]:
        statuses = UNDER_WAY if status == "under-way" else (status,) if status and status != "waiting" else ()
        scope = Scope(repository, category, moment("since", since))
        search = queries.Search(scope, branch, statuses, None, issue, q, waiting=status == "waiting")
        found, cursor = await ask(pool, queries.failures, search, before=before, limit=PAGE)
        names = await ask(pool, queries.repositories)
        return pages.render(request, "failures.html", records=found, older=cursor, repositories=names)

    @get("/static/{name:str}")
    async def static(name: FromPath[str]) -> Response[bytes]:
        if name not in ASSETS:
            raise NotFoundException("There is no such file.")
        data = (files(__package__) / "static" / name).read_bytes()
        return Response(data, media_type=ASSETS[name], headers={"Cache-Control": "max-age=600"})

    def sorry(request: Asked, error: Exception) -> Response[str]:
        status, message = web.explain(request, error)
        return pages.render(request, "sign-in.html" if status == 401 else "sorry.html", status, message=message)

    handlers = [overview, failures, *failure_routes.handlers(bus, pool, pages)]
    guarded = Router("/", route_handlers=handlers, guards=[token_guard(context.settings)])
    return Router("/", route_handlers=[guarded, static], exception_handlers={Exception: sorry}, include_in_schema=False)
