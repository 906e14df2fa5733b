"""The first release itself writes a data folder, and today's cimend carries on with it."""

import subprocess
import sys

import pytest

from tests.support.compose import ROOT
from tests.support.samples import UNUSED_IMPORT
from tests.support.standins.github import Job
from tests.support.standins.serving import Reply
from tests.support.waiting import until
from tests.support.world import BRANCH, World

FORMAT_1 = "f588aeb"
FAILING_TEST = "FAILED test_shop.py::test_total - assert 9 == 10"
# The first release knew this tool's failures only by its last line, so they all had one fingerprint.
SITE_CHECK = "Checking pages\n{}\nERROR: the site was not built, see above"
NO_ANCHOR = SITE_CHECK.format("docs/guide.md:12: cannot find the anchor 'install'")
NO_HEADER = SITE_CHECK.format("docs/api.md:40: the table is missing its header row")


@pytest.fixture
def first_release(tmp_path):
    """The variables with which `cimend` runs that commit's code."""
    archive = subprocess.run(["git", "archive", FORMAT_1], cwd=ROOT, capture_output=True)
    assert not archive.returncode, f"this test needs the repository's history, back to {FORMAT_1}"
    (source := tmp_path / "release").mkdir()
    subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
    folders = (source / "shared", source / "cli", *(source / "services").iterdir())
    return {"PYTHONPATH": ":".join(map(str, folders))}


def as_far_as(old, now):
    """Leaves out the fields that were added since."""
    return {key: as_far_as(value, now[key]) for key, value in old.items()} if isinstance(old, dict) else now


def test_open_issues_an_offered_fix_and_a_queued_delivery_carry_on(machine, first_release):
    world = World(machine, {})
    github = world.github
    try:
        where = machine.run(sys.executable, "-c", "import cimend.story as old; print(old.__file__)", **first_release)
        assert "release" in where.stdout
        world.start(**first_release, CIMEND_MODE="propose")
        pull = world.open_pull({"app.py": UNUSED_IMPORT})
        world.deliver(github.add_run(BRANCH, *world.jobs(), Job("test", "failure", "pytest", FAILING_TEST)))
        world.comment(pull, "A fix is ready")
        until(
            lambda: (
                sum(
                    "A fix is ready" in each["body"] or "Needs a person" in each["body"]
                    for each in github.issues.values()
                )
                == 2
            )
        )
        before = world.ended(2)

        github.network = lambda request, answer: Reply({}, 503) if "/actions/" in request.path else answer()
        world.push({"notes.md": "Notes\n"}, "feature/7-other")
        world.deliver(github.add_run("feature/7-other", Job("test", "failure", "pytest", FAILING_TEST)))
        machine.shut_down()
        github.network, written = lambda request, answer: answer(), len(github.writes)

        world.start(CIMEND_MODE="propose")
        *same, queued = world.ended(3)
        assert [as_far_as(old, now) for old, now in zip(before, same, strict=True)] == before
        assert (queued["branch"], [each["needs_person"] for each in (*same, queued)]) == ("feature/7-other", [True] * 3)
        world.issue(3, "Needs a person")
        until(lambda: all("needs-human" in github.labels(number) for number in github.issues))
        offered = str(world.issue(1, "The checks ran in cimend's own clone")["number"])
        # The new issue, the label that an offered fix did not get before, and with it the line on where it was proved.
        assert sorted(write.path.rpartition("/")[2] for write in github.writes[written:]) == [
            offered,
            "issues",
            "labels",
        ]

        world.deliver(github.say(pull, "/cimend apply"))
        world.comment(pull, "**Fixed** in")
        assert "import os" not in github.text("show", f"{BRANCH}:app.py")
        assert world.server.request("GET", "/api/dead-letters").json()["dead_letters"] == []
    finally:
        world.close()


def test_issues_flakes_and_rejections_match_by_new_fingerprints(machine, first_release):
    world = World(machine, {})
    github, files = world.github, {"app.py": UNUSED_IMPORT, "check.sh": f'echo "{NO_ANCHOR}"; exit 1\n'}

    def site(output, name="site"):
        return Job(name, "failure", "sh check.sh", output)

    def stored(type):
        entries = world.server.request("GET", "/api/events?limit=1000").json()["events"]
        return [each["event"] for each in entries if each["event"]["type"] == type]

    def fail(branch, *jobs):
        """Gives what came of each job, by name."""
        if not github.head(branch):
            github.git("branch", branch, BRANCH)
        count = len(world.server.failures())
        world.deliver(github.add_run(branch, *jobs))
        return {each["job"]: each for each in world.ended(count + len(jobs))[count:]}

    try:
        world.start(**first_release, CIMEND_MODE="propose")
        pull = world.open_pull(files)
        (lint,), test = world.jobs(), Job("test", "failure", "pytest", FAILING_TEST)
        old = fail(BRANCH, lint, test, site(NO_ANCHOR))
        old |= fail("feature/7-flaky", site(NO_HEADER, "e2e"))
        assert old["site"]["fingerprint"] == old["e2e"]["fingerprint"]
        github.runs[-1]["run_attempt"] = 2
        world.deliver(github.finish(github.runs[-1], Job("e2e", "success")))
        until(lambda: stored("issue.labelled"))
        world.deliver(github.say(pull, "/cimend reject"))
        until(lambda: stored("analysis.steered") and len(github.issues) >= 3)
        machine.shut_down()

        world.start(CIMEND_MODE="propose")
        issue = until(lambda: next((each for each in github.issues.values() if "site" in each["title"]), None))
        world.deliver(github.say(issue["number"], "/cimend fix"))
        until(lambda: len(stored("fix.finished")) == 2)
        assert stored("fix.reproduced")[-1]["failure_id"] == old["site"]["id"]

        same = fail(BRANCH, test, site(NO_ANCHOR))
        assert same["site"]["fingerprint"].partition(":")[2] != old["site"]["fingerprint"].partition(":")[2]
        assert {name: (each["standing"], each["issue"]) for name, each in same.items()} == {
            name: ("duplicate", old[name]["issue"]) for name in ("test", "site")
        }
        assert fail(BRANCH, site(NO_HEADER))["site"]["standing"] == "new"
        elsewhere = fail("feature/8-other", lint, site(NO_HEADER, "e2e"))
        assert (elsewhere["lint"]["reason"], elsewhere["e2e"]["status"]) == ("rejected", "rerun")
        assert fail("feature/9-broken", site(NO_ANCHOR, "e2e"))["e2e"]["standing"] == "new"

        assert f"cimend:fingerprint {old['site']['fingerprint']}" in issue["body"]
        assert len(stored("failure.reread")) == 1
        assert world.server.request("GET", "/api/dead-letters").json()["dead_letters"] == []
    finally:
        world.close()
