"""The ledger's routes."""

from typing import Annotated, Any

from litestar import Router, get
from litestar.exceptions import NotFoundException
from litestar.params import FromPath, FromQuery, QueryParameter

from cimend.service import Context
from cimend.story import Status
from cimend.web import token_guard
from cimend_ledger import queries
from cimend_ledger.database import Pool, session

Text = Annotated[str | None, QueryParameter(pattern=r"^[^\x00]*$")]


def router(context: Context, pool: Pool) -> Router:
    @get("/failures")
    async def failures(
        repository: Text = None,
        branch: Text = None,
        status: FromQuery[Status | None] = None,
        before: Annotated[int | None, QueryParameter(ge=1, le=2**62)] = None,
        limit: Annotated[int, QueryParameter(ge=1, le=500)] = 100,
    ) -> dict[str, Any]:
        async with session(pool) as connection:
            found, cursor = await queries.failures(
                connection,
                before=before,
                limit=limit,
                repository_name=repository,
                branch=branch,
                status=status,
            )
        return {"failures": found, "next": cursor}

    @get("/failures/{id:str}")
    async def failure(id: FromPath[str]) -> dict[str, Any]:
        async with session(pool) as connection:
            found = await queries.failure(connection, id) if id.isalnum() else None
        if not found:
            raise NotFoundException("no such failure")
        return found

    return Router("/api", route_handlers=[failures, failure], guards=[token_guard(context.settings)])
