"""How a fix is delivered, what its commit says, and what is decided before any clone."""

import pytest
from msgspec.structs import replace

from cimend.config.policy import Policy, tighten
from cimend.config.settings import Settings
from cimend.core.git import CIMEND
from cimend.events import catalogue as ev
from cimend.events.ci import Check, Pull
from cimend.events.enums import Category, Mode, Reason, Unproved
from cimend.events.findings import CheckResult, Gap
from cimend.events.repository_settings import RepositorySettings
from cimend.forge import commits
from cimend.wording.advice import SET_A_KEY
from cimend_fixer.delivery.conventions import Conventions
from cimend_fixer.delivery.message import commit_message
from cimend_fixer.delivery.method import Branch, Method, choose, is_pushable, why_fork_is_read_only
from cimend_fixer.repair.request import NotFixed
from cimend_fixer.triage import Triage
from tests.support.builders import REPOSITORY, failure, reading, run
from tests.support.history import History

BY_A_PERSON = ("c0", "Add dark mode")
OPEN, PROTECTED = Branch(False, [BY_A_PERSON]), Branch(True, [BY_A_PERSON])
UNKNOWN = reading(Category.UNKNOWN, 0, tools=())


def pushed_by_cimend(*bases):
    return Branch(False, [*((f"c{n}", f"Fix\n\n{commits.BASE}: {base}") for n, base in enumerate(bases)), BY_A_PERSON])


def method(in_run, branch=OPEN, mode=Mode.PUSH, dry_run=False, is_asked=False):
    return choose(failure(in_run), branch, mode, dry_run, is_asked)[0]


def order_for(failed):
    (order,) = History(failed).states["fixer"].orders.values()
    return order


def local(command, **more):
    failed = failure(run(1), **more)
    return order_for(replace(failed, check=Check(command), repository=replace(REPOSITORY, path="/project")))


def test_a_pull_requests_branch_gets_a_push():
    assert method(run(1)) is Method.PUSH


@pytest.mark.parametrize(
    ("in_run", "branch"), [(run(1, branch="main"), OPEN), (run(1), PROTECTED), (run(1, pull=0), OPEN)]
)
def test_a_default_protected_or_unreviewed_branch_gets_a_pull_request(in_run, branch):
    assert method(in_run, branch) is Method.PULL_REQUEST


@pytest.mark.parametrize(
    "about",
    [
        {"in_run": run(1, fork="stranger/shop"), "branch": None},
        {"in_run": run(1, fork="stranger/shop"), "branch": Branch(False, [BY_A_PERSON], "Its author says no.")},
        {"in_run": run(1, fork="stranger/shop", branch="main"), "branch": pushed_by_cimend("a", "b")},
        {"in_run": run(1, fork="stranger/shop"), "mode": Mode.PROPOSE},
        {"in_run": run(1, fork="stranger/shop"), "dry_run": True},
        {"in_run": run(1, queued=True)},
        {"in_run": run(1), "mode": Mode.PROPOSE},
        {"in_run": run(1), "dry_run": True},
        {"in_run": run(1, pull=Pull(12, "dependabot[bot]"))},
        {"in_run": run(1), "branch": pushed_by_cimend("a", "b")},
    ],
)
def test_where_a_push_would_be_wrong_there_is_a_patch(about):
    assert method(**about) is Method.PATCH


@pytest.mark.parametrize("branch", [OPEN, PROTECTED])
def test_a_fork_never_gets_a_pull_request_of_cimends_own(branch):
    assert method(run(1, fork="stranger/shop", branch="main"), branch) is Method.PUSH


@pytest.mark.parametrize(
    ("differing", "why"),
    [
        ({"maintainer_can_modify": False}, "does not allow edits"),
        ({"state": "closed"}, "closed"),
        ({"head": {"ref": "other", "repo": {"full_name": "stranger/shop"}}}, "not that of the pull request"),
        ({"head": {"ref": "patch", "repo": {"full_name": "stranger/other"}}}, "not that of the pull request"),
        ({"head": {"ref": "patch", "repo": None}}, "not that of the pull request"),
    ],
)
def test_a_fork_is_written_to_only_on_the_branch_of_an_open_pull_request_that_allows_it(differing, why):
    in_run, head = (
        run(1, fork="stranger/shop", branch="patch"),
        {"ref": "patch", "repo": {"full_name": "stranger/shop"}},
    )
    pull = {"head": head, "state": "open", "maintainer_can_modify": True}
    assert not why_fork_is_read_only(in_run, pull)
    assert why in why_fork_is_read_only(in_run, pull | differing)


def test_one_push_of_two_commits_counts_once_and_a_person_can_ask_for_another():
    assert method(run(1), pushed_by_cimend("a", "a")) is Method.PUSH
    assert method(run(1), pushed_by_cimend("a", "b"), is_asked=True) is Method.PUSH


def test_of_partial_proofs_only_a_changed_expectation_can_be_allowed_and_only_by_the_operator():
    allowing, wanting = Policy(push_changed_expectations=True), RepositorySettings(push_changed_expectations=True)
    gaps = [Gap(kind, "") for kind in Unproved]
    assert (is_pushable([], Policy()), [gap for gap in gaps if is_pushable([gap], Policy())]) == (True, [])
    assert [gap.kind for gap in gaps if is_pushable([gap], allowing)] == ["expectation"]
    assert not is_pushable(gaps[:1], tighten(Policy(), wanting, Category.TEST))


def test_the_commit_says_what_failed_and_what_passes_and_closes_no_issue():
    order = order_for(failure(run(1)))
    checks = (CheckResult("failing check", "ruff check .", True, 1, ""),)
    attempt = ev.FixAttempted("f", 1, "Claude", "fixes #7", True, 1, checks=checks, change="c1")
    message = commit_message(order, attempt, Conventions(), CIMEND)
    assert message.partition(f"{commits.FAILURE}:")[0] == (
        "Fix: fixes #\u200b7\n\nWhat failed:\n\n    app.py:1:8: F401 `os` imported but unused\n\n"
        "What passed on this tree, in cimend's own clone:\n\n    ruff check .\n\n"
    )
    assert (commits.trailer(commits.FAILURE, message), commits.trailer(commits.CHANGE, message)) == (order.mark, "c1")


def test_output_that_no_rule_knows_gets_the_free_remedies_and_never_claude():
    triage, order = Triage(Settings(anthropic_api_key="a-key")), local("./lint", read=UNKNOWN)
    assert (triage.ending(order), triage.has_agent(order), triage.has_agent(local("ruff check ."))) == (
        None,
        False,
        True,
    )
    said = triage.hand_over(order, NotFixed(Reason.NO_STRATEGY, "No tool helps."))
    assert (said.reason, said.detail.startswith("No tool helps, and Claude may not try: ")) == ("low_confidence", True)


def test_with_no_model_the_hand_over_does_not_blame_confidence():
    said = Triage(Settings()).hand_over(local("./lint", read=UNKNOWN), NotFixed(Reason.NO_STRATEGY, "No tool helps."))
    assert (said.reason, said.detail, said.advice) == ("no_strategy", "No tool helps.", ())
    order = local("ruff check .", read=reading(errors=1))
    assert Triage(Settings()).hand_over(order, NotFixed(Reason.NO_STRATEGY, "No tool helps.")).advice == (SET_A_KEY,)


@pytest.mark.parametrize("read", [UNKNOWN, reading()])
def test_with_no_sandbox_only_a_known_check_is_run_again(read):
    triage = Triage(Settings(), "it is macOS")
    assert triage.ending(local("make lint", read=read)) is None
    assert triage.ending(local("./release.sh", read=read)).reason == "no_sandbox"
    assert triage.ending(order_for(failure(run(1), read=read))).reason == "no_sandbox"
