"""Applying the rules to a log, to get its headline, errors, excerpt, category and fingerprint."""

from cimend.events.enums import Basis, Category
from cimend.events.findings import Line, Reading
from cimend.events.test_results import MAX_TESTS, TestOutcome, TestResult
from cimend.logs import confidence, description, excerpt, fingerprint, guess, ranker, unknown_tool, verdict
from cimend.logs.description import TEXT_CHARACTERS
from cimend.logs.scan import Known as Known
from cimend.logs.scan import scan
from cimend.logs.text import Log

BUDGET = 8000
MAX_LISTED = 500  # tests, and files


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
    diff = description.diff(log, ranges, headline, lead, category)
    evidence = description.evidence(log, headline, lead, errors, chosen)
    guessed = Category.UNKNOWN
    if category is Category.UNKNOWN:
        likeliest = (*evidence[:2], *(each.number for each in ranked))
        guessed = guess.category([log.line(n) for n in dict.fromkeys(likeliest)], found.command, layout.failing.name)
        basis = Basis.NONE if guessed is Category.UNKNOWN else Basis.GUESS
    # The script may have noted an earlier error to fail with later, so a change in those is a new failure too.
    causes, crash = [*causes, *found.survived], found.crash_after(errors)
    keys = fingerprint.keys(log, causes, chosen or crash, diff if chosen else [], found.prefix)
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
        summary=description.summary(log, layout.failing, headline, lead, errors),
        errors=len(errors),
        causes=fingerprint.each(keys) if len(keys) <= MAX_LISTED and lead else (),
        failed_tests=description.failed_tests(tested)[:MAX_LISTED],
        locations=description.locations(errors)[:MAX_LISTED],
        step=layout.failing.name[:TEXT_CHARACTERS],
        command=layout.failing.command[:20_000],
        left_out=log.left_out,
        passing=verdict.is_passing(hits, category),
        diff=tuple(map(line, diff)),
        tests=tuple(TestResult(name[:TEXT_CHARACTERS], TestOutcome.FLAKY) for name in found.flaky_tests[:MAX_TESTS]),
        has_other_errors=bool(crash) or any(hit.rule.category is not Category.TEST for hit in causes),
        guess=guessed,
        basis=basis,
        why=ranker.reasons(ranked[0], weights) if ranked else (f"matches a rule for {lead.rule.tool}",) if lead else (),
    )
