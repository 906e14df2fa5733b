"""Each provider's reports reach the job that made them, and no other."""

import json
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from cimend.config.settings import Settings
from cimend.events.catalogue import FailureDetected, SettingsRead
from cimend.events.ci import Repository
from cimend.events.repository_settings import RepositorySettings
from cimend.forge.github import GitHub as GitHubClient
from cimend.http.circleci import CircleCIClient
from cimend.http.client import HttpClient
from cimend_ingest.fetch.forge import Forge
from cimend_ingest.providers.actions import Actions
from cimend_ingest.providers.circleci import CircleCI
from cimend_ingest.providers.jenkins import Jenkins
from cimend_ingest.read import builds
from cimend_ingest.records import Source
from tests.support.evidence import cases_of, failing, junit, real, zipped
from tests.support.standins import circleci, github_base, jenkins, runner_log
from tests.support.standins.github import GitHub, Job
from tests.support.standins.github_base import NAME
from tests.support.standins.serving import Reply

SILENT = Job("test", "failure", "make check", "Build failed", minutes=5)
PYTEST = ("tests/test_scales.py", "tests/unit/test_cart.py::TestCart::test_total")
GO = ("TestTotal", "TestTotal/with_tea")


@pytest.fixture
def ci(tmp_path):
    with (
        closing(GitHub(tmp_path)) as github,
        closing(jenkins.Jenkins()) as server,
        closing(circleci.CircleCI()) as circle,
    ):
        empty = github.text("hash-object", "-w", "-t", "tree", "--stdin")
        github.git("update-ref", "refs/heads/main", head := github.text("commit-tree", empty, "-m", "main"))
        settings = Settings(
            repositories=(NAME,),
            github_token=github_base.TOKEN,
            github_api_url=github.url,
            jenkins_url=server.url,
            jenkins_user=jenkins.USER,
            jenkins_token=jenkins.TOKEN,
            jenkins_jobs={jenkins.JOB: NAME},
            circleci_token=circleci.TOKEN,
            circleci_url=circle.url,
        )
        forge = Forge(GitHubClient(settings))
        yield SimpleNamespace(github=github, jenkins=server, circle=circle, settings=settings, forge=forge, head=head)


async def heard(provider, webhook, headers=None, **settings):
    """The readings of the failed jobs, and the flaky tests of those that passed."""
    source = Source("key", Repository(NAME, "main"), SettingsRead(RepositorySettings(**settings)))
    build = await provider.fetch(source, provider.notice_of(headers or {}, json.dumps(webhook).encode()), False)
    events = [fact.event for fact in builds.read(source, build).facts]
    failed = {event.job.title: event.reading for event in events if isinstance(event, FailureDetected)}
    passed = [job for event in events if not isinstance(event, FailureDetected) for job in event.jobs]
    return failed, [test.name for job in passed for test in job.flaky_tests]


async def test_an_artifact_belongs_to_the_job_whose_log_says_that_it_uploaded_it(ci):
    def uploading(title, name, contents, path="out", run=1, **job):
        artifact = ci.github.add_artifact(run, name, zipped(contents))
        return replace(SILENT, name=title, after=runner_log.upload(artifact, path), **job)

    tea, ruff = {"a.xml": junit(failing("tea"))}, {"ruff.sarif": real("ruff.sarif")}
    gathering = uploading("gather", "all-results", tea)
    jobs = [
        uploading("test (3.12)", "results-a", tea),
        uploading("test (3.13)", "b", {"out/b.xml": junit(failing("cake"))}, path="out/*.xml"),
        replace(SILENT, name="test (3.14)"),
        uploading("lint", "lint", ruff, command="ruff check -o ruff.sarif"),
        uploading("scanned", "scan", ruff),
        uploading("wheel", "wheel-ubuntu-latest", tea),
        uploading("quoting", "results-of-another-run", tea, run=2),
        uploading("stale", "results-c", {"a.xml": junit(failing("tea"), suite='timestamp="2020-01-01T00:00:00Z"')}),
        uploading("cut", "results-d", {"a.xml": b"<testsuite>"}),
        replace(gathering, after=["- results-a (ID: 1, Size: 90)", *gathering.after]),
        uploading("green", "results-e", {"a.xml": junit(failing("clock", tag="flakyError"))}, conclusion="success"),
    ]
    event, webhook = ci.github.add_run("main", *jobs)
    webhook |= {"repository": ci.github.repository}
    provider = Actions(ci.settings, HttpClient(10), ci.forge)
    with capture_logs() as logged:
        failed, flaky = await heard(provider, webhook, {"x-github-event": event}, reports_of_passed_jobs=True)
    assert {title: each.failed_tests or each.files for title, each in failed.items() if each.log_fingerprint} == {
        "test (3.12)": ("cart.tea",),
        "test (3.13)": ("cart.cake",),
        "lint": ("till.py",),
    }
    assert (len(failed), flaky) == (10, ["cart.clock"])
    assert [each["why"] for each in logged if "why" in each] == ["the artifact results-d: a.xml: the report is cut off"]


async def test_a_green_run_costs_no_request_for_reports_unless_the_repository_asks(ci):
    green = Job("test", "success", tests=cases_of("gotestsum.xml"))
    event, webhook = ci.github.add_run("main", green)
    webhook |= {"repository": ci.github.repository}
    await heard(Actions(ci.settings, HttpClient(10), ci.forge), webhook, {"x-github-event": event})
    for provider, webhook in (
        (Jenkins(ci.settings, HttpClient(10), ci.forge), ci.jenkins.add_build("main", ci.head, ci.github.now(), green)),
        (
            CircleCI(ci.settings, CircleCIClient(ci.settings), ci.forge),
            ci.circle.add_workflow("main", ci.head, ci.github.now(), green),
        ),
    ):
        assert await heard(provider, webhook) == ({}, [])
        assert await heard(provider, webhook, reports_of_passed_jobs=True) == ({}, ["TestClock"])
    assert not [request for request in ci.github.requests if request.path.endswith(("/artifacts", "/logs"))]


async def test_circlecis_test_results_are_read_page_by_page_and_a_refusal_leaves_the_log(ci):
    jobs = replace(SILENT, name="refused"), replace(SILENT, tests=cases_of("pytest.xml"))
    ci.circle.once("GET", "/1/tests$", Reply({"message": "Permission denied"}, 403))
    webhook = ci.circle.add_workflow("main", ci.head, ci.github.now(), *jobs)
    failed, _ = await heard(CircleCI(ci.settings, CircleCIClient(ci.settings), ci.forge), webhook)
    assert (failed["refused"].failed_tests, failed["test"].failed_tests[:2]) == ((), PYTEST)
    assert failed["test"].tests[1].message == "assert 3 == 4"


async def test_a_parallel_stage_of_jenkins_gets_only_its_own_tests_and_a_lone_failure_gets_the_builds(ci):
    async def failed_tests(*stages, **how):
        webhook = ci.jenkins.add_build("main", ci.head, ci.github.now(), *stages, **how)
        failed, _ = await heard(Jenkins(ci.settings, HttpClient(10), ci.forge), webhook)
        return [reading.failed_tests[:2] for reading in failed.values()]

    python = replace(SILENT, step="py", tests=cases_of("pytest.xml"))
    go = replace(SILENT, step="go", tests=cases_of("gotestsum.xml"))
    assert await failed_tests(python, go, SILENT, parallel=True) == [PYTEST, GO, ()]
    assert await failed_tests(SILENT, replace(go, conclusion="success")) == [GO]
