"""Applying the rules to a log, to get its headline, errors, excerpt, category and fingerprint."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from cimend.core.errors import Problem
from cimend.events.enums import Category
from cimend.events.findings import Line, Location, Reading
from cimend.events.repository_settings import Role, Rule
from cimend.logs import diffs, excerpt, fingerprint, patterns, steps, verdict
from cimend.logs.hits import Finder, Hit
from cimend.logs.rules import expression, rulebook
from cimend.logs.shapes import Baseline
from cimend.logs.text import Log, clean

BUDGET = 8000
MAX_EVIDENCE = 12
MAX_LISTED = 500  # tests, and files
TEXT_CHARACTERS = 400

# Where providers check a repository out.
_WORKSPACE = re.compile(
    r"^(?:file://)?(?:(?:/home/runner/work|/Users/runner/work|/__w|[A-Z]:/a|/builds|/(?:home|Users)/travis/build)"
    r"/[^/]+/[^/]+|/github/workspace|/home/circleci/[^/]+|/.*?/workspace/[^/]+)/|^\./"
)


@dataclass(frozen=True)
class Known:
    """What the caller knows beyond the log."""

    command: str = ""
    failing_line: int | None = None  # any line of the failing step
    baseline: Log | None = None  # of the same job, when it last passed
    rules: tuple[Rule, ...] = ()  # the repository's own


def read(log: Log, known: Known = Known(), budget: int = BUDGET) -> Reading:
    layout, baseline = steps.lay_out(log, known.failing_line), Baseline(known.baseline)
    command = known.command or layout.failing.command
    finder = Finder(log, rulebook(known.rules), layout, command, baseline)
    hits = finder.hits()

    last_output = _last_output_line(log, layout, hits, finder, baseline)
    lead = verdict.headline_of(hits, layout, last_output)
    headline = lead.number if lead else last_output
    errors = verdict.errors_of(hits, lead)
    causes = verdict.causes_of(hits, lead, errors)
    category, confidence = verdict.classify(hits, lead, bool(lead and finder.names_fault(lead.number)))
    around = excerpt.Surroundings(log, layout, baseline, finder.is_noise)
    tested = errors or [hit for hit in hits if hit.score >= verdict.CONFIDENT]

    ranges = excerpt.select(around, hits, headline, budget)
    # A test's diff is of values, and a linter that names a rule has said what is wrong.
    is_lint = category is Category.LINT
    may_diff = category is Category.UNKNOWN or (is_lint and not (lead and {"line", "code"} <= lead.found.keys()))
    diff = (
        diffs.around(log, ranges, (headline, lead.last if lead else headline), is_lint) if headline and may_diff else []
    )

    def line(number: int) -> Line:
        return Line(number, log.text(number)[:TEXT_CHARACTERS])

    return Reading(
        fingerprint=fingerprint.fingerprint(log, headline, causes, command),
        headline=line(headline) if headline else None,
        excerpt=ranges,
        evidence=tuple(map(line, _evidence(log, headline, lead, errors))),
        category=category,
        confidence=confidence,
        tools=tuple(dict.fromkeys(hit.rule.tool for hit in ([lead, *errors] if lead and errors else ()))),
        summary=_summary(log, headline, lead, errors),
        errors=len(errors),
        causes=tuple(fingerprint.each(log, causes)) if len(causes) <= MAX_LISTED else (),
        failed_tests=_failed_tests(tested)[:MAX_LISTED],
        locations=_locations(errors)[:MAX_LISTED],
        step=layout.failing.name[:TEXT_CHARACTERS],
        command=layout.failing.command[:20_000],
        left_out=log.left_out,
        passing=verdict.is_passing(hits, category),
        diff=tuple(map(line, diff)),
    )


def _last_output_line(
    log: Log, layout: steps.Layout, hits: Sequence[Hit], finder: Finder, baseline: Baseline
) -> int | None:
    """Returns the step's last line that is not noise or a generic summary: the headline if no rule knows the tool."""
    generic = {hit.number for hit in hits if hit.rule.role is Role.SUMMARY}
    step = layout.failing
    numbers = (n for n in range(step.last, max(step.output, step.last - 300) - 1, -1) if layout.relevance(n) == 1)
    said = [n for n in numbers if n not in generic and re.search(rb"[^\W\d]{2}|[\x80-\xff]", log.line(n))]
    fresh = (n for n in said if not finder.is_noise(log.line(n)) and log.line(n) not in baseline)
    return next(fresh, None)


def _evidence(log: Log, headline: int | None, lead: Hit | None, errors: Sequence[Hit]) -> list[int]:
    if not headline:
        return []
    numbers = [headline, *([lead.last] if lead else [])]
    numbers += [number for hit in errors for number in (hit.number, hit.last)]
    if not errors:
        numbers += [n for n in range(headline + 1, headline + 4) if log.line(n)[:1].isspace()]
    return list(dict.fromkeys(numbers))[:MAX_EVIDENCE]


def _summary(log: Log, headline: int | None, lead: Hit | None, errors: Sequence[Hit]) -> str:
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
    others = len(_failed_tests(errors) or _locations(errors)) - 1
    return said[:TEXT_CHARACTERS] + (f" (and {others} more)" if others > 0 else "")


def _failed_tests(hits: Sequence[Hit]) -> tuple[str, ...]:
    """Returns the failed tests' names. A runner may name a test both briefly and in full, and the full name wins."""
    named = [hit for hit in hits if "test" in hit.found]
    names = map(fingerprint.test_name, [hit for hit in named if not hit.rule.brief] or named)
    return tuple(dict.fromkeys(name[:TEXT_CHARACTERS] for name in names if name))


def _locations(errors: Sequence[Hit]) -> tuple[Location, ...]:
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
    return _WORKSPACE.sub("", name.strip().replace("\\", "/"))[:TEXT_CHARACTERS]


def check_rules(rules: Sequence[Rule], source: str) -> None:
    """Refuse a repository's rule that cannot be compiled, or that does not match its own example."""
    for position, rule in enumerate(rules):
        for key in ("pattern", "then", "detail", "place", "above", "seen"):
            try:
                patterns.compile(expression(getattr(rule, key) or ""))
            except ValueError as error:
                raise Problem(f"{source}: rules[{position}].{key}: {error}") from None
        if rule.example and not matches_example(rule, (rule,)):
            raise Problem(f"{source}: rules[{position}]: it does not match its example")


def matches_example(rule: Rule, own: tuple[Rule, ...] = ()) -> bool:
    """Returns whether this rule, and not an earlier one, is the one that matches a line of its example."""
    log = clean(rule.example.encode())
    finder = Finder(log, rulebook(own), steps.lay_out(log), "", Baseline())
    if rule.role is Role.NOISE:
        matched = patterns.compile(expression(rule.pattern)).search(log.line(1))
        return bool(matched) and not finder.hits()
    return any(hit.rule == rule for hit in finder.hits())
