"""What a report adds to the reading of its job's log, and what it leaves alone."""

import pytest

from cimend.events.enums import Category
from cimend.events.location import Location
from cimend.events.test_results import TestOutcome, TestResult
from cimend.evidence import merge as merging
from cimend.evidence.found import Evidence, combined
from cimend.logs import reader, text
from tests.support.evidence import evidence_of, failing, junit, real
from tests.support.logs import read

SILENT = "Running the checks\nBuild failed\n"
RUFF = "app.py:1:8: F401 [*] `os` imported but unused\n"
ENDINGS = ("bucket 'a_b' does not exist\n", "Segmentation fault\n")
CLOCK, TILL = (
    f"CartTest > {name} FAILED\n    java.lang.AssertionError at {name}.java:11\n" for name in ("clock", "till")
)


def cleaned(log):
    return text.clean(log.encode() if isinstance(log, str) else log)


def merge(log, evidence, command=""):
    return merging.read(cleaned(log), reader.Known(command), evidence)


def report_of(*flaky, failed=()):
    tests = [TestResult(name, TestOutcome.FAILED) for name in failed]
    return Evidence((*tests, *(TestResult(name, TestOutcome.FLAKY) for name in flaky)))


@pytest.mark.parametrize("runner", ["pytest", "jest", "vitest", "surefire", "gradle"])
def test_a_log_that_names_its_errors_keeps_its_fingerprint_its_lines_and_its_names(runner):
    evidence = evidence_of(real(f"{runner}.xml"))
    logged = read(real(f"{runner}.txt"), flaky_tests=frozenset(test.name for test in evidence.flaky))
    merged = merge(real(f"{runner}.txt"), evidence)
    assert (merged.fingerprint, merged.evidence, merged.category) == (
        logged.fingerprint,
        logged.evidence,
        logged.category,
    )
    assert set(merged.failed_tests) == set(logged.failed_tests) - {test.name for test in evidence.flaky}
    assert {test.name for test in merged.tests if test.outcome == "failed"} == set(merged.failed_tests)
    if runner != "jest":  # its report joins a test's suites with spaces
        assert {test.name for test in evidence.failed} == set(merged.failed_tests)


@pytest.mark.parametrize("runner", ["gotestsum", "nextest", "surefire"])
def test_a_flaky_test_is_no_failure(runner):
    evidence = evidence_of(real(f"{runner}.xml"))
    merged = merge(real(f"{runner}.txt"), evidence)
    assert len(merged.failed_tests) == len(evidence.failed)
    assert "clock" not in f"{merged.failed_tests} {merged.summary}".lower()
    assert evidence.flaky[0].location not in merged.locations
    assert [test.outcome for test in merged.tests if "clock" in test.name.lower()] == ["flaky"]


def test_a_summary_that_is_about_a_flaky_test_gives_way():
    log = "CartTest > clock FAILED\n    java.lang.AssertionError at CartTest.java:11\n"
    assert merge(log, evidence_of(real("gradle.xml"))).summary.startswith("CartTest.till fails")


def test_where_the_log_names_nothing_the_report_tells_failures_apart():
    def merged(*cases, log=SILENT):
        return merge(log, evidence_of(junit(*cases)))

    one = merged(failing("total", "took 12 ms"), failing("till"))
    assert (one.category, one.summary) == (Category.TEST, "cart.till fails: it broke (and 1 more)")
    assert one.evidence == read(SILENT).evidence
    assert one.fingerprint == merged(failing("till"), failing("total", "took 31 ms"), log="").fingerprint
    assert len({one.fingerprint, merged(failing("till")).fingerprint, read(SILENT).fingerprint}) == 3
    assert merged(failing("till", tag="flakyFailure")).fingerprint == read(SILENT).fingerprint


def test_a_log_that_quotes_the_error_in_an_unknown_form_keeps_its_fingerprint():
    logged = read(log := "oops: the total is off by one\n")
    merged = merge(log, evidence_of(junit(failing("total", "the total is off by one"))))
    assert (merged.fingerprint, merged.failed_tests) == (logged.fingerprint, ("cart.total",))


def test_findings_give_the_category_the_tool_and_the_files():
    lint, security = (merge(SILENT, evidence_of(real(name))) for name in ("ruff.sarif", "bandit.sarif"))
    assert (lint.category, lint.tools, lint.files) == (Category.LINT, ("ruff",), ("till.py",))
    assert (security.category, security.locations) == (Category.SECURITY, (Location("till.py", 5),))


@pytest.mark.parametrize("log", [RUFF, "write error: No space left on device\n"])
@pytest.mark.parametrize("report", ["jest.xml", "bandit.sarif"])
def test_a_report_is_left_out_if_the_log_shows_that_something_else_ended_the_job(log, report):
    assert merge(log, evidence_of(real(report))) == read(log)


@pytest.mark.parametrize(
    ("log", "report"),
    [
        (SILENT, "ruff.sarif"),
        (ENDINGS[0], "ruff.sarif"),
        (ENDINGS[0], "jest.xml"),
        (CLOCK + TILL, "gradle.xml"),
        (real("surefire.txt"), "surefire.xml"),
    ],
    ids=len,
)
def test_a_stored_log_that_is_read_again_keeps_what_its_report_said(log, report):
    was = merge(log, evidence_of(real(report)))
    assert merging.again(cleaned(log), reader.Known(), was) == was


@pytest.mark.parametrize(
    ("report", "stays"),
    [
        (report_of("tests::total"), False),
        (report_of("shop tests::total"), False),
        (report_of("other cart::tests::total"), True),
        (report_of("shop tests::total", "other tests::total"), True),
        (report_of("tests::total", failed=["tests::total"]), True),
        (report_of("tests::total", failed=["shop tests::total"]), True),
    ],
)
def test_a_failed_test_is_set_aside_only_if_it_is_the_reports_flake_beyond_doubt(report, stays):
    assert ("tests::total" in merge("test tests::total ... FAILED\n", report).failed_tests) is stays


@pytest.mark.parametrize("after", ["", "Build failed\n"])
@pytest.mark.parametrize("command", ["", "./publish.sh", "make test"])
def test_a_report_hides_no_error_of_the_logs_own(command, after):
    one, other = (merge(log + after, report_of(failed=["cart.total"]), command) for log in ENDINGS)
    assert one.fingerprint != other.fingerprint
    assert one.fingerprint != merge(ENDINGS[0] + after, report_of(failed=["cart.till"]), command).fingerprint
    for each, log in zip((one, other), ENDINGS, strict=True):
        assert (each.has_other_errors, each.summary) == (True, f"{read(log + after).summary}; also cart.total fails")
        assert (each.category is Category.TEST) is (command == "make test")


def test_a_report_gives_the_category_if_the_step_names_its_tests_and_not_if_it_does_something_else():
    report = report_of(failed=["cart.total"])
    assert merge("cart.total\n" + ENDINGS[1], report).category is Category.TEST
    assert merge(SILENT, report, "make deploy").category is not Category.TEST


def test_failed_tests_hide_no_findings():
    tests = report_of(failed=["cart.total"])
    alone, both = merge(SILENT, tests), merge(SILENT, combined([tests, evidence_of(real("ruff.sarif"))]))
    assert (alone.has_other_errors, both.has_other_errors, alone.fingerprint == both.fingerprint) == (
        False,
        True,
        False,
    )


def test_a_test_that_only_the_report_calls_flaky_is_no_part_of_the_failure():
    merged, alone = merge(CLOCK + TILL, report_of("shop.CartTest.clock")), read(TILL)
    assert (merged.fingerprint, merged.errors, merged.summary) == (alone.fingerprint, alone.errors, alone.summary)
    assert [(test.name, test.outcome) for test in merged.tests] == [("CartTest.clock", "flaky")]


def test_a_flake_goes_by_its_brief_name_too():
    log = "test cart::clock ... FAILED\n        FAIL [   0.004s] shop cart::clock\n"
    assert merge(log, report_of("shop cart::clock")).failed_tests == ()


def test_a_newer_readers_view_of_the_logs_own_error_goes_into_the_stored_fingerprint():
    old, new = (merge(log, evidence_of(real("ruff.sarif"))) for log in ENDINGS)
    assert merging.again(cleaned(ENDINGS[1]), reader.Known(), old).fingerprint == new.fingerprint
