"""Runs that GitHub describes in unexpected ways, and reading with less than full access."""

from datetime import UTC, datetime, timedelta

import pytest

from cimend.config.scope import ignore_reason
from cimend.core.errors import Problem
from cimend.events.catalogue import JobsCancelled
from cimend.events.ci import Check
from cimend.events.enums import Action, Category
from cimend.events.repository_settings import Ignore, Part, RepositorySettings
from cimend.http.client import HttpClient
from cimend_fixer.repair.plan import Plan
from cimend_ingest.fetch.forge import Forge
from cimend_ingest.notices import CommandTyped, RunCompleted
from cimend_ingest.providers.actions import Actions
from cimend_ingest.providers.github_polling import RepositoryPoll
from cimend_ingest.read import builds
from tests.support.history import History
from tests.support.hub import either_access
from tests.support.standins.github import WORKFLOW, Job
from tests.support.standins.github_base import NAME

FORK = {"fork": "stranger/shop", "event": "pull_request"}
NO_NETWORK = Job("test", "failure", "make", "curl: (6) Could not resolve host: example.test")
TIMED_OUT = "The job has exceeded the maximum execution time of 10m0s"


async def events(ci):
    """What ingest makes of the latest attempt of the latest run."""
    forge, run = Forge(ci.client), ci.github.runs[-1]
    source, notice = await forge.source(NAME), RunCompleted(NAME, run["id"], run["run_attempt"])
    build = await Actions(ci.settings, HttpClient(5), forge).fetch(source, notice, patient=False)
    return [fact.event for fact in builds.read(source, build).facts]


async def polled(ci, days=1):
    return [notice async for notice in RepositoryPoll(ci.client, NAME)(datetime.now(UTC) - timedelta(days=days))]


@pytest.mark.parametrize(
    ("file", "conclusion", "about", "said"),
    [
        ("name: CI\njobs: [", "failure", FORK | {"is_named": False}, "not valid YAML at line 2"),
        ("name: CI\njobs: {test: {if: (}}", "failure", FORK | {"is_named": False}, "the run's page"),
        ("jobs: {test: {if: (}}", "failure", {"is_named": False}, "the run's page"),
        ("name: CI", "startup_failure", {}, "the run's page"),
        ("name: CI\njobs: {test: {}}", "failure", FORK, None),  # its approval has lapsed
        ("jobs: {test: {}}", "failure", FORK | {"is_named": False}, None),  # likewise
        ("name: CI\njobs: {test: {}}", "action_required", FORK, None),
    ],
)
async def test_a_run_with_no_jobs_is_a_failure_only_if_its_file_is_at_fault(ci, file, conclusion, about, said):
    ci.push({WORKFLOW: file})
    ci.github.add_jobless_run("main", conclusion, **about)
    found = [(each.reading.category, said in each.reading.headline.text) for each in await events(ci)]
    assert found == [(Category.CONFIG, True)] * bool(said)


@pytest.mark.parametrize("event", ["push", "pull_request"])
async def test_the_issue_of_an_invalid_file_closes_once_a_job_of_it_passes(ci, event):
    ci.push({WORKFLOW: "jobs: ["})
    ci.github.add_jobless_run("main", "failure", is_named=False)
    history = History(*await events(ci))
    assert history.issues[1][0] == "open"
    ci.push({WORKFLOW: "jobs: {test: {}}"})
    ci.github.add_run("main", Job("test", "success"), event=event)
    history.when(*await events(ci))
    assert history.issues[1][0] == "closed"


async def test_an_approved_forks_first_real_attempt_is_no_re_run_but_the_next_is(ci):
    run = ci.github.add_jobless_run("main", "action_required", **FORK)
    ci.github.approve(run, NO_NETWORK, Job("lint", "cancelled"))
    (failure,) = await events(ci)
    assert History().when(failure).analysis.route.action is Action.RERUN
    run["run_attempt"] = 3
    ci.github.finish(run, NO_NETWORK, Job("lint", "cancelled"))
    failure, cancelled = await events(ci)
    assert "run again already" in History().when(failure).analysis.route.detail
    assert isinstance(cancelled, JobsCancelled)


@either_access
async def test_without_checks_failures_are_read_and_a_time_out_is_told_by_its_duration(ci):
    ci.github.limit(checks=None)
    ci.push({WORKFLOW: "jobs: {test: {}, slow: {timeout-minutes: 10}, sibling: {timeout-minutes: 10}, endless: {}}"})
    slow, endless = Job("slow", "cancelled", annotation=TIMED_OUT, minutes=10), Job("endless", "cancelled", minutes=360)
    ci.github.add_run("main", NO_NETWORK, slow, Job("sibling", "cancelled", minutes=9), endless)
    headlines = {each.job.name: each.reading.headline.text for each in await events(ci)}
    assert list(headlines) == ["test", "slow", "endless"]
    assert "exceeded the maximum execution time of 10 minutes" in headlines["slow"]


async def test_a_permission_that_cimend_cannot_do_without_is_named_and_used_as_soon_as_it_is_granted(ci):
    ci.github.add_run("main", NO_NETWORK)
    ci.github.limit(actions=None)
    with pytest.raises(Problem, match=r"Give .* Actions \(read\)"):
        await events(ci)
    ci.github.limit(actions="read")
    assert len(await events(ci)) == 1


async def test_a_catch_up_reads_past_the_thousand_runs_that_one_search_gives(ci):
    ci.github.in_bulk, commit = True, ci.github.head("main")
    for _ in range(1150):
        ci.github.add_run("main", commit=commit)
    assert {notice.run for notice in await polled(ci)} == set(range(1, 1151))


async def test_with_pull_requests_turned_off_runs_and_commands_are_still_heard(ci):
    ci.github.features["has_pull_requests"] = False
    ci.push({}, "feature/1-tea")
    ci.github.add_run("feature/1-tea", NO_NETWORK)
    ci.github.say(1, "/cimend retry")
    assert [type(notice) for notice in await polled(ci)] == [RunCompleted, CommandTyped]
    assert [failure.run.pull for failure in await events(ci)] == [None]


async def test_a_job_is_called_what_github_calls_it_and_its_legs_still_share_a_name(ci):
    jobs = {"tests": "{name: 'Python ${{ matrix.python }}'}", "call": "{uses: o/r/.github/workflows/w.yml@v1}"}
    ci.push({WORKFLOW: "jobs:\n" + "".join(f"  {key}: {job}\n" for key, job in jobs.items())})
    passing = (Job(name, "success") for name in ("Python 3.13", "call / lint (web)"))
    ci.github.add_run("main", Job("Python 3.12", "failure", "pytest", "1 failed"), *passing)
    detected, _ = await events(ci)
    assert [(job.title, job.name) for job in (detected.job, *detected.jobs)] == [
        ("Python 3.12", "tests"),
        ("Python 3.13", "tests"),
        ("call / lint (web)", "call / lint"),
    ]
    for glob in ("Python 3.12", "tests (*"):
        settings = RepositorySettings(ignore=Ignore(jobs=(glob,)), checks=(Part(job=glob, setup="make"),))
        assert ignore_reason(settings.ignore, detected)
        assert Plan(Check("pytest"), detected.job.titles, settings).setups() == [Check("make")]
