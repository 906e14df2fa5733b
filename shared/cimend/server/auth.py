"""Who may use the API and the pages."""

import hashlib
import hmac
from dataclasses import dataclass
from typing import Any

from litestar.connection import ASGIConnection
from litestar.datastructures import Cookie
from litestar.exceptions import NotAuthorizedException
from litestar.handlers import BaseRouteHandler
from litestar.types import Guard

from cimend.api import ci_token
from cimend.config.settings import Settings
from cimend.core.errors import Problem

COOKIE_SECONDS = 30 * 86_400


@dataclass(frozen=True)
class Token:
    text: str

    @classmethod
    def of(cls, settings: Settings) -> "Token":
        if not settings.api_token:
            raise Problem("set CIMEND_API_TOKEN: the API always needs a token, on loopback too")
        return cls(settings.api_token)

    def cookie(self, secure: bool = False) -> Cookie:
        """Returns a read-only cookie. It hides the token, since a browser sends cookies to every port of a host."""
        name, value = (hmac.new(self.text.encode(), use, hashlib.sha256).hexdigest() for use in (b"name", b"pages"))
        return Cookie(f"cimend_{name[:8]}", value=value, httponly=True, secure=secure, max_age=COOKIE_SECONDS)

    def admits(self, connection: ASGIConnection[Any, Any, Any, Any]) -> bool:
        if (bearer := _bearer(connection)) is not None:
            return _same(bearer, self.text)
        if connection.scope.get("method") != "GET":  # a link or a cookie may only read
            return False
        cookie = self.cookie()
        in_link, in_cookie = connection.query_params.get("token", ""), connection.cookies.get(cookie.key, "")
        return _same(in_link.strip(), self.text.strip()) or _same(in_cookie, str(cookie.value))

    def reporting_for(self, connection: ASGIConnection[Any, Any, Any, Any]) -> str | None:
        """Returns the repository of the request's CI job token, or None if it has no valid one."""
        bearer = _bearer(connection) or ""
        name = ci_token.claimed_repository(bearer)
        return name if name and _same(bearer, ci_token.make(self.text, name)) else None


def _bearer(connection: ASGIConnection[Any, Any, Any, Any]) -> str | None:
    scheme, _, bearer = connection.headers.get("authorization", "").partition(" ")
    return bearer.strip() if scheme.lower() == "bearer" else None


def _same(offered: str, expected: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), expected.encode())


def token_guard(settings: Settings, *, admit_ci_jobs: bool = False) -> Guard:
    token = Token.of(settings)

    async def guard(connection: ASGIConnection[Any, Any, Any, Any], _: BaseRouteHandler) -> None:
        if not (token.admits(connection) or (admit_ci_jobs and token.reporting_for(connection))):
            raise NotAuthorizedException("a valid bearer token is needed (CIMEND_API_TOKEN)")

    return guard
