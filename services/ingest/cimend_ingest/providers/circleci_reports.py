"""The test results that a job of CircleCI has stored with `store_test_results`."""

import asyncio

import msgspec

from cimend.core.errors import Problem
from cimend.core.values import Value
from cimend.evidence import cases, dialects
from cimend.evidence.dialects import Case
from cimend.evidence.found import Evidence
from cimend.http.circleci import CircleCIClient
from cimend.http.responses import unless_gone

MAX_PAGES = 200


class _Test(Value):
    name: str | None = None
    classname: str | None = None
    file: str | None = None
    result: str | None = None
    message: str | None = None  # the failure's whole text
    run_time: float | str | None = None


class _Page(Value):
    items: tuple[_Test, ...] = ()
    next_page_token: str | None = None


async def fetch(api: CircleCIClient, slug: str, number: int) -> Evidence:
    listed: list[Case] = []
    params: dict[str, str] = {}
    for _ in range(MAX_PAGES):
        page = msgspec.convert(await unless_gone(api.get(f"v2/project/{slug}/{number}/tests", **params)) or {}, _Page)
        listed += map(_case, page.items)
        if not page.next_page_token:
            return Evidence(await asyncio.to_thread(cases.results, listed))
        params = {"page-token": page.next_page_token}
    raise Problem(f"the test results have more than {MAX_PAGES} pages")


def _case(test: _Test) -> Case:
    return Case(
        (test.classname or "").strip(),
        (test.name or "").strip(),
        dialects.seconds(test.run_time),
        test.file or "",
        dialects.fault("", test.message or "") if test.result in ("failure", "error") else None,
        is_skipped=test.result == "skipped",
    )
