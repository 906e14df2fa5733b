"""A failure's page, its logs and its patches."""

import asyncio
from collections import OrderedDict
from contextlib import suppress
from typing import Annotated, Any

from litestar import Request, Response, get
from litestar.exceptions import NotFoundException
from litestar.handlers import HTTPRouteHandler
from litestar.params import FromPath, QueryParameter

from cimend.bus.blobs import Blobs
from cimend.bus.connection import Bus
from cimend.bus.streams import OUTAGES
from cimend.events.findings import CheckResult
from cimend.projections.failure_history import FailureHistory
from cimend.wording import diagnosis, hand_over
from cimend.wording.proof import PROOF_LOCATIONS
from cimend_ledger import local_fixes, queries, related
from cimend_ledger.api import Text
from cimend_ledger.database import Pool, ask
from cimend_ledger.pages import diffs, listing, outcome, taking, timeline
from cimend_ledger.pages.rendering import HEADERS, Pages
from cimend_ledger.records import Record

EXCERPTS_KEPT = 32

Asked = Request[Any, Any, Any]
LineNumber = Annotated[int | None, QueryParameter(ge=1, le=2**40)]


class _Excerpts:
    """An open page asks again every second, and a log may have 128 MB, so the latest excerpts are kept."""

    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs
        self._kept: OrderedDict[object, listing.Excerpts] = OrderedDict()

    async def of(self, history: FailureHistory) -> listing.Excerpts | None:
        failure = history.failure
        if not (checksum := await self._blobs.bucket.checksum(failure.log)):
            return None
        if not (found := self._kept.pop(key := (checksum, failure.reading, _quotes(history)), None)):
            if (log := await self._blobs.get(failure.log)) is None:
                return None
            found = await asyncio.to_thread(listing.excerpts, log, failure.reading, _quotes(history))
        self._kept[key] = found
        if len(self._kept) > EXCERPTS_KEPT:
            self._kept.popitem(last=False)
        return found


def handlers(bus: Bus, pool: Pool, pages: Pages) -> list[HTTPRouteHandler]:
    excerpts = _Excerpts(bus.blobs)

    async def record_of(id: str) -> Record:
        if not (record := await ask(pool, queries.failure, id)):
            raise NotFoundException("There is no such failure.")
        return record

    async def diffs_of(record: Record) -> dict[str, diffs.Diff]:
        stored = await asyncio.gather(*map(bus.blobs.get, record.patches))
        found = {digest: data for digest, data in zip(record.patches, stored, strict=True) if data}
        return {digest: await asyncio.to_thread(diffs.read, data) for digest, data in found.items()}

    async def stored_for(record: Record) -> tuple[listing.Excerpts | None, dict[str, diffs.Diff]] | None:
        """Returns None while NATS is down. The rest of the page needs only Postgres."""
        with suppress(*OUTAGES):
            if bus.client.is_connected:
                return await asyncio.gather(excerpts.of(record.history), diffs_of(record))
        return None

    @get("/failures/{id:str}")
    async def failure(request: Asked, id: FromPath[str]) -> Response[str]:
        record = await record_of(id)
        history = record.history
        stored, local, others = await asyncio.gather(
            stored_for(record),
            local_fixes.inspect(history.failure, record.fixed_in.fix if record.fixed_in else None),
            ask(pool, related.find, record),
        )
        log, shown = stored or (None, {})
        is_gone = "has expired" if stored else "cannot be read until NATS is back"
        to_take = outcome.standing_fix(record, local)
        return pages.render(
            request,
            "failure.html",
            record=record,
            history=history,
            state=(state := outcome.of(record, local)),
            proof_locations=PROOF_LOCATIONS,
            hand_over=hand_over.of(history, pages.context.command) if state.is_handed_over else None,
            to_take=to_take,
            steps=to_take and taking.steps(to_take, local, shown.get(taking.patch_of(to_take) or ""), is_gone),
            no_nats=stored is None,
            is_gone=is_gone,
            verdict=history.analysis and diagnosis.verdict(history.analysis.diagnosis),
            related=others,
            timeline=timeline.of(record),
            log=log or listing.without_log(history.failure.reading),
            has_log=log is not None,
            diffs=shown,
            file_name=taking.file_name,
        )

    @get("/failures/{id:str}/log")
    async def log(request: Asked, id: FromPath[str], check: Text = None, line: LineNumber = None) -> Response[str]:
        record = await record_of(id)
        history, (ran, result) = record.history, _check(record, check) if check else ("", None)
        if (data := await bus.blobs.get(result.log if result else history.failure.log)) is None:
            raise NotFoundException("This log has expired.")
        reading = None if result else history.failure.reading
        shown = await asyncio.to_thread(listing.page, data, line, reading, _quotes(history))
        return pages.render(request, "log.html", history=history, check=result, ran=ran, reading=reading, log=shown)

    @get("/failures/{id:str}/patches/{digest:str}")
    async def patch(id: FromPath[str], digest: FromPath[str]) -> Response[bytes]:
        if digest not in (await record_of(id)).patches:
            raise NotFoundException("This failure has no such patch.")
        if (data := await bus.blobs.get(digest)) is None:
            raise NotFoundException("This patch has expired.")
        saved = {"Content-Disposition": f'attachment; filename="{taking.file_name(digest)}"'}
        return Response(data, media_type="application/octet-stream", headers=HEADERS | saved)

    return [failure, log, patch]


def _quotes(history: FailureHistory) -> tuple[str, ...]:
    analysis = history.analysis
    return analysis.diagnosis.evidence if analysis and diagnosis.is_by_model(analysis.diagnosis) else ()


def _check(record: Record, place: str) -> tuple[str, CheckResult]:
    """A check is named by its round, its try and its position, since two checks may have printed the same."""
    rounds = record.latest.rounds
    for round, history in enumerate(rounds, 1):
        for position, attempt in enumerate(history.attempts, 1):
            for number, check in enumerate(attempt.checks, 1):
                if place == f"{round}.{position}.{number}":
                    return f"round {round}, " * (len(rounds) > 1) + f"try {attempt.number}", check
    raise NotFoundException("This failure has no such check.")
