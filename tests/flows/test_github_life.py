"""A failure's whole life, as a person sees it on GitHub."""

import random

import pytest

from tests.support.samples import CLEAN, UNUSED_IMPORT
from tests.support.waiting import until
from tests.support.world import BRANCH

BROKEN, UNFIXABLE = {"app.py": UNUSED_IMPORT}, {"app.py": "print(nothing)\n"}


@pytest.mark.parametrize("provider", ["actions", "circleci", "jenkins"])
def test_a_failure_is_fixed_resolved_and_retried_twice(world, provider):
    world.provider, github = provider, world.start().github
    job = "shop" if provider == "jenkins" else "lint"

    # Paths A and B
    pull = world.open_pull(BROKEN)
    world.deliver(world.ci())
    first = world.issue(having="**Fixed**")
    assert (first["title"], first["assignees"]) == (f"[{BRANCH}] {job} job failed", [{"login": "author"}])
    for row in ("featureID | 6", "featureName | dark-mode", "stepName | Check", f"/pull/{pull} |", "Numbers | L"):
        assert row in first["body"]
    assert github.subjects(BRANCH) == ["Fix: apply ruff to app.py", "A change", "A change"]
    comment = world.comment(pull, having=f"**Fixed** in {github.head(BRANCH)}")
    for said in ("imported but unused", "- Now passing: `ruff check .`", f"(#{first['number']})"):
        assert said in comment

    world.ci()
    assert world.issue(label="pending-merge")["state"] == "open"
    world.deliver(github.close_pull(pull, merged=True))
    until(lambda: first["state"] == "closed")

    # Paths C and E
    earlier = first
    for attempt in (2, 3):
        branch = f"bug/6-attempt-{attempt}"
        pull = world.open_pull(UNFIXABLE, branch)
        world.ci(branch=branch)
        issue = world.issue(
            attempt,
            having=f"This is attempt {attempt}: it failed before, in #{earlier['number']},",
            label="needs-human",
        )
        world.comment(earlier["number"], having=f"Attempt {attempt} is #{issue['number']}.")
        world.push({"app.py": CLEAN}, branch)
        world.ci(branch=branch)
        world.deliver(github.close_pull(pull, merged=True))
        until(lambda issue=issue: issue["state"] == "closed" and "pending-merge" in github.labels(issue["number"]))
        earlier = issue
    assert len(github.issues) == 3
    assert world.ended(3)[-1]["retry_of_issue"] == list(github.issues)[1]
    assert world.ended(3)[0]["fix"]["next_run"]["verdict"] == "green"


def test_a_duplicate_is_counted_a_different_failure_marks_the_old_and_peoples_edits_stay(world):
    github = world.start().github
    pull = world.open_pull(UNFIXABLE)
    world.ci()
    issue = world.issue(having="**Needs a person.**", label="needs-human")
    number = issue["number"]
    issue["body"] = "I am on it.\r\n" + issue["body"].replace(" failed at ", " really failed at ").replace("\n", "\r\n")
    github.touch(number, "labeled", "maintainer", "urgent")
    github.touch(number, "unlabeled", "maintainer", "needs-human")

    world.push({"notes.txt": "more"})
    world.ci()
    world.issue(having="Seen 2 times.")
    assert issue["body"].startswith("I am on it.")
    assert " really failed at " in issue["body"]
    assert (github.labels(number), github.comments_on(number)) == ({"ci-failure", "urgent"}, [])

    # Path D
    world.push({"app.py": "print(something_else)\n"})
    world.ci()
    world.issue(label="fix-pending")
    assert "This is attempt" not in world.issue(2, having="| jobName |")["body"]
    world.comment(pull, having="## CI: 1 failing, 1 resolved")


def test_shuffled_and_repeated_deliveries_leave_the_same_failures_open(world):
    github, checks = world.start().github, {"lint": "ruff check .", "docs": "cat README"}
    gone, kept = world.open_pull(UNFIXABLE, "feature/1-gone"), world.open_pull(UNFIXABLE)
    webhooks = [world.build(checks, "feature/1-gone"), github.close_pull(gone, merged=False), world.build(checks)]
    world.push({"README": "hello"})
    webhooks += [world.build(checks)]
    for webhook in random.Random(4).sample(webhooks * 2, 8):
        world.deliver(webhook)
    world.ended(5)

    def failing():
        still_open = [i for i in github.issues.values() if i["state"] == "open"]
        return [i["title"] for i in still_open if "pending-merge" not in github.labels(i["number"])]

    until(lambda: failing() == [f"[{BRANCH}] lint job failed"])
    world.comment(kept, having="## CI: 1 failing, 1 resolved")
    assert len(world.server.failures()) == 5


def test_what_people_do_to_an_issue_stands(world):
    github = world.start().github
    world.open_pull(UNFIXABLE)
    world.ci()
    number = world.issue(label="needs-human")["number"]
    until(lambda: world.server.failures()[0]["forge_number"])

    world.deliver(github.touch(number, "closed", "maintainer"))
    until(lambda: world.server.failures()[0]["issue_state"] == "closed")
    world.deliver(github.touch(number, "reopened", "maintainer"))
    until(lambda: world.server.failures()[0]["issue_state"] == "open")
    world.ci()
    assert world.ended(2)[-1]["duplicate_issue_number"] == number

    world.deliver(github.touch(number, "labeled", "maintainer", "fix-pending"))
    world.deliver(github.touch(number, "closed", "maintainer"))
    until(lambda: world.server.failures()[0]["issue_state"] == "closed")
    world.ci()
    world.issue(2, having=f"it failed before, in #{number},")


def test_issues_from_before_cimend_count(world):
    github = world.github

    def filed(job, *labels):
        body = f"| Field | Value |\r\n|---|---|\r\n| **jobName** | {job} |\r\n| **stepName** | Check |"
        return github.add_issue(f"[{BRANCH}] {job} job failed", body, ["ci-failure", *labels], "other-bot")["number"]

    closed, still_open = filed("lint", "pending-merge"), filed("docs")
    github.add_issue("Unrelated", None, ["ci-failure"], "maintainer")
    github.touch(closed, "closed", "maintainer")
    world.start().open_pull(UNFIXABLE)
    world.ci({"lint": "ruff check .", "docs": "cat README"})
    lint, docs = world.ended(2)
    assert (lint["retry_of_issue"], lint["attempt_count"], docs["duplicate_issue_number"]) == (closed, 2, still_open)
    world.push({"README": "hello"})
    world.ci({"docs": "cat README"})
    world.issue(2, label="pending-merge")


def test_polling_needs_no_webhook_brings_no_flood_and_catches_up(world):
    github = world.github
    world.push(UNFIXABLE, "feature/1-old")
    world.build(branch="feature/1-old")
    github.runs[0]["updated_at"] = "2020-01-01T00:00:00Z"
    world.start(CIMEND_POLL_SECONDS="0.3")
    until(lambda: any("if-none-match" in request.headers for request in github.requests))
    pull = world.open_pull(UNFIXABLE)
    world.build()
    issue = world.issue(label="needs-human")

    world.server.stop()
    github.close_pull(pull, merged=False)
    world.provider = "jenkins"
    world.push(UNFIXABLE, "main")
    world.build(branch="main")
    world.start(CIMEND_POLL_SECONDS="0.3")
    until(lambda: issue["state"] == "closed")
    assert (issue["state_reason"], world.issue(2)["title"]) == ("not_planned", "[main] shop job failed")
    assert len(world.ended(2)) == len(world.server.failures()) == 2


def test_a_dry_run_writes_nothing_and_the_ledger_shows_what_would_have_happened(world):
    world.start("--dry-run").open_pull(BROKEN)
    world.ci()
    (failure,) = world.ended(1)
    assert (failure["fix"]["outcome"], failure["fix"]["detail"]) == ("proposed", "This is a dry run.")

    def would_say():
        events = world.server.request("GET", f"/api/failures/{failure['id']}").json()["events"]
        return {each["event"]["type"] for each in events if "-import os" in (each["event"].get("dry_run") or "")}

    until(lambda: would_say() == {"report.issue_shown", "report.comment_shown"})
    assert world.github.writes == []


def test_cimend_run_is_the_way_in_from_any_other_ci(world):
    pull = world.start().open_pull(BROKEN)
    options = ["--repo", "teashop/shop", "--wait"]
    assert world.clone.check("ruff", "check", ".", options=options, **world.server.variables).json["status"] == "pushed"
    world.comment(pull, having="**Fixed**")
    refused = world.clone.check("false", options=["--repo", "teashop/other"], **world.server.variables)
    assert "teashop/other is not in the server's `repositories`" in refused.complaint


@pytest.mark.parametrize("world", ["app"], indirect=True)
def test_the_doctor_says_what_is_wrong_and_how_to_mend_it(world):
    assert world.machine.cimend("doctor", **world.variables).status == 0
    world.github.granted["issues"] = "read"
    world.push({".cimend.toml": "mode = 1"}, "main")
    done = world.machine.cimend("doctor", "--format", "json", **world.variables | {"CIMEND_JENKINS_TOKEN": "wrong"})
    problems = {line["check"]: line["found"] for line in done.lines if not line["ok"] and line["mend"]}
    assert (done.status, list(problems)) == (
        1,
        ["teashop/shop access", "teashop/shop .cimend.toml", "Jenkins team/shop"],
    )
    assert problems["teashop/shop access"] == "the App lacks Issues (write), so no issue is filed or updated"
    for service, own in (("ledger", ["Postgres"]), ("detector", [])):
        done = world.machine.cimend("doctor", service, "--format", "json", **world.variables)
        assert (done.status, [line["check"] for line in done.lines]) == (0, ["git", "NATS", *own])


def test_the_doctor_names_each_fault_once(world, models):
    def problems(**variables):
        done = world.machine.cimend("doctor", "--format", "json", **world.variables | models.variables | variables)
        return [line["check"] for line in done.lines if not line["ok"]]

    assert problems(CIMEND_REPOSITORIES="teashop/shop,teashop/nope") == ["teashop/nope"]
    (world.machine.folder / ".cimend.toml").write_text("lnt = 1")
    wrong = {"CIMEND_GITHUB_TOKEN": "expired", "ANTHROPIC_API_KEY": "expired", "CIMEND_TOOLCHAINS": "nowhere"}
    assert problems(**wrong) == ["this checkout's .cimend.toml", "folders", "model", "GitHub"]


def test_a_failure_is_fixed_again_after_a_dry_run_or_a_push_over_the_fix_but_not_once_it_is_undone(world):
    world.start("--dry-run").open_pull(BROKEN)
    world.ci()
    world.ended(1)
    world.server.stop()
    world.start()
    for count in (2, 3):
        world.clone.commit({"notes.txt": str(count)})
        world.clone.git("push", "-qf", "origin", BRANCH)
        world.ci()
        assert world.ended(count)[-1]["status"] == "pushed"
    world.push(BROKEN)
    world.ci()
    assert world.ended(4)[-1]["reason"] == "rejected"


def test_a_fix_that_is_no_longer_needed_is_withdrawn(world):
    world.start().push(BROKEN, "main")
    world.ci(branch="main")
    world.issue(having="**A fix is ready**")
    world.push({"app.py": CLEAN}, "main")
    world.ci(branch="main")
    until(lambda: world.github.branches == ["main"])
