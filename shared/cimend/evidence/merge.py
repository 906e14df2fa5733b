"""Reading a job's log together with what its reports say."""

import dataclasses
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from cimend.events.enums import Basis, Category
from cimend.events.findings import Reading
from cimend.events.location import Location
from cimend.events.test_results import TestResult
from cimend.evidence import pairing, relevance
from cimend.evidence.found import Evidence, Finding, combined
from cimend.logs import confidence, description, fingerprint, reader
from cimend.logs.scan import Known
from cimend.logs.shapes import essence
from cimend.logs.text import Log


def read(log: Log, known: Known, evidence: Evidence, budget: int = reader.BUDGET) -> Reading:
    """The evidence must have been cleaned. The headline, the excerpt and the evidence lines are the log's."""
    return _merge(*_without_flakes(log, known, evidence, budget), log, known)


def again(log: Log, known: Known, was: Reading) -> Reading:
    """Returns a new reading of a stored log with what its reports had added, since those are not stored."""
    reading, evidence = _without_flakes(log, known, Evidence(was.tests), reader.BUDGET)
    if not was.log_fingerprint or _names_its_errors(reading):
        return _merge(reading, evidence, log, known)
    now = replace(was, fingerprint=reading.fingerprint, log_fingerprint=reading.fingerprint)
    if was.fingerprint == was.log_fingerprint:
        return now
    old, new = (fingerprint.each([each])[0] for each in (was.log_fingerprint, reading.fingerprint))
    return _with_causes(now, [new if cause == old else cause for cause in was.causes])


def of_step(evidence: Evidence, log: Log, known: Known) -> Evidence:
    """Keeps the findings of the tools that the failing step names. A scanner often runs without failing its job."""
    lowered = relevance.step_text(log, known).lower()
    tools = {tool for tool in {each.tool for each in evidence.findings} if tool and tool.encode() in lowered}
    return replace(evidence, findings=tuple(each for each in evidence.findings if each.tool in tools))


def _without_flakes(log: Log, known: Known, evidence: Evidence, budget: int) -> tuple[Reading, Evidence]:
    """Reads the log a second time if only the report knows that some of its failed tests passed on a rerun."""
    reading = reader.read(log, known, budget)
    evidence = pairing.with_names_of(reading, evidence)
    if flaky := frozenset(test.name for test in evidence.flaky).intersection(reading.failed_tests):
        # A runner may also name a test briefly, without its binary.
        briefs = {name.partition(" ")[2] for name in flaky}
        others = {*reading.failed_tests} - flaky - briefs | {test.name for test in evidence.failed}
        flaky |= {brief for brief in briefs if brief and not any(name.endswith(brief) for name in others)}
        reading = reader.read(log, dataclasses.replace(known, flaky_tests=flaky), budget)
    return reading, evidence


def _merge(reading: Reading, evidence: Evidence, log: Log, known: Known) -> Reading:
    if not evidence:
        return reading
    failed = evidence.failed if _may_be_of_tests(reading) else ()
    findings = tuple(each for each in evidence.findings if _may_be_of(each, reading))
    listed = {test.name for test in evidence.tests}
    tests = (*failed, *evidence.flaky, *(test for test in reading.tests if test.name not in listed))
    merged = replace(
        reading,
        tests=combined([Evidence(tests)]).tests,
        failed_tests=tuple(dict.fromkeys([*reading.failed_tests, *(test.name for test in failed)]))[
            : reader.MAX_LISTED
        ],
        locations=_locations(reading, [each.location for each in failed or findings], evidence.flaky),
    )
    if not (reported := failed or findings):
        return merged

    merged = replace(merged, log_fingerprint=reading.fingerprint)
    names_errors = _names_its_errors(reading)
    is_settled = reading.category is Category.SECURITY or (names_errors and reading.category is not Category.UNKNOWN)
    if not is_settled and (names_errors or relevance.may_have_run(merged, log, known, reported)):
        is_security = any(each.is_security for each in findings)
        category = Category.TEST if failed else Category.SECURITY if is_security else Category.LINT
        basis = Basis.KNOWN_TOOL  # a report names the kind of failure outright
        sure = confidence.of(category, basis)
        merged = replace(merged, category=category, guess=Category.UNKNOWN, basis=basis, confidence=sure)
    return merged if names_errors else _with_errors(merged, failed, findings)


def _with_errors(reading: Reading, failed: Sequence[TestResult], findings: Sequence[Finding]) -> Reading:
    """For a log whose errors no rule knows. If it has one of its own, that stays part of the failure."""
    reported: list[TestResult | Finding] = [*failed, *findings]
    has_own = relevance.has_own_error(reading, reported)
    merged = replace(
        reading,
        summary=(f"{reading.summary}; also " if has_own else "") + _summary(failed, findings),
        tools=tuple(dict.fromkeys([*reading.tools, *(each.tool for each in findings)])),
        errors=len(reported) + has_own,
        has_other_errors=reading.has_other_errors or has_own or bool(findings),
    )
    if reading.headline and relevance.quotes(reading.headline.text, reported):
        return merged
    keys = {f"{fingerprint.ADDRESS.sub('', test.name)}|{essence(test.message)}" for test in failed} | {
        f"{each.rule}|{essence(each.location.path if each.location else '')}|{essence(each.message)}"
        for each in findings
    }
    return _with_causes(merged, fingerprint.each(keys | {reading.fingerprint} if has_own else keys))


def _with_causes(reading: Reading, causes: Collection[str]) -> Reading:
    """The fingerprint is made of the causes, which are stored, so that a newer reader can replace the log's part."""
    return replace(reading, fingerprint=fingerprint.of(causes, reading.command), causes=tuple(sorted(causes)))


def _names_its_errors(reading: Reading) -> bool:
    return bool(reading.errors or reading.failed_tests) or reading.category is Category.INFRA


def _may_be_of_tests(reading: Reading) -> bool:
    """If the log names errors of another kind, the tests were allowed to fail, or have failed because of those."""
    return bool(reading.failed_tests) or reading.category is Category.TEST or not _names_its_errors(reading)


def _may_be_of(finding: Finding, reading: Reading) -> bool:
    return finding.tool in reading.tools or not _names_its_errors(reading)


def _locations(
    reading: Reading, reported: Sequence[Location | None], flaky: Sequence[TestResult]
) -> tuple[Location, ...]:
    def is_among(place: Location, others: Sequence[Location]) -> bool:
        paths = (other.path for other in others if place.line in (None, other.line))
        return any(pairing.end_alike(f"/{place.path}", f"/{path}") for path in paths)

    failing = [place for place in reported if place]
    of_flakes = [test.location for test in flaky if test.location and test.location.line]
    kept = [
        place
        for place in reading.locations
        if not (place.line and is_among(place, of_flakes)) or is_among(place, failing)
    ]
    places = dict.fromkeys([*kept, *(place for place in failing if not is_among(place, kept))])
    exact = {place.path for place in places if place.line}
    return tuple(place for place in places if place.line or place.path not in exact)[: reader.MAX_LISTED]


def _summary(failed: Sequence[TestResult], findings: Sequence[Finding]) -> str:
    if failed:
        first = next((test for test in failed if test.message), failed[0])
        said = f"{first.name} fails" + (f": {first.message}" if first.message else "")
    else:
        finding = next((each for each in findings if each.is_security), findings[0])
        place = finding.location
        where = ":".join(map(str, filter(None, (place.path, place.line)))) if place else finding.tool
        said = f"{where}: {finding.rule} {finding.message}".replace("  ", " ")
    others = len(failed or findings) - 1
    return said[: description.TEXT_CHARACTERS] + (f" (and {others} more)" if others else "")
