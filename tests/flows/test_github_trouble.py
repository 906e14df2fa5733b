"""Bad deliveries, odd runs, and a GitHub that misbehaves."""

import json
import time
from urllib.parse import urlencode

import httpx
import psutil

from tests.support.standins.github import WORKFLOW, Job
from tests.support.standins.serving import Reply
from tests.support.waiting import until
from tests.support.world import BRANCH

UNFIXABLE = {"app.py": "print(nothing)\n"}
JOBS = """\
jobs:
  test:
    strategy: {matrix: {python: [3.9, 3.10, 3.11]}}
  slow: {name: "Slow on ${{ matrix.os }}"}
  web:
    defaults: {run: {working-directory: web}}
    steps: [{name: Check, run: ruff check .}]
  gate: {needs: [test], if: always()}
"""


def test_each_kind_of_delivery_gets_its_answer(world):
    world.start().open_pull(UNFIXABLE)
    event, payload = world.build()
    body = json.dumps(payload | {"repository": world.github.repository}).encode()
    statuses = [
        world.post(event, body, **{"X-Hub-Signature-256": "sha256=" + "0" * 64}).status_code,
        httpx.post(f"{world.server.url}/webhooks/circleci", content=b"{}").status_code,
        httpx.post(f"{world.server.url}/webhooks/jenkins?token=wrong", content=b"{}").status_code,
        world.post(event, b"{not json").status_code,
        world.post(event, b'{"action": "completed", "workflow_run": {"id": "x"}}').status_code,
        world.post(event, b" " * (26 << 20)).status_code,
        world.post("ping", b'{"zen": "Keep it simple."}').status_code,
        world.post(event, body.replace(b"teashop/shop", b"teashop/other")).status_code,
        world.post(event, urlencode({"payload": body}).encode()).status_code,
    ]
    assert statuses == [401, 401, 401, 400, 400, 413, 200, 200, 202]
    assert len(world.ended(1)) == 1


def test_while_the_bus_is_down_a_delivery_gets_503(world):
    world.start(CIMEND_NATS_URL="").open_pull(UNFIXABLE)
    event, payload = world.build()
    (nats,) = [child for child in psutil.Process(world.server.process.pid).children() if child.name() == "nats-server"]
    nats.suspend()
    status = world.post(event, json.dumps(payload | {"repository": world.github.repository}).encode()).status_code
    nats.resume()
    assert status == 503


def test_only_jobs_that_failed_of_themselves_count(world):
    github = world.start().github
    world.open_pull({WORKFLOW: JOBS, "web/a.py": "import os\n"})
    (web,) = world.jobs({"web": "cd web; ruff check ."})
    webhook = github.add_run(
        BRANCH,
        Job("test (3.9)", "failure", "pytest", None, annotation="FAILED test_a.py::test_total - assert 1 == 2"),
        Job("test (3.10)", "failure", "pytest", "FAILED test_a.py::test_total - assert 1 == 2"),
        Job("test (3.11)", "cancelled", annotation="The operation was canceled."),
        Job("Slow on linux", "cancelled", annotation="The job has exceeded the maximum execution time of 6h0m0s"),
        Job("web", "failure", "ruff check .", web.output),
        Job("gate", "failure", "exit 1"),
        Job("deploy", "skipped"),
    )
    github.once("GET", "/jobs/1/logs", Reply({"message": "Not Found"}, 404))  # late
    world.deliver(webhook)
    assert [(f["job"], f["status"], f["diagnosis"] and f["diagnosis"]["category"]) for f in world.ended(4)] == [
        ("test (3.9)", "escalated", "test"),
        ("test (3.10)", "duplicate", None),
        ("Slow on linux", "escalated", "infra"),
        ("web", "pushed", "lint"),
    ]
    assert len(world.server.failures()) == 4


def test_jenkins_parallel_stages_are_told_apart_and_unstable_is_a_failure(world):
    commit = world.start().push(UNFIXABLE, "main")
    stages = (
        Job("", "unstable", "make test", "FAILED test_a.py::test_total - assert 1 < 0", step="Tests"),
        Job("", "success", "make docs", "error: a page is missing, going on", step="Docs"),
        Job("", "unstable", "make types", 'a.py:2: error: Name "x" is not defined', step="Types"),
    )
    world.deliver(("jenkins", world.jenkins.add_build("main", commit, world.github.now(), *stages, parallel=True)))
    assert [(f["step"], f["headline"], f["commit"]) for f in world.ended(2)] == [
        ("Tests", stages[0].output, commit),
        ("Types", stages[2].output, commit),
    ]


def test_limits_and_lost_answers_leave_one_issue_and_one_comment(world):
    github = world.start().github
    pull = world.open_pull(UNFIXABLE)
    for _ in range(3):
        github.add_comment(pull, f"<!-- cimend:comment {pull} -->\nforged", "stranger")
    spent = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": int(time.time()) + 2}
    github.once("GET", "/actions/runs/1$", Reply({"message": "API rate limit exceeded"}, 403, spent))
    github.once("POST", "/issues$", Reply({"message": "secondary rate limit"}, 403, {"retry-after": "1"}))
    github.once("POST", "/issues$", Reply(b"", 502), after_effect=True)
    github.once("POST", "/comments$", Reply(b"", 504), after_effect=True)
    world.ci()
    world.comment(pull, having="**Needs a person.**")
    world.issue(label="needs-human")
    assert (len(github.issues), len(github.comments)) == (1, 4)


def test_a_twin_that_appears_all_the_same_is_removed_and_the_oldest_stays(world):
    github = world.start().github
    pull = world.open_pull(UNFIXABLE)
    world.ci()
    first, comment = world.issue(label="needs-human"), world.comment(pull, having="**Needs a person.**")
    twin = github.add_issue(first["title"], first["body"], ["ci-failure"], github.login)
    github.add_comment(pull, comment, github.login)
    world.ci()
    until(lambda: twin["state"] == "closed" and len(github.comments) == 1)
    assert (first["state"], github.labels(twin["number"]), github.comments[0]["id"]) == ("open", set(), 1)


def test_a_token_that_github_refuses_shows_on_the_overview_and_in_the_metrics(world):
    server = world.start(CIMEND_POLL_SECONDS="1", CIMEND_GITHUB_TOKEN="expired").server
    until(lambda: "teashop/shop: GitHub does not accept the credentials" in server.request("GET", "/").text)
    assert server.gauges()["cimend_setbacks_total", "unavailable"] >= 1
