"""An error as a page: what is wrong and what to do, in plain words. The transport's details go to the log."""

from dataclasses import dataclass
from typing import Any, Literal

from litestar import Request, Response
from litestar.exceptions import HTTPException, ValidationException

from cimend.core.errors import Problem
from cimend.server import web
from cimend.server.service import Context
from cimend_ledger.database import PostgresUnavailable
from cimend_ledger.pages import outages
from cimend_ledger.pages.rendering import Pages


class BadParameter(Problem):
    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


@dataclass(frozen=True)
class Explained:
    what: str
    advice: str = ""
    parameters: tuple[str, ...] = ()  # the page can be shown without these


def page(pages: Pages, request: Request[Any, Any, Any], error: Exception) -> Response[str]:
    status, message = web.explain(request, error)
    if status == 401:
        return pages.render(request, "sign-in.html", status)
    problem = _explain(pages.context, error, status, message)
    return pages.render(request, "sorry.html", status, problem=problem, will_pass=status == 503)


def _explain(context: Context, error: Exception, status: int, message: str) -> Explained:
    if status == 503:
        server: Literal["Postgres", "NATS"] = "Postgres" if isinstance(error, PostgresUnavailable) else "NATS"
        return Explained(*(outages.storage(context) or outages.down(context, server)))
    if status == 500:
        return Explained("cimend could not make this page.", "That is a fault in cimend. The server's log says why.")
    if isinstance(error, BadParameter):
        return Explained("This address cannot be used.", _sentence(message), (error.name,))
    if isinstance(error, ValidationException):
        names = tuple(str(each.get("key")) for each in error.extra) if isinstance(error.extra, list) else ()
        advice = f"The page cannot use the value of {' and '.join(f'“{name}”' for name in names) or 'a parameter'}."
        return Explained("This address cannot be used.", f"{advice} The link may have been cut or mistyped.", names)
    if isinstance(error, HTTPException) and error.detail in ("Not Found", "Method Not Allowed"):  # Litestar's own
        return Explained("There is no page at this address.", "The link may have been cut or mistyped.")
    return Explained(_sentence(message))


def _sentence(message: str) -> str:
    return f"{message[:1].upper()}{message[1:].removesuffix('.')}."
