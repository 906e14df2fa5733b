"""Adding what reports say to the reading of their job's log."""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from cimend.events.enums import Basis, Category
from cimend.events.findings import Reading
from cimend.events.location import Location
from cimend.events.test_results import TestResult
from cimend.evidence.found import Evidence, Finding, combined
from cimend.logs import confidence, fingerprint
from cimend.logs.shapes import essence

MAX_LISTED = 500

_ADDRESS = re.compile(r"0x[0-9a-fA-F]{8,}|\b[0-9a-f]{8}-[0-9a-f-]{27}\b|/tmp/[^\s\]]+")


def merge(reading: Reading, evidence: Evidence) -> Reading:
    """The evidence must have been cleaned. The headline, the excerpt and the evidence lines stay the log's."""
    if not evidence:
        return reading
    logged = (*reading.failed_tests, *(test.name for test in reading.tests))
    named = _as_the_log_names_them(evidence.tests, list(dict.fromkeys(logged)))
    flaky = Evidence(named).flaky
    failed = Evidence(named).failed if _may_be_of_tests(reading) else ()
    findings = () if failed else tuple(each for each in evidence.findings if _may_be_of(each, reading))

    reported = {test.name for test in named}
    tests = combined([Evidence((*failed, *flaky, *(test for test in reading.tests if test.name not in reported)))])
    flaky_names = [_words(test.name) for test in flaky]
    failed_names = [_words(test.name) for test in failed]
    set_aside = [
        name for name in reading.failed_tests if _is_among(name, flaky_names) and not _is_among(name, failed_names)
    ]
    names = [*(name for name in reading.failed_tests if name not in set_aside), *(test.name for test in failed)]
    merged = replace(
        reading,
        tests=tests.tests,
        failed_tests=tuple(dict.fromkeys(names))[:MAX_LISTED],
        locations=_locations(reading, [each.location for each in failed or findings], flaky),
    )
    if set_aside and merged.failed_tests:
        others = len(merged.failed_tests) - 1
        merged = replace(merged, summary=re.sub(r" \(and \d+ more\)$", _more(others), reading.summary))
    is_about_flake = any(reading.summary.startswith(f"{name} fails") for name in set_aside)
    if not failed and not findings:
        said = f"{set_aside[0]} failed, and passed on a rerun" if is_about_flake and not names else merged.summary
        return replace(merged, summary=said)

    merged = replace(merged, log_fingerprint=reading.fingerprint)
    category = Category.TEST if failed else Category.LINT
    category = Category.SECURITY if any(each.is_security for each in findings) else category
    names_errors = _names_its_errors(reading)
    if reading.category is Category.UNKNOWN or not (names_errors or reading.category is Category.SECURITY):
        basis = Basis.KNOWN_TOOL  # a report names the kind of failure outright
        sure = confidence.of(category, basis)
        merged = replace(merged, category=category, guess=Category.UNKNOWN, basis=basis, confidence=sure)
    if names_errors:
        return replace(merged, summary=_summary(failed, findings)) if is_about_flake else merged
    merged = replace(
        merged,
        summary=_summary(failed, findings),
        tools=tuple(dict.fromkeys([*reading.tools, *(each.tool for each in findings)])),
        errors=len(failed or findings),
    )
    return merged if _quotes_an_error(reading, failed, findings) else _with_own_fingerprint(merged, failed, findings)


def again(reading: Reading, was: Reading) -> Reading:
    """Returns a new reading of a stored log with what its reports had added, since those are not stored."""
    if not was.log_fingerprint or _names_its_errors(reading):
        return merge(reading, Evidence(was.tests))
    is_the_logs = was.fingerprint == was.log_fingerprint
    own = reading.fingerprint if is_the_logs else f"{fingerprint.VERSION}:{was.fingerprint.partition(':')[2]}"
    return replace(was, fingerprint=own, log_fingerprint=reading.fingerprint)


def of_step(evidence: Evidence, step: bytes) -> Evidence:
    """Keeps the findings of the tools that this step's log names. A scanner often runs without failing its job."""
    lowered = step.lower()
    tools = {tool for tool in {each.tool for each in evidence.findings} if tool and tool.encode() in lowered}
    return replace(evidence, findings=tuple(each for each in evidence.findings if each.tool in tools))


def _names_its_errors(reading: Reading) -> bool:
    return bool(reading.errors or reading.failed_tests) or reading.category is Category.INFRA


def _may_be_of_tests(reading: Reading) -> bool:
    """If the log names errors of another kind, the tests were allowed to fail, or have failed because of those."""
    return bool(reading.failed_tests) or reading.category is Category.TEST or not _names_its_errors(reading)


def _may_be_of(finding: Finding, reading: Reading) -> bool:
    return finding.tool in reading.tools or not _names_its_errors(reading)


def _quotes_an_error(reading: Reading, failed: Sequence[TestResult], findings: Sequence[Finding]) -> bool:
    """Whether the log's headline is one of the report's errors, in a form that no rule knows."""
    headline = reading.headline.text if reading.headline else ""
    said = [*(test.name for test in failed), *(each.message for each in failed or findings)]
    return any(len(text) >= 10 and text in headline for text in said)


def _with_own_fingerprint(reading: Reading, failed: Sequence[TestResult], findings: Sequence[Finding]) -> Reading:
    keys = {f"{_ADDRESS.sub('', test.name)}|{essence(test.message)}" for test in failed} | {
        f"{each.rule}|{essence(each.location.path if each.location else '')}|{essence(each.message)}"
        for each in findings
    }
    return replace(
        reading,
        fingerprint=fingerprint.of(keys, reading.command),
        causes=fingerprint.each(keys),
    )


def _words(name: str) -> str:
    return "".join(f" {word}" for word in re.findall(r"\w+", name)) or name


def _end_alike(one: str, other: str) -> bool:
    """A log and a report may join a name's parts differently, and one of them may leave out the first few."""
    return one.endswith(other) or other.endswith(one)


def _is_among(name: str, others: Sequence[str]) -> bool:
    words = _words(name)
    return any(_end_alike(words, other) for other in others)


def _as_the_log_names_them(tests: Sequence[TestResult], logged: Sequence[str]) -> tuple[TestResult, ...]:
    """Takes the log's name for a test wherever the two can be paired beyond doubt."""
    names, renamed = {test.name for test in tests}, {}
    unpaired = {name: _words(name) for name in names - set(logged)}
    free = {name: _words(name) for name in logged if name not in names}
    for is_match in (str.__eq__, _end_alike):
        fits = {name: [n for n, other in free.items() if is_match(words, other)] for name, words in unpaired.items()}
        claimed = Counter(name for fitting in fits.values() for name in fitting)
        for name, fitting in fits.items():
            if len(fitting) == 1 and claimed[fitting[0]] == 1:
                renamed[name] = fitting[0]
                del unpaired[name], free[fitting[0]]
    return tuple(replace(test, name=renamed.get(test.name, test.name)) for test in tests)


def _locations(
    reading: Reading, reported: Sequence[Location | None], flaky: Sequence[TestResult]
) -> tuple[Location, ...]:
    def is_among(place: Location, others: Sequence[Location]) -> bool:
        paths = (other.path for other in others if place.line in (None, other.line))
        return any(_end_alike(f"/{place.path}", f"/{path}") for path in paths)

    failing = [place for place in reported if place]
    of_flakes = [test.location for test in flaky if test.location and test.location.line]
    kept = [
        place
        for place in reading.locations
        if not (place.line and is_among(place, of_flakes)) or is_among(place, failing)
    ]
    places = dict.fromkeys([*kept, *(place for place in failing if not is_among(place, kept))])
    exact = {place.path for place in places if place.line}
    return tuple(place for place in places if place.line or place.path not in exact)[:MAX_LISTED]


def _summary(failed: Sequence[TestResult], findings: Sequence[Finding]) -> str:
    if failed:
        first = next((test for test in failed if test.message), failed[0])
        said = f"{first.name} fails" + (f": {first.message}" if first.message else "")
    else:
        finding = next((each for each in findings if each.is_security), findings[0])
        place = finding.location
        where = ":".join(map(str, filter(None, (place.path, place.line)))) if place else finding.tool
        said = f"{where}: {finding.rule} {finding.message}".replace("  ", " ")
    return said[:400] + _more(len(failed or findings) - 1)


def _more(count: int) -> str:
    return f" (and {count} more)" if count else ""
