"""What every HTTP route shares: health, metrics, the API's description, and errors as one line of JSON."""

import asyncio
import math
from collections.abc import Awaitable, Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

import prometheus_client
import structlog
from litestar import Litestar, Request, Response, get
from litestar.connection import ASGIConnection
from litestar.exceptions import HTTPException, MethodNotAllowedException, NotFoundException, ServiceUnavailableException
from litestar.exceptions.http_exceptions import RequestEntityTooLarge
from litestar.handlers import BaseRouteHandler
from litestar.openapi import OpenAPIConfig
from litestar.openapi.spec import Components, SecurityScheme
from litestar.types import ControllerRouterHandler

from cimend.bus.streams import OUTAGES
from cimend.config.settings import Settings
from cimend.core import disk
from cimend.core.errors import Problem, Unavailable
from cimend.observability import prometheus
from cimend.server.auth import token_guard
from cimend.server.service import Context, Service

MEASURE_SECONDS = 2
ERROR = {
    "description": "400 for a bad request, 401 without the token or signature, 404, 413, or 503 in an outage",
    "content": {"application/json": {"schema": {"type": "object", "properties": {"error": {"type": "string"}}}}},
}

logger = structlog.get_logger()


def application(context: Context, services: Sequence[Service]) -> Litestar:
    settings, bus = context.settings, context.bus

    async def refuse_writes_without_room(request: Request[Any, Any, Any]) -> None:
        if request.method == "POST" and (why := disk.shortage(*context.folders)):
            raise Unavailable(why)

    @get("/healthz", include_in_schema=False)
    async def healthz() -> dict[str, str]:
        if bus.client.is_closed:
            raise ServiceUnavailableException("the connection to NATS is closed for good")
        return {"status": "ok"}

    @get("/readyz", include_in_schema=False)
    async def readyz() -> dict[str, str]:
        if why := context.storage_trouble:
            raise ServiceUnavailableException(why)
        if not bus.client.is_connected:
            raise ServiceUnavailableException("NATS is not connected")
        if not all([await service.ready() for service in services]):
            raise ServiceUnavailableException("Postgres is not answering")
        return {"status": "ready"}

    @get("/metrics", include_in_schema=False)
    async def metrics() -> Response[bytes]:
        prometheus.NATS_UP.set(bus.client.is_connected)
        prometheus.STORAGE_UP.set(not context.storage_trouble)
        await asyncio.gather(
            *(_measure(prometheus.QUEUE_DEPTH.labels(s.name), s.queue_depth()) for s in services),
            *(_measure(prometheus.DEAD_LETTERS.labels(s.name), bus.dead_letters.count(s.name)) for s in services),
        )
        return Response(prometheus_client.generate_latest(), media_type="text/plain; version=0.0.4")

    error_page = next((service.error_page for service in services if service.error_page), None)

    def answer(request: Request[Any, Any, Any], error: Exception) -> Response[Any]:
        is_browser = "text/html" in request.headers.get("accept", "") and not request.url.path.startswith("/api/")
        is_stray = isinstance(error, NotFoundException | MethodNotAllowedException)
        return error_page(request, error) if error_page and is_browser and is_stray else _as_json(request, error)

    routes = [route for service in services for route in service.routes]
    described = [_description(routes, settings)] if routes else []
    return Litestar(
        [healthz, readyz, metrics, *described, *routes],
        before_request=refuse_writes_without_room,
        exception_handlers={Exception: answer},
        logging_config=None,
        openapi_config=None,
    )


async def _measure(gauge: prometheus_client.Gauge, answer: Awaitable[int]) -> None:
    try:
        gauge.set(await asyncio.wait_for(answer, MEASURE_SECONDS))
    except (Unavailable, TimeoutError, *OUTAGES):
        gauge.set(math.nan)  # unknown, which is neither zero nor the last value


def _description(routes: Sequence[ControllerRouterHandler], settings: Settings) -> ControllerRouterHandler:
    @cache
    def describe() -> dict[str, Any]:
        bearer = Components(security_schemes={"token": SecurityScheme("http", scheme="bearer")})
        config = OpenAPIConfig(
            "cimend", version("cimend"), components=bearer, security=[{"token": []}], use_handler_docstrings=True
        )
        # A separate application, built on first use, since it is slow and would add routes that load scripts.
        schema = Litestar(routes, openapi_config=config, logging_config=None).openapi_schema.to_schema()
        for operation in (operation for path in schema["paths"].values() for operation in path.values()):
            operation["responses"].pop("400", None)  # Litestar's own shape, which `_as_json` replaces
            operation["responses"]["default"] = ERROR
        return schema

    @get("/api/openapi.json", guards=[token_guard(settings)])
    async def description() -> dict[str, Any]:
        return describe()

    return description


async def no_unknown_parameters(connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler) -> None:
    """A route guard that rejects unknown query parameters, so that a mistyped filter does not select everything."""
    known = handler.parsed_fn_signature.parameters
    if unknown := [name for name in connection.query_params if name not in (*known, "token")]:
        raise Problem(f"{unknown[0][:40]}: no such parameter; this route takes {', '.join(known) or 'none'}")


def explain(request: Request[Any, Any, Any], error: Exception) -> tuple[int, str]:
    """Returns the HTTP status for an error, and a one-line message for a person."""
    if isinstance(error, RequestEntityTooLarge):
        limit = request.route_handler.resolve_request_max_body_size() or 0
        size = f"{limit >> 20} MB" if limit >> 20 else f"{limit // 1000} kB"
        return 413, f"the body is larger than this route's limit of {size}"
    if isinstance(error, RecursionError) and "while deserializing" in str(error):  # msgspec's words
        return 400, "the body is nested too deeply"
    if isinstance(error, HTTPException):
        faults = error.extra if isinstance(error.extra, list) else []
        return error.status_code, "; ".join(
            f"{each.get('key')}: {each.get('message')}" for each in faults
        ) or error.detail
    if isinstance(error, Problem):
        return 400, str(error)
    if isinstance(error, (Unavailable, *OUTAGES)):
        return 503, str(error) if isinstance(error, Unavailable) else "NATS is not answering"
    logger.error("request failed", path=request.url.path, exc_info=error)
    return 500, "cimend failed; its log says why"


def _as_json(request: Request[Any, Any, Any], error: Exception) -> Response[dict[str, str]]:
    status, message = explain(request, error)
    return Response({"error": message}, status_code=status, headers={"Retry-After": "5"} if status == 503 else {})
