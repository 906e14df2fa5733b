"""A failure's page and its logs."""

import asyncio
from typing import Annotated, Any

from litestar import Request, Response, get
from litestar.exceptions import NotFoundException
from litestar.handlers import HTTPRouteHandler
from litestar.params import FromPath, QueryParameter

from cimend.bus.connection import Bus
from cimend_ledger import queries
from cimend_ledger.api import Text
from cimend_ledger.database import Pool, ask
from cimend_ledger.pages import listing, timeline
from cimend_ledger.pages.rendering import Pages
from cimend_ledger.records import Record

Asked = Request[Any, Any, Any]


def handlers(bus: Bus, pool: Pool, pages: Pages) -> list[HTTPRouteHandler]:
    async def record_of(id: str) -> Record:
        if not (record := await ask(pool, queries.failure, id)):
            raise NotFoundException("There is no such failure.")
        return record

    async def blob(digest: str | None) -> bytes | None:
        return await bus.blobs.get(digest) if digest else None

    @get("/failures/{id:str}")
    async def failure(request: Asked, id: FromPath[str]) -> Response[str]:
        record = await record_of(id)
        history = record.history
        digests = list({attempt.patch for each in history.rounds for attempt in each.attempts if attempt.patch})
        log, *patches = await asyncio.gather(*map(blob, (history.failure.log, *digests)))
        return pages.render(
            request,
            "failure.html",
            record=record,
            history=history,
            timeline=timeline.of(record),
            log=None if log is None else await asyncio.to_thread(listing.around_evidence, log, history),
            kept=listing.of_evidence(history),
            diffs={digest: listing.diff(patch) for digest, patch in zip(digests, patches, strict=True) if patch},
        )

    @get("/failures/{id:str}/log")
    async def log(
        request: Asked, id: FromPath[str], of: Text = None, line: Annotated[int, QueryParameter(ge=1, le=2**40)] = 1
    ) -> Response[str]:
        history = (await record_of(id)).history
        checks = {check.log: check for each in history.rounds for attempt in each.attempts for check in attempt.checks}
        if of and of not in checks:
            raise NotFoundException("This failure has no such check.")
        if (data := await blob(of or history.failure.log)) is None:
            raise NotFoundException("This log has expired.")
        shown = await asyncio.to_thread(listing.page, data, line, None if of else history)
        return pages.render(request, "log.html", history=history, check=checks.get(of or ""), log=shown)

    return [failure, log]
