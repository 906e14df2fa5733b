"""Issues that end with no passing run: a deleted branch, a cancelled re-run and a dismissal."""

from datetime import UTC, datetime

import pytest

from tests.support.samples import PROJECT, RUFF
from tests.support.standins.github import Job
from tests.support.waiting import until
from tests.support.world import BRANCH

UNFIXABLE = {"app.py": "print(nothing)\n"}
NETWORK = "curl: (6) Could not resolve host: registry.example"


@pytest.mark.parametrize("polled", [False, True], ids=["webhook", "polling"])
def test_the_issue_of_a_deleted_branch_closes(world, polled):
    world.start(CIMEND_POLL_SECONDS="0.3" if polled else "0").push(UNFIXABLE)
    world.ci()
    issue = world.issue(label="needs-human")
    # The stand-in's clock runs a little ahead, and a deletion ends only the runs that came before it.
    until(lambda: datetime.now(UTC) > datetime.fromisoformat(world.github.runs[0]["created_at"]))
    webhook = world.github.delete_branch(BRANCH)
    if not polled:
        world.deliver(webhook)
    until(lambda: issue["state"] == "closed")
    assert (issue["state_reason"], "Its branch was deleted." in issue["body"]) == ("not_planned", True)


def test_a_cancelled_rerun_is_no_longer_awaited(world):
    github, pull = world.start().github, world.open_pull(UNFIXABLE)
    world.deliver(github.add_run(BRANCH, Job("test", "failure", "make", NETWORK)))
    until(lambda: github.runs[0]["run_attempt"] == 2)
    world.deliver(github.finish(github.runs[0], Job("test", "cancelled")))
    world.comment(pull, "The re-run was cancelled.")
    until(lambda: world.ended(1)[0]["status"] == "superseded")


def test_a_local_hand_over_ends_when_it_is_dismissed_or_its_branch_is_deleted(machine, own_server):
    server, checkout = own_server(), machine.checkout(PROJECT)

    def waiting():
        return {each["branch"] for each in server.request("GET", "/api/failures?waiting=true").json()["failures"]}

    ids = {}
    for branch in ("one", "two"):
        checkout.git("checkout", "-q", "-b", branch, "main")
        checkout.commit(UNFIXABLE)
        ids[branch] = checkout.check(*RUFF).json["failure_id"]
    until(lambda: waiting() == {"one", "two"})
    assert f"cimend dismiss {ids['one']}" in server.request("GET", f"/failures/{ids['one']}").text

    assert machine.cimend("dismiss", ids["one"].upper(), "--format", "json").json["dismissed"]
    until(lambda: waiting() == {"two"})
    assert not machine.cimend("dismiss", ids["one"], "--format", "json").json["dismissed"]
    assert "no such failure" in machine.cimend("dismiss", "abc").complaint

    checkout.git("checkout", "-q", "main")
    checkout.git("branch", "-D", "two")
    checkout.check(*RUFF)
    until(lambda: waiting() == set())
    assert "The branch that failed has been deleted" in server.request("GET", f"/failures/{ids['two']}").text
