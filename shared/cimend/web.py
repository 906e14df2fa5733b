"""What every HTTP route shares: the token, and errors as one line of JSON."""

import hmac
from collections.abc import Sequence
from typing import Any

import structlog
from litestar import Litestar, Request, Response, get
from litestar.connection import ASGIConnection
from litestar.exceptions import HTTPException, NotAuthorizedException, ServiceUnavailableException
from litestar.handlers import BaseRouteHandler
from litestar.types import Guard

from cimend.bus.connection import Bus
from cimend.bus.streams import OUTAGES
from cimend.errors import Problem, Unavailable
from cimend.service import Service
from cimend.settings import Settings

logger = structlog.get_logger()


def token_guard(settings: Settings) -> Guard:
    if not settings.api_token:
        raise Problem("set CIMEND_API_TOKEN: the API always needs a token, on loopback too")
    expected = settings.api_token.encode()

    async def guard(connection: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler) -> None:
        scheme, _space, offered = connection.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            # A link may carry the token, but only to read.
            offered = connection.query_params.get("token", "") if connection.scope.get("method") == "GET" else ""
        if not hmac.compare_digest(offered.encode(), expected):
            raise NotAuthorizedException("a valid bearer token is needed (CIMEND_API_TOKEN)")

    return guard


def application(bus: Bus, services: Sequence[Service]) -> Litestar:
    @get("/healthz", include_in_schema=False)
    async def healthz() -> dict[str, str]:
        if bus.client.is_closed:
            raise ServiceUnavailableException("the connection to NATS is closed for good")
        return {"status": "ok"}

    @get("/readyz", include_in_schema=False)
    async def readyz() -> dict[str, str]:
        if not bus.client.is_connected:
            raise ServiceUnavailableException("NATS is not connected")
        if not all([await service.ready() for service in services]):
            raise ServiceUnavailableException("Postgres is not answering")
        return {"status": "ready"}

    return Litestar(
        [healthz, readyz, *(route for service in services for route in service.routes)],
        exception_handlers={Exception: _explain},
        logging_config=None,
        openapi_config=None,
    )


def _explain(request: Request[Any, Any, Any], error: Exception) -> Response[dict[str, str]]:
    if isinstance(error, HTTPException):
        faults = error.extra if isinstance(error.extra, list) else []
        detail = "; ".join(f"{fault.get('key')}: {fault.get('message')}" for fault in faults)
        return Response({"error": detail or error.detail}, status_code=error.status_code)
    if isinstance(error, Problem):
        return Response({"error": str(error)}, status_code=400)
    if isinstance(error, (Unavailable, *OUTAGES)):
        message = str(error) if isinstance(error, Unavailable) else "NATS is not answering"
        return Response({"error": message}, status_code=503, headers={"Retry-After": "5"})
    logger.error("request failed", path=request.url.path, exc_info=error)
    return Response({"error": "cimend failed; its log says why"}, status_code=500)
