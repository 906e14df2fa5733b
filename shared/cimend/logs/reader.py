"""Applying the rules to a log, to get its headline, errors, excerpt, category and fingerprint."""

from collections.abc import Sequence

from cimend.core.errors import Problem
from cimend.events.enums import Basis, Category
from cimend.events.findings import Line, LineRange, Location, Reading
from cimend.events.repository_settings import Role, Rule
from cimend.events.test_results import MAX_TESTS, TestOutcome, TestResult
from cimend.logs import confidence, diffs, excerpt, fingerprint, guess, patterns, ranker, steps, unknown_tool, verdict
from cimend.logs.hits import Finder, Hit
from cimend.logs.rules import expression, rulebook
from cimend.logs.scan import Known as Known
from cimend.logs.scan import scan
from cimend.logs.shapes import Baseline
from cimend.logs.text import Log, clean
from cimend.logs.workspace_paths import in_repository

BUDGET = 8000
MAX_EVIDENCE = 12
MAX_LISTED = 500  # tests, and files
TEXT_CHARACTERS = 400


def read(whole: Log, known: Known = Known(), budget: int = BUDGET) -> Reading:
    found = scan(whole, known)
    log, layout, hits = found.log, found.layout, found.hits
    weights = known.weights or ranker.trained()
    lead = verdict.known_lead(hits, layout)
    ranked = [] if lead else ranker.rank(found.candidates(), weights)
    headline = lead.number if lead else ranked[0].number if ranked else None
    lead = lead or next((hit for hit in hits if hit.number == headline), None)
    errors = verdict.errors_of(hits, lead)
    causes = verdict.causes_of(hits, lead, errors)
    chosen = unknown_tool.errors(found, ranked) if ranked and not causes else []
    category, basis = verdict.classify(hits, lead, bool(lead and found.finder.names_fault(lead.number)))
    around = excerpt.Surroundings(whole, layout, found.baseline, found.finder.is_noise)
    ranges = excerpt.select(around, hits, headline, budget)
    diff = _diff(log, ranges, headline, lead, category)
    evidence = _evidence(log, headline, lead, errors, chosen)
    guessed = Category.UNKNOWN
    if category is Category.UNKNOWN:
        likeliest = (*evidence[:2], *(each.number for each in ranked))
        guessed = guess.category([log.line(n) for n in dict.fromkeys(likeliest)], found.command, layout.failing.name)
        basis = Basis.NONE if guessed is Category.UNKNOWN else Basis.GUESS
    # The script may have noted an earlier error to fail with later, so a change in those is a new failure too.
    crash = found.crash_after(errors)
    keys = fingerprint.keys(log, [*causes, *found.survived], chosen or crash, diff if chosen else [], found.prefix)
    tested = errors or [hit for hit in hits if hit.score >= verdict.CONFIDENT]

    def line(number: int) -> Line:
        return Line(number, whole.text(number)[:TEXT_CHARACTERS])

    return Reading(
        fingerprint=fingerprint.of(keys, found.command),
        headline=line(headline) if headline else None,
        excerpt=ranges,
        evidence=tuple(map(line, evidence)),
        category=category,
        confidence=confidence.of(guessed if basis is Basis.GUESS else category, basis),
        tools=tuple(dict.fromkeys(hit.rule.tool for hit in ([lead, *errors] if lead and errors else ()))),
        summary=_summary(log, layout.failing, headline, lead, errors),
        errors=len(errors),
        causes=fingerprint.each(keys) if len(keys) <= MAX_LISTED and lead else (),
        failed_tests=_failed_tests(tested)[:MAX_LISTED],
        locations=_locations(errors)[:MAX_LISTED],
        step=layout.failing.name[:TEXT_CHARACTERS],
        command=layout.failing.command[:20_000],
        left_out=log.left_out,
        passing=verdict.is_passing(hits, category),
        diff=tuple(map(line, diff)),
        tests=tuple(TestResult(name[:TEXT_CHARACTERS], TestOutcome.FLAKY) for name in found.flaky_tests[:MAX_TESTS]),
        has_other_errors=bool(crash)
        or any(hit.rule.category is not Category.TEST for hit in (*causes, *found.survived)),
        guess=guessed,
        basis=basis,
        why=ranker.reasons(ranked[0], weights) if ranked else (f"matches a rule for {lead.rule.tool}",) if lead else (),
    )


def _diff(
    log: Log, ranges: Sequence[LineRange], headline: int | None, lead: Hit | None, category: Category
) -> list[int]:
    """A test's diff is of values, and a linter that names a rule has said what is wrong."""
    is_lint = category is Category.LINT
    may_diff = category is Category.UNKNOWN or (is_lint and not (lead and {"line", "code"} <= lead.found.keys()))
    if not (headline and may_diff):
        return []
    return diffs.around(log, ranges, (headline, lead.last if lead else headline), is_lint)


def _evidence(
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


def _summary(log: Log, step: steps.Step, headline: int | None, lead: Hit | None, errors: Sequence[Hit]) -> str:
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
    return in_repository(name)[:TEXT_CHARACTERS]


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
