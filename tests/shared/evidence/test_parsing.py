"""What is read from JUnit XML and SARIF."""

import io
import json
import tracemalloc
import zipfile
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
import pytest

from cimend.core.errors import Problem
from cimend.events.location import Location
from cimend.evidence import files, found
from tests.support import evidence as made
from tests.support.evidence import evidence_of, failing, real, zipped
from tests.support.samples import GITHUB_TOKEN

CART = "tests/unit/test_cart.py"
# For each runner: one of its failed tests, with its message and place; how many failed; and the flaky ones.
REAL = {
    "pytest": (f"{CART}::TestCart::test_total", "assert 3 == 4", (CART, 8), 4, [f"{CART}::test_clock"]),
    "jest": ("rounds", "TypeError: no price", ("test/cart.test.js", 10), 3, []),
    "vitest": ("test/cart.spec.mjs > rounds", "no price", ("test/cart.spec.mjs", 10), 3, []),
    "surefire": ("shop.CartTest.till", "no till", ("CartTest.java", 12), 2, ["shop.CartTest.clock"]),
    "gradle": ("CartTest.till", "Exception: no till", ("CartTest.java", 12), 2, ["CartTest.clock"]),
    "gradle-merged": ("CartTest.till", "Exception: no till", ("CartTest.java", 12), 2, ["CartTest.clock"]),
    "gotestsum": ("TestTotal/with_tea", "got 3, want 4", ("cart_test.go", 9), 2, ["TestClock"]),
    "nextest": ("shop cart::total", "`left == right` failed", ("src/lib.rs", 5), 1, ["shop cart::clock"]),
}


@pytest.mark.parametrize("runner", REAL)
def test_a_runners_own_report_gives_its_failed_and_flaky_tests(runner):
    name, message, place, count, flaky = REAL[runner]
    evidence = evidence_of(real(f"{runner}.xml"))
    (test,) = (test for test in evidence.failed if test.name == name)
    assert test.message.endswith(message)
    assert (test.location, len(evidence.failed)) == (Location(*place), count)
    assert [test.name for test in evidence.flaky] == flaky


def test_a_tests_time_is_that_of_all_its_tries():
    assert [evidence_of(real(f"{name}.xml")).flaky[0].seconds for name in ("pytest", "nextest")] == [0.101, 0.017]


def test_tests_that_only_share_a_name_are_no_reruns():
    passing = '<testcase classname="cart" name="adds up"/>'
    assert evidence_of(made.junit(failing("adds up"), passing)).failed
    assert not evidence_of(made.junit(passing, passing, suite='name="pytest" tests="2"'))


@pytest.mark.parametrize(
    ("tool", "expected"),
    [
        ("ruff", [("F401", "till.py", 1, False), ("F821", "till.py", 6, False)]),
        ("eslint", [("no-unused-vars", "till.js", 1, False), ("no-undef", "till.js", 2, False)]),
        ("bandit", [("B602", "till.py", 5, True)]),
    ],
)
def test_sarif_gives_the_results_of_its_gravest_level(tool, expected):
    findings = evidence_of(real(f"{tool}.sarif")).findings
    assert [(f.rule, f.location.path, f.location.line, f.is_security) for f in findings] == expected
    assert {finding.tool for finding in findings} == {tool}


def test_results_that_are_suppressed_old_or_passed_do_not_count():
    place = [{"physicalLocation": {"artifactLocation": {"uri": "file:///D:/a/shop/shop/th%C3%A9.cs"}}}]
    results = [{"suppressions": [{}]}, {"baselineState": "unchanged"}, {"kind": "pass"}, {"locations": place}]
    (finding,) = evidence_of(json.dumps({"runs": [{"results": results}]}).encode()).findings
    assert finding.location == Location("thé.cs")


@pytest.mark.parametrize("name", ["surefire.xml", "ruff.sarif"])
def test_a_report_that_powershell_has_saved_reads_the_same(name):
    assert evidence_of(real(name).decode().replace("\n", "\r\n").encode("utf-16")) == evidence_of(real(name))


def test_secrets_are_masked_before_anything_is_cut():
    key = "-----BEGIN PRIVATE KEY-----&#10;" + "A" * 64
    cases = (
        failing(f"[{GITHUB_TOKEN}]", "x" * 390 + f" {GITHUB_TOKEN}"),
        failing("b", "a teapot&#10;of tea"),
        failing("c", key),
    )
    stored = msgspec.json.encode(evidence_of(made.junit(*cases), environment={"SHOP_TOKEN": "a teapot\nof tea"}))
    assert not any(secret.encode() in stored for secret in (GITHUB_TOKEN[:8], "teapot", "AAAA"))


def test_what_is_kept_is_bounded_and_failures_come_first():
    flaky = [failing(f"a{n}", tag="flakyFailure") for n in range(510)]
    untimed = '<testcase classname="cart" name="z" time="nan"><error/></testcase>'
    tests = evidence_of(made.junit(*flaky, untimed)).tests
    assert (len(tests), tests[0].name, tests[0].seconds) == (500, "cart.z", 0)
    wide = evidence_of(made.junit(*(failing(str(n) + "🍵" * 400, "🍵" * 400) for n in range(100))))
    assert len(msgspec.json.encode(wide)) < 210_000


def test_a_suite_that_ran_before_the_job_began_is_stale():
    def counts(stamp):
        report = made.junit(failing("a"), suite=f'timestamp="{stamp}"')
        return bool(files.parse(io.BytesIO(report), datetime(2026, 1, 5, 12, tzinfo=UTC)))

    assert not any(map(counts, ["2026-01-05T11:00:00Z", "2026-01-03T12:00:00"]))
    assert all(map(counts, ["2026-01-05T12:00:01Z", "2026-01-05T04:00:00", "1970-01-01T00:00:00", "lately"]))


BAD = {
    "empty": (b" \n", "the report is empty"),
    "cut XML": (real("surefire.xml")[:900], "the report is cut off"),
    "cut JSON": (real("ruff.sarif")[:900], "the report is cut off"),
    "entities": (b'<!DOCTYPE a [<!ENTITY b "bb">]><testsuite>&b;</testsuite>', "declares entities"),
    "outside entities": (b'<!DOCTYPE a [<!ENTITY b SYSTEM "till.txt">]><testsuite>&b;</testsuite>', "entities"),
    "undeclared entities": (b"<testsuite>&nbsp;</testsuite>", "not valid XML: undefined entity.* line 1"),
    "coverage": (b'<?xml version="1.0"?><!DOCTYPE report SYSTEM "report.dtd"><report/>', "neither JUnit XML nor SARIF"),
    "other XML": (b"<coverage/>", "neither JUnit XML nor SARIF"),
    "other JSON": (b'{"tea": 1}', "neither JUnit XML nor SARIF"),
    "a log": (b"error: it broke", "neither JUnit XML nor SARIF"),
    "wrong types": (b'{"runs": [{"results": [{"ruleId": 1}]}]}', "not SARIF 2.1"),
    "deep JSON": (b'{"a":' * 100_000, "not valid JSON"),
}


@pytest.mark.parametrize(("data", "said"), BAD.values(), ids=BAD)
def test_a_report_that_cannot_be_read_gets_one_line(data, said):
    with pytest.raises(Problem, match=said) as raised:
        evidence_of(data)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("module", "limit", "name", "said"),
    [
        (files, "MAX_BYTES", "jest.xml", "larger than"),
        (found, "MAX_ENTRIES", "jest.xml", "more than 2 XML elements"),
        (found, "MAX_ENTRIES", "ruff.sarif", "more than 2 XML elements or SARIF entries"),
    ],
)
def test_a_huge_report_is_refused(monkeypatch, module, limit, name, said):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(Problem, match=said):
        evidence_of(real(name))


@pytest.mark.parametrize(
    "run",
    [
        "%s{}",
        '{"results": [%s{}]}',
        '{"results": [{"locations": [%s{}]}]}',
        '{"results": [{"suppressions": [%s{}]}]}',
        '{"tool": {"extensions": [%s{}]}}',
        '{"tool": {"driver": {"rules": [%s{}]}}}',
        *(
            '{"tool": {"driver": {"rules": [{"properties": {"' + name + '": [%s{}]}}]}}}'
            for name in ("tags", "security-severity", "other")
        ),
    ],
)
def test_no_list_in_sarif_takes_memory_past_the_limit(monkeypatch, run):
    monkeypatch.setattr(found, "MAX_ENTRIES", 100)
    monkeypatch.setattr(files, "MAX_BYTES", 400_000)
    report = io.BytesIO(('{"runs": [' + run % ("{}," * 100_000) + "]}").encode())
    tracemalloc.start()
    try:
        with suppress(Problem):
            files.parse(report)
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_the_reports_in_an_archive_share_one_limit(monkeypatch):
    monkeypatch.setattr(found, "MAX_ENTRIES", 5)
    archive = zipped({f"{n}.xml": made.junit(failing("a")) for n in range(2)})
    with pytest.raises(Problem, match="more than 5 XML elements"):
        files.parse_zip(io.BytesIO(archive), print)


def test_in_an_archive_a_bad_report_is_named_and_other_files_are_passed_over():
    contents = {"a/cut.xml": b"<testsuite>", "coverage.xml": b"<coverage/>", "a.png": b"", "b.XML": real("nextest.xml")}
    warnings = []
    assert len(files.parse_zip(io.BytesIO(zipped(contents)), warnings.append).tests) == 2
    assert warnings == ["a/cut.xml: the report is cut off"]
    with pytest.raises(Problem, match="another method than deflate"):
        files.parse_zip(io.BytesIO(zipped(contents, zipfile.ZIP_BZIP2)), warnings.append)
