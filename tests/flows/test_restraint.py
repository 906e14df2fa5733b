"""When not to fix, and people's commands, through the whole stack."""

import random
from contextlib import closing

from tests.support.samples import BROKEN_PROJECT, CLEAN, PROJECT, RUFF, UNUSED_IMPORT
from tests.support.standins.chat import Chat
from tests.support.standins.github import Job
from tests.support.standins.models import diagnosis
from tests.support.standins.serving import Reply
from tests.support.waiting import until
from tests.support.world import BRANCH, FORKED

BROKEN = {"app.py": UNUSED_IMPORT}


def pulls_off_main(github, count):
    branches = [f"feature/{n}-work" for n in range(count)]
    for branch in branches:
        github.git("branch", branch, "main")
    return {branch: github.add_pull(branch) for branch in branches}


def within_the_settling_time(world, webhooks, failures, **variables):
    """However slow this machine is: the time is an hour until all have been filed, and then none."""
    world.start(CIMEND_SETTLE_SECONDS="3600", **variables)
    for webhook in webhooks:
        world.deliver(webhook)
    until(lambda: sum(bool(each["standing"]) for each in world.server.failures()) == failures)
    assert not world.github.issues
    world.server.stop()
    return world.start(**variables).ended(failures)


def test_a_lint_error_on_the_base_that_fails_13_pull_requests_makes_one_issue_diagnosis_and_fix(world, models):
    github = world.github
    world.push(BROKEN, "main")
    jobs, pulls = world.jobs(branch="main"), pulls_off_main(github, 13)
    webhooks = [github.add_run(branch, *jobs) for branch in (*pulls, "main")]
    models.diagnosis = diagnosis("imported but unused", category="lint")
    failures = within_the_settling_time(world, webhooks, 14, CIMEND_ANALYSIS="always", **models.variables)

    issue = world.issue(having="**A fix is ready**")
    for pull in pulls.values():
        world.comment(pull, having=f"on `main`. See #{issue['number']}.")
    assert (len(github.issues), issue["title"], len(models.diagnosed)) == (1, "[main] lint job failed", 1)
    assert sorted(each["standing"] for each in failures) == ["base_broken"] * 13 + ["new"]
    assert len({each["issue"] for each in failures}) == 1
    assert len([request for request in github.writes if "receive-pack" in request.path]) == 1


def test_a_registry_outage_that_fails_100_jobs_makes_one_issue_one_call_and_asks_no_model(world, models):
    github, said = (
        world.github,
        "npm error code E503\nnpm error 503 Service Unavailable - GET https://registry.example/{}",
    )
    pulls = pulls_off_main(github, 9)
    jobs = [Job(f"job-{n}", "failure", "npm ci", said.format(f"package-{n}")) for n in range(10)]
    webhooks = random.Random(7).sample([github.add_run(branch, *jobs) for branch in (*pulls, "main")], 10)
    with closing(Chat()) as chat:
        failures = within_the_settling_time(
            world, webhooks, 100, CIMEND_NOTIFY_URL=chat.apprise_url, **models.variables
        )
        issue = world.issue(having="Seen 100 times.", label="outage")
        for pull in pulls.values():
            world.comment(pull, having=f"See #{issue['number']}.")
        assert "503 Service Unavailable" in until(lambda: chat.messages)[0]["message"]
        assert ({each["reason"] for each in failures}, len(github.issues), len(chat.messages)) == ({"outage"}, 1, 1)
    assert (models.requests, {run["run_attempt"] for run in github.runs}) == ([], {1})
    world.deliver(github.add_run("main", Job("job-1", "success")))
    until(lambda: issue["state"] == "closed")


def test_a_flake_is_learnt_run_again_and_told_from_a_real_break(world):
    github = world.start().github
    (first, second, third) = (pulls := pulls_off_main(github, 3))
    flake, real = (
        Job("test", "failure", "make", said) for said in ("Error: the clock skipped", "Error: no such table")
    )

    world.deliver(github.add_run(first, flake))
    number = world.issue(label="needs-human")["number"]
    github.runs[0]["run_attempt"] = 2
    world.deliver(github.finish(github.runs[0], Job("test", "success")))
    until(lambda: github.labels(number) == {"ci-failure", "flaky"})

    github.once("POST", "/rerun-failed-jobs", Reply(b"", 502), after_effect=True)
    world.deliver(github.add_run(second, flake))
    world.comment(pulls[second], having="**Run again.**")
    until(lambda: "report.rerun_requested" in world.server.request("GET", "/api/events").text)
    assert (len(github.issues), sum("rerun" in request.path for request in github.writes)) == (1, 1)
    world.deliver(github.finish(github.runs[1], flake))
    world.issue(2, having="failed again", label="needs-human")

    world.deliver(github.say(pulls[second], "/cimend retry"))
    until(lambda: github.runs[1]["run_attempt"] == 3 and github.reactions)

    world.deliver(github.add_run(third, real))
    assert [each["standing"] for each in world.ended(4)] == ["new", "flaky", "flaky", "new"]

    world.provider = "circleci"
    world.ci({"fetch": "echo 'curl: (6) Could not resolve host: files.example'; false"}, "main")
    until(lambda: len(world.circleci.workflows) == 2)


def test_people_with_write_access_steer_and_a_stranger_does_nothing(world):
    github = world.github
    world.push({".cimend.toml": '[category.lint]\nmode = "propose"'}, "main")
    world.start(CIMEND_POLL_SECONDS="1")
    forked = world.open_fork_pull({"fork.py": UNUSED_IMPORT})
    world.ci(branch=FORKED)
    world.comment(forked, having="does not run a fork's code")
    world.deliver(github.say(forked, "/cimend fix", by="stranger"))
    until(lambda: "no write access" in world.server.log.read_text())
    assert "command." not in world.server.request("GET", "/api/events").text

    def told(number, words, deliver=world.deliver):
        webhook = github.say(number, words)
        deliver(webhook)
        until(lambda: webhook[1]["comment"]["id"] in github.reactions)

    told(forked, "\r\n/Cimend FIX\r\nplease")
    world.comment(forked, having="-import os")
    told(forked, "/cimend reject")
    world.comment(forked, having="will not be offered again")
    told(forked, "/cimend fix")
    world.comment(forked, having="a person has turned down")

    pull = world.open_pull(BROKEN)
    world.ci()
    world.comment(pull, having="`/cimend apply`")
    assert github.suggested_files(pull) == {"app.py": UNUSED_IMPORT.removeprefix("import os\n")}
    told(world.issue()["number"], "/cimend category lint", deliver=lambda _: None)  # polling finds it
    told(pull, "/cimend apply")
    world.comment(pull, having="**Fixed**")
    assert github.text("show", f"{BRANCH}:app.py") == CLEAN.strip()

    world.deliver(github.say(pull, "/cimend dance"))
    until(lambda: "The commands are" in github.comments_on(pull)[-1])
    metrics = world.server.request("GET", "/api/metrics").json()
    assert metrics["human_override_rate"]["commands"] == {"apply": 1, "category": 1, "fix": 2, "reject": 1}
    assert (metrics["category_accuracy"], len(github.reactions)) == ({"value": 1, "sample_size": 1}, 5)


def test_a_local_check_that_fails_passes_and_fails_again_on_one_commit_is_flaky(machine, server):
    checkout, switch = machine.checkout(PROJECT), machine.folder / "working"
    results = []
    for works in (False, True, False):
        switch.touch() if works else switch.unlink(missing_ok=True)
        results.append(checkout.check("test", "-e", switch).json)
    assert [each.get("standing") for each in results] == ["new", None, "flaky"]
    assert (results[-1]["route"]["reason"], results[-1]["fix"]) == ("flaky", None)


def test_a_local_fix_that_was_reverted_is_not_offered_again(machine, server):
    checkout = machine.checkout(BROKEN_PROJECT)
    checkout.git("merge", "-q", checkout.check(*RUFF).json["fix"]["branch"])
    checkout.git("revert", "--no-edit", "HEAD")
    assert checkout.check(*RUFF).json["reason"] == "rejected"
