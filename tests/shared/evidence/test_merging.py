"""What a report adds to the reading of its job's log, and what it leaves alone."""

import pytest

from cimend.events.enums import Category
from cimend.events.location import Location
from cimend.evidence.merge import again, merge
from tests.support.evidence import evidence_of, failing, junit, real
from tests.support.logs import read

SILENT = "Running the checks\nBuild failed\n"
RUFF = "app.py:1:8: F401 [*] `os` imported but unused\n"


@pytest.mark.parametrize("runner", ["pytest", "jest", "vitest", "surefire", "gradle"])
def test_a_log_that_names_its_errors_keeps_its_fingerprint_its_lines_and_its_names(runner):
    logged, evidence = read(real(f"{runner}.txt")), evidence_of(real(f"{runner}.xml"))
    merged = merge(logged, evidence)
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
    merged = merge(read(real(f"{runner}.txt")), evidence)
    assert len(merged.failed_tests) == len(evidence.failed)
    assert "clock" not in f"{merged.failed_tests} {merged.summary}".lower()
    assert evidence.flaky[0].location not in merged.locations
    assert [test.outcome for test in merged.tests if "clock" in test.name.lower()] == ["flaky"]


def test_a_summary_that_is_about_a_flaky_test_gives_way():
    log = "CartTest > clock FAILED\n    java.lang.AssertionError at CartTest.java:11\n"
    assert merge(read(log), evidence_of(real("gradle.xml"))).summary.startswith("CartTest.till fails")


def test_where_the_log_names_nothing_the_report_tells_failures_apart():
    def merged(*cases, log=SILENT):
        return merge(read(log), evidence_of(junit(*cases)))

    one = merged(failing("total", "took 12 ms"), failing("till"))
    assert (one.category, one.summary) == (Category.TEST, "cart.till fails: it broke (and 1 more)")
    assert one.evidence == read(SILENT).evidence
    assert one.fingerprint == merged(failing("till"), failing("total", "took 31 ms"), log="").fingerprint
    assert len({one.fingerprint, merged(failing("till")).fingerprint, read(SILENT).fingerprint}) == 3
    assert merged(failing("till", tag="flakyFailure")).fingerprint == read(SILENT).fingerprint


def test_a_log_that_quotes_the_error_in_an_unknown_form_keeps_its_fingerprint():
    logged = read("oops: the total is off by one\n")
    merged = merge(logged, evidence_of(junit(failing("total", "the total is off by one"))))
    assert (merged.fingerprint, merged.failed_tests) == (logged.fingerprint, ("cart.total",))


def test_findings_give_the_category_the_tool_and_the_files():
    lint, security = (merge(read(SILENT), evidence_of(real(name))) for name in ("ruff.sarif", "bandit.sarif"))
    assert (lint.category, lint.tools, lint.files) == (Category.LINT, ("ruff",), ("till.py",))
    assert (security.category, security.locations) == (Category.SECURITY, (Location("till.py", 5),))


@pytest.mark.parametrize("log", [RUFF, "write error: No space left on device\n"])
@pytest.mark.parametrize("report", ["jest.xml", "bandit.sarif"])
def test_a_report_is_left_out_if_the_log_shows_that_something_else_ended_the_job(log, report):
    assert merge(read(log), evidence_of(real(report))) == read(log)


@pytest.mark.parametrize(("log", "report"), [(SILENT, "ruff.sarif"), (real("surefire.txt"), "surefire.xml")], ids=len)
def test_a_stored_log_that_is_read_again_keeps_what_its_report_said(log, report):
    was = merge(read(log), evidence_of(real(report)))
    assert again(read(log), was) == was
