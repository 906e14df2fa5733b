"""Turning a template into a page in which nothing that came from a log can act."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from litestar import MediaType, Request, Response

from cimend.events.enums import Category
from cimend.projections.flake_proof import MAX_AT_ONCE
from cimend.server.auth import Token
from cimend.server.service import Context
from cimend.wording import flaky_tests
from cimend_ledger.flake_rows import LONGEST_WAIT
from cimend_ledger.pages import charts, formatting, outages

if TYPE_CHECKING:
    import jinja2

HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",  # a link may carry the token
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_MISLEADING = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


@dataclass(frozen=True)
class Pages:
    context: Context

    @cached_property
    def token(self) -> Token:
        return Token.of(self.context.settings)

    def render(self, request: Request[Any, Any, Any], name: str, status: int = 200, **values: Any) -> Response[str]:
        asked = {key: value for key, value in request.query_params.items() if value and key != "token"}

        def link(path: str = request.url.path, **changes: object) -> str:
            query = urlencode({key: value for key, value in (asked | changes).items() if value})
            return f"{path}?{query}" if query else path

        common = {
            "asked": asked,
            "link": link,
            "path": request.url.path,
            "jaeger": self.context.settings.jaeger_url,
            "command": self.context.command,  # command("replay", id) works as pasted
            "is_local": self.context.local,
            "outage": self._outage(values.get("no_nats")) if status == 200 else None,
        }
        page = _templates().get_template(name).render(common | values, now=datetime.now(UTC), request=request)
        secure = request.headers.get("x-forwarded-proto", request.url.scheme) == "https"
        cookies = [self.token.cookie(secure)] if "token" in request.query_params and self.token.admits(request) else []
        page = _MISLEADING.sub("\ufffd", page)
        return Response(page, status_code=status, media_type=MediaType.HTML, headers=HEADERS, cookies=cookies)

    def _outage(self, no_nats: bool | None) -> tuple[str, str] | None:
        is_down = no_nats or not self.context.bus.client.is_connected
        return outages.storage(self.context) or (outages.down(self.context, "NATS") if is_down else None)


@cache
def _templates() -> "jinja2.Environment":
    import jinja2  # only when a page is first asked for: `cimend run` never does

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= formatting.FILTERS
    environment.globals |= {"formatting": formatting, "charts": charts, "categories": list(Category)}
    environment.globals |= {"flaky_tests": flaky_tests, "MAX_AT_ONCE": MAX_AT_ONCE, "LONGEST_WAIT": LONGEST_WAIT}
    return environment
