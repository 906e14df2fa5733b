"""A repository's rules for commits, on each way that a fix is committed."""

import pytest

from tests.support.samples import PROJECT, UNUSED_IMPORT
from tests.support.waiting import until
from tests.support.world import BRANCH

BROKEN = {"app.py": UNUSED_IMPORT}
SUBJECT = "fix: apply ruff to app.py"
SHOWN = "--format=%s%n%an <%ae>%n%(trailers:key=Signed-off-by,valueonly)"
BOT, OWN = "mender[bot] <41+mender[bot]@users.noreply.github.com>", "Shop CI <ci@shop.example>"


def write_conventional_history(checkout):
    for subject in ("feat: sell tea", "docs: say how", "chore(deps): bump", "test: brew"):
        checkout.commit({".github/dco.yml": ""}, subject)


@pytest.mark.parametrize(("world", "author"), [("app", BOT), ("app", OWN)], indirect=["world"], ids=["api", "git"])
def test_a_push_and_a_pull_request_are_conventional_and_signed_off_by_their_author(world, author):
    github = world.start(**{"CIMEND_COMMIT_AUTHOR": OWN} if author == OWN else {}).github
    write_conventional_history(world.clone)
    world.clone.git("push", "-q", "origin", "main")
    world.open_pull(BROKEN)
    world.ci()
    assert world.ended(1)[0]["status"] == "pushed"
    world.push(BROKEN, "main")
    world.ci(branch="main")
    pull = until(lambda: next((each for each in list(github.pulls.values()) if each["head"]["ref"] != BRANCH), None))
    assert (pull["title"], "Signed-off-by" in pull["body"]) == (SUBJECT, False)
    for branch in (BRANCH, pull["head"]["ref"]):
        assert github.text("log", "-1", SHOWN, branch).splitlines() == [SUBJECT, author, author]
        assert (github.head(branch) in github.signed) == (author == BOT)


def test_a_local_branch_follows_the_checkouts_rules(machine, server):
    checkout, author = machine.checkout(PROJECT, name="conventional"), "cimend <cimend@cimend.invalid>"
    write_conventional_history(checkout)
    checkout.write(BROKEN)
    branch = checkout.check("ruff", "check", ".").json["fix"]["branch"]
    assert checkout.git("log", "-1", SHOWN, branch).splitlines() == [SUBJECT, author, author]
