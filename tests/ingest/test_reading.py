"""From what was fetched to events, with no server."""

from typing import get_args

import pytest
from msgspec.structs import replace

from cimend.api.reports import Report
from cimend.core.errors import Problem
from cimend.events import catalogue as ev
from cimend.events.ci import Job, Result
from cimend_ingest import notices
from cimend_ingest.fetch import reports
from cimend_ingest.providers import github_webhooks
from cimend_ingest.read import builds, repository_settings, reverts
from cimend_ingest.records import Build, Failed, Source
from tests.support.builders import REPOSITORY, passed_job, run

SOURCE = Source("shop", REPOSITORY, repository_settings.settings_read(None))
RUFF = b"app.py:1:8: F401 `os` imported but unused\n"
REPORT = Report("1", "main", "a" * 40, "ruff check .", passed=False, log=RUFF.decode(), environment={"LANG": "C"})


def failed(name, log=RUFF, leg="", **more):
    return Failed(f"{name} {leg}", Job(name, Result.FAILED, leg), log, "ruff check .", **more)


def events(build):
    return [fact.event for fact in builds.read(SOURCE, build).facts]


def test_each_failure_knows_the_rest_of_its_run_and_only_a_job_with_no_red_leg_has_passed_whole():
    others = [passed_job("lint", "b"), passed_job("docs"), Job("deploy", Result.NOT_RUN)]
    failure, passed = events(Build(run(1), [failed("lint", leg="a")], others))
    assert (failure.reading.category, [job.title for job in failure.jobs]) == ("lint", ["lint (b)", "docs"])
    assert passed.whole == ("docs",)


def test_a_job_that_only_gathers_results_is_no_failure():
    gate = failed("all green", b"Process completed with exit code 1.\n", follows_failure=True)
    assert [each.job.name for each in events(Build(run(1), [failed("lint"), gate]))] == ["lint"]


def test_the_same_build_gives_the_same_ids_and_its_stored_log_is_redacted():
    build = Build(run(1), [failed("lint", b"DB_PASSWORD=hunter2-hunter2\n" + RUFF)])
    first, second = builds.read(SOURCE, build), builds.read(SOURCE, build)
    assert (first.facts, b"hunter2" in first.blobs[0]) == (second.facts, False)


@pytest.mark.parametrize(
    ("attempt", "others", "cancelled"),
    [(2, [Job("lint", Result.NOT_RUN)], [["lint"]]), (2, [], [[]]), (2, [passed_job()], []), (1, [], [])],
)
def test_only_a_rerun_that_left_jobs_without_a_result_is_a_cancellation(attempt, others, cancelled):
    found = [each for each in events(Build(run(1, attempt=attempt), [], others)) if isinstance(each, ev.JobsCancelled)]
    assert [[job.name for job in each.jobs] for each in found] == cancelled


def test_a_report_is_a_build_of_one_job_and_keeps_its_variables_only_for_a_checkout():
    checks = [events(reports.build_of(REPORT, run(1), is_local=local))[0].check for local in (True, False)]
    assert [check.environment for check in checks] == [{"LANG": "C"}, {}]
    with pytest.raises(Problem, match="inside the repository"):
        reports.build_of(replace(REPORT, directory="../elsewhere"), run(1), is_local=True)


@pytest.mark.parametrize(
    "subject",
    ["Fix: apply ruff", "fix: apply ruff", "[lint] Apply ruff (#13)", "fix: apply ruff (#13)\n\n* fix: apply ruff"],
)
def test_only_the_revert_of_cimends_own_commit_counts(subject):
    trailers = "\n\nCimend-Failure: f1\nCimend-Fingerprint: 1:abc\nCimend-Change: c1"
    body = f"\n\nWhat failed:\n\n    F401{trailers}"
    history = {"a" * 40: subject + body, "b" * 40: f"Add dark mode (#12){trailers}"}
    history["c" * 40] = f"Fix: dark mode (#12)\n\n* Fix: dark mode\n\n* Fix: apply ruff{body}"
    history |= {f"revert of {commit[0]}": f"Revert\n\nThis reverts commit {commit}." for commit in history}
    assert [fact.event for fact in reverts.facts("shop", history)] == [
        ev.FixReverted("f1", "1:abc", "c1", "revert of a")
    ]


def test_a_deleted_branch_is_news_and_a_deleted_tag_is_not():
    def notice(kind):
        body = f'{{"ref": "v1", "ref_type": "{kind}", "repository": {{"full_name": "a/b"}}}}'
        return github_webhooks.notice_of({"x-github-event": "delete"}, body.encode())

    assert (notice("branch").branch, notice("tag")) == ("v1", None)


def test_notices_keep_the_tags_under_which_they_wait_in_the_queue():
    tags = {kind.__struct_config__.tag for kind in get_args(notices.Notice)}
    assert tags >= {"RunCompleted", "PullEnded", "IssueTouched", "CommandTyped", "WorkflowCompleted", "BuildCompleted"}
