"""The server takes the fix that a failed job has made, and trusts none of it."""

import sys

import pytest

from cimend.api import ci_token
from tests.support import job_fixes, simulated_job
from tests.support.samples import CLEAN, RUFF, UNUSED_IMPORT
from tests.support.standins import runner_log
from tests.support.standins.github import Job
from tests.support.waiting import until
from tests.support.world import BRANCH, FORKED

BROKEN, FIXED = {"app.py": UNUSED_IMPORT}, UNUSED_IMPORT.removeprefix("import os\n")
ERROR = "app.py:1:8: F401 [*] `os` imported but unused\nFound 1 error.\n"
QUERY = f"""#!{sys.executable}
import asyncio, os, asyncpg
async def main():
    print(await (await asyncpg.connect(os.environ["DATABASE_URL"])).fetchval("SELECT 'the schema is there'"))
asyncio.run(main())
"""


def run_action(world, pull, branch, check, **env):
    """A pull request's run, which checks out the merge. Gives its webhook."""
    github, (fork, _, name) = world.github, branch.rpartition(":")
    merge, subject = github.test_merge(pull, branch)
    world.clone.git("fetch", "-q", "origin", f"refs/pull/{pull}/merge")
    world.clone.git("checkout", "-qf", merge)
    done = simulated_job.run(world.clone, check, env=env)
    job = Job("lint", "failure", lines=(*runner_log.checkout(merge, subject), *done.lines))
    for artifact, data in done.artifacts.items():
        github.add_artifact(len(github.runs) + 1, artifact, data)
    return github.add_run(name, job, commit=github.head(branch), fork=fork or None, event="pull_request")


def run_with(world, branch, patch, tree, expired=False, event="push", **claims):
    """A run whose job says that it has proved this patch."""
    github, (fork, _, name) = world.github, branch.rpartition(":")
    id, data = job_fixes.artifact(patch, job_fixes.proof(patch, tree=tree, **{"commit": github.head(branch)} | claims))
    github.add_artifact(len(github.runs) + 1, f"cimend-fix-{id}", data, expired)
    job = Job("lint", "failure", "ruff check .", f"{ERROR}cimend: proof {id}")
    world.deliver(github.add_run(name, job, commit=github.head(branch), fork=fork or None, event=event))


@pytest.mark.parametrize("world", ["app"], indirect=True)
def test_a_job_with_a_program_and_a_database_of_its_own_gets_one_pushed_fix_and_so_does_a_fork(world, postgres_url):
    github, tools = world.github, world.machine.folder / "only-on-the-runner"
    tools.mkdir()
    (tools / "query").write_text(QUERY)
    (tools / "query").chmod(0o755)
    job = {"PATH": f"{tools}:{world.machine.environment['PATH']}", "DATABASE_URL": postgres_url}
    check = 'env > "$HOME/seen"\nquery\nruff check .'
    world.start(CIMEND_POLL_SECONDS="0.3")
    until(lambda: any("if-none-match" in request.headers for request in github.requests))
    pulls = {BRANCH: world.open_pull(BROKEN), FORKED: world.open_fork_pull(BROKEN)}
    world.push({"notes.txt": "main has moved on\n"}, "main")

    run_action(world, pulls[BRANCH], BRANCH, check, **job)  # heard of by polling alone
    world.deliver(run_action(world, pulls[FORKED], FORKED, check, **job))
    for branch, pull in pulls.items():
        assert "in the CI job that failed" in world.comment(pull, having="**Fixed**")
        assert github.subjects(branch) == ["Fix: apply ruff to app.py", "A change", "A change"]
    assert "What passed on this tree, in the CI job that failed" in github.text("log", "-1", BRANCH)
    assert github.git("show", f"{BRANCH}:app.py").decode() == FIXED
    assert "notes.txt" not in github.text("ls-tree", BRANCH)
    assert "fix.reproduced" not in world.server.log.read_text()  # the server has run none of their code
    seen = (world.machine.folder / "home/seen").read_text()
    assert not any(token in seen for token in (*github.tokens, world.server.token))

    world.deliver(github.add_run(BRANCH, Job("lint", "success"), event="pull_request"))
    until(lambda: any((f["fix"]["next_run"] or {}).get("verdict") == "green" for f in world.ended(2)))
    assert [failure["fix"]["proved_in"] for failure in world.ended(2)] == ["job", "job"]


def test_a_patch_that_may_not_be_pushed_is_left_to_the_hosted_fixer_or_to_a_person(world):
    github = world.start(CIMEND_OUTAGE_BRANCHES="0", CIMEND_ISSUES_AN_HOUR="50").github
    outside = b"--- /dev/null\n+++ b/../outside\n@@ -0,0 +1 @@\n+written\n"
    cases = {
        ".github/workflows/ci.yml is protected": ({"app.py": FIXED, ".github/workflows/ci.yml": "on: push\n"}, {}),
        "adds a suppression": ({"app.py": UNUSED_IMPORT.replace("os\n", "os  # noqa\n")}, {}),
        "names a path outside the repository": ({"app.py": FIXED}, {"patch": outside}),
        "does not give the files that the job proved it on": ({"app.py": FIXED}, {"tree": "1" * 40}),
        "it changes 60 files": ({"app.py": FIXED}, {"patch": outside * 60}),
        "adds more than 200,000 bytes": ({"app.py": "x = 1; " * 30_000}, {}),
        "has expired": ({"app.py": FIXED}, {"expired": True}),
        "pull_request_target": ({"app.py": FIXED}, {"event": "pull_request_target"}),
    }
    pulls = {}
    for number, (why, (files, changes)) in enumerate(cases.items()):
        pulls[why] = world.open_fork_pull(BROKEN | {"n.txt": str(number)}, branch := f"{FORKED}{number}")
        patch, tree = job_fixes.of_change(world.clone, files)
        run_with(world, branch, **{"patch": patch, "tree": tree} | changes)
    for why, pull in pulls.items():
        assert why in world.comment(pull, having="**Needs a person.**")
    assert not [request for request in github.writes if ".git/" in request.path]

    pull, strangers = world.open_pull(BROKEN), github.head(f"{FORKED}0")
    forged = {"commit": "2" * 40, "parents": [strangers, github.head(BRANCH)]}
    run_with(world, BRANCH, *job_fixes.of_change(world.clone, {"app.py": CLEAN}), **forged)
    assert "in cimend's own clone" in world.comment(pull, having="**Fixed**")
    assert "base does not have" in world.server.log.read_text()

    pull = world.open_pull(BROKEN, "work")
    run_with(world, "work", *job_fixes.of_change(world.clone, cases["adds a suppression"][0]))
    assert "in cimend's own clone" in world.comment(pull, having="**Fixed**")
    assert github.git("show", "work:app.py").decode() == FIXED

    # The job keeps quiet about a changed expectation, which the server sees for itself.
    test = "def test_double():\n    assert double(3) == 6\n"
    pull = world.open_fork_pull(BROKEN | {"test_app.py": test})
    run_with(world, FORKED, *job_fixes.of_change(world.clone, {"test_app.py": test.replace("6", "7")}))
    assert "what test_app.py expects" in world.comment(pull, having="**A fix is ready**")

    world.push({"app.py": "import re\n" + CLEAN}, "main")
    failed = github.head("main")
    run_with(world, "main", *job_fixes.of_change(world.clone, {"app.py": CLEAN}))
    until(lambda: any(each["user"]["login"] == github.login for each in github.pulls.values()))
    assert github.head("main") == failed


@pytest.mark.parametrize("is_allowed", [False, True])
def test_a_reported_fix_is_only_proposed_unless_allowed_and_the_providers_news_adds_no_failure(world, is_allowed):
    pull = world.start(CIMEND_PUSH_REPORTED_FIXES=str(is_allowed)).open_pull(BROKEN)
    github, failed = world.github, world.github.head(BRANCH)
    job = {"CIMEND_URL": world.server.url, "CIMEND_API_TOKEN": ci_token.make(world.server.token, "teashop/shop")}
    done = world.clone.check(*RUFF, options=["--repair", "--wait"], **job)
    assert (done.status, done.json["status"]) == (1, "pushed" if is_allowed else "proposed")
    assert (done.json["fix"]["proved_in"], world.clone.read("app.py")) == ("job", UNUSED_IMPORT)

    built = Job("lint", "failure", "cimend run --repair -- ruff check .", done.stderr), Job("docs", "success")
    world.deliver(github.add_run(BRANCH, *built, commit=failed))
    until(lambda: "jobs.passed" in world.server.log.read_text())
    assert world.server.log.read_text().count("failure.detected") == 1
    if not is_allowed:
        assert github.head(BRANCH) == failed
        assert "push_reported_fixes" in world.comment(pull, having="**A fix is ready**")
        world.deliver(github.say(pull, "/cimend apply"))
    assert "in the CI job that failed" in world.comment(pull, having="**Fixed**")
    assert github.subjects(BRANCH) == ["Fix: apply ruff to app.py", "A change", "A change"]
