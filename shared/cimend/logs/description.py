"""Describing a failure once its lines are chosen: the summary, the evidence, the tests and the files."""

from collections.abc import Sequence

from cimend.events.enums import Category
from cimend.events.findings import LineRange, Location
from cimend.logs import diffs, fingerprint, steps, unknown_tool
from cimend.logs.hits import Hit
from cimend.logs.text import Log
from cimend.logs.workspace_paths import in_repository

MAX_EVIDENCE = 12
TEXT_CHARACTERS = 400


def diff(
    log: Log, ranges: Sequence[LineRange], headline: int | None, lead: Hit | None, category: Category
) -> list[int]:
    """A test's diff is of values, and a linter that names a rule has said what is wrong."""
    is_lint = category is Category.LINT
    may_diff = category is Category.UNKNOWN or (is_lint and not (lead and {"line", "code"} <= lead.found.keys()))
    if not (headline and may_diff):
        return []
    return diffs.around(log, ranges, (headline, lead.last if lead else headline), is_lint)


def evidence(
    log: Log, headline: int | None, lead: Hit | None, errors: Sequence[Hit], chosen: Sequence[int]
) -> list[int]:
    if not headline:
        return []
    numbers = [headline, *([lead.last] if lead else [])]
    numbers += [number for hit in errors for number in (hit.number, hit.last)]
    if not errors:
        numbers += chosen[:2]
        numbers += [n for n in range(headline + 1, headline + 4) if log.line(n)[:1].isspace()]
    return list(dict.fromkeys([*numbers, *chosen]))[:MAX_EVIDENCE]


def summary(log: Log, step: steps.Step, headline: int | None, lead: Hit | None, errors: Sequence[Hit]) -> str:
    if not headline:
        return (log.unreadable or "").capitalize()
    found = lead.found if lead else {}
    said = log.text(headline).removeprefix("##[error]").strip()
    if lead and (test := fingerprint.test_name(lead)):
        said = f"{test} fails" + (f": {found['message']}" if "message" in found else "")
    elif lead and "file" in found:
        place = ":".join(filter(None, (_path(found["file"]), found.get("line"))))
        what = " ".join(filter(None, (found.get("code"), found.get("message"))))
        said = f"{place}: {what or f'{lead.rule.tool} rejects it'}"
    elif above := unknown_tool.heading(log, step, headline):
        said = f"{_path(log.text(above)).rstrip(':')}: {said}"
    others = len(failed_tests(errors) or locations(errors)) - 1
    return said[:TEXT_CHARACTERS] + (f" (and {others} more)" if others > 0 else "")


def failed_tests(hits: Sequence[Hit]) -> tuple[str, ...]:
    """Returns the failed tests' names. A runner may name a test both briefly and in full, and the full name wins."""
    named = [hit for hit in hits if "test" in hit.found]
    names = map(fingerprint.test_name, [hit for hit in named if not hit.rule.brief] or named)
    return tuple(dict.fromkeys(name[:TEXT_CHARACTERS] for name in names if name))


def locations(errors: Sequence[Hit]) -> tuple[Location, ...]:
    places = dict.fromkeys(
        Location(
            _path(hit.found["file"]),
            int(line) if (line := hit.found.get("line", "")[:9]).isdecimal() else None,
        )
        for hit in errors
        if "file" in hit.found
    )
    exact = {place.path for place in places if place.line}
    places = {place: None for place in places if place.line or place.path not in exact}
    # One place in every file comes first, so that the limit leaves out as few files as it can.
    firsts = {place.path: place for place in reversed(places)}
    return tuple(sorted(places, key=lambda place: firsts[place.path] is not place))


def _path(name: str) -> str:
    return in_repository(name)[:TEXT_CHARACTERS]
