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
