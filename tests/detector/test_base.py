"""A failure that the base branch has too."""

from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from cimend.config import policy
from cimend.events import catalogue as ev
from cimend.projections import failure_history
from cimend_reporter.tasks import SyncComment, SyncIssue
from cimend_reporter.wording.parts import ABOUT, Links
from cimend_reporter.wording.pull import comment
from tests.support.builders import at, failure, network_fault, on_pull, passes, reading, run
from tests.support.history import History

MAIN = run(1, branch="main")


@settings(max_examples=40)
@given(st.permutations([failure(MAIN), *(failure(on_pull(n)) for n in range(1, 14))]))
def test_thirteen_pull_requests_and_their_base_make_one_issue_and_one_fix_in_any_order(news):
    history = History(settle_seconds=30)
    assert history.settle(*news).reasons == {None: 1, "base_broken": 13}
    (issue,) = history.to_report(SyncIssue)
    assert issue.issue.history.failure.run == MAIN

    assert history.to_report(SyncComment) == []  # until there is an issue to point at
    history.when(ev.IssueShown(issue.issue.number, issue.revision, 99))
    comments = {comment(work.issues, Links(work.numbers), {}) for work in history.to_report(SyncComment)}
    assert comments == {
        "## CI: 1 failing for a cause elsewhere\n\n### `lint` › `Run ESLint`\n\n"
        "`` app.py:1:8: F401 `os` imported but unused ``. **Not this branch's fault.** "
        "It fails in the same way on `main`. See #99. Once that is fixed, update this branch.\n\n" + ABOUT
    }


def test_workflows_downstream_see_a_duplicate_of_the_bases_issue():
    filing = History(failure(MAIN)).when(failure(on_pull(1))).filing
    outputs = failure_history.detection_outputs(filing)
    assert (filing.standing, outputs["is_duplicate"], outputs["duplicate_issue_number"]) == ("base_broken", True, 1)


def test_a_pull_requests_own_failure_is_still_its_own():
    assert History(failure(MAIN)).when(failure(on_pull(1), error="another")).analysis.route.action == "fix"


def test_only_the_branch_that_it_is_to_be_merged_into_counts():
    history = History(failure(run(1, branch="release", pull=None)))
    assert history.when(failure(on_pull(1))).filing.standing == "new"
    assert history.when(failure(on_pull(2, base="release"))).filing.suppression.issue == 1


def test_a_stack_of_pull_requests_points_at_the_bottom():
    history = History(failure(MAIN), failure(on_pull(1)))
    assert history.when(failure(on_pull(2, base="feature/1-work"))).filing.suppression.issue == 1


def test_a_branch_from_before_the_base_was_mended_is_not_fixed_either():
    history = History(failure(MAIN), failure(on_pull(1)))
    history.when(passes(run(5, branch="main")), at(6))
    assert history.when(failure(on_pull(1, 7, commit="later"))).filing.standing == "base_broken"
    assert history.when(failure(on_pull(2, 4))).filing.standing == "base_broken"
    assert history.when(failure(on_pull(3, 7))).filing.standing == "new"


def test_passing_once_the_base_is_mended_is_no_flake():
    history = History(failure(MAIN), failure(on_pull(1)), passes(on_pull(1, attempt=2)))
    assert history.issues[2] == ("open", "pending-merge")


def test_the_network_uncommitted_work_and_another_jobs_silence_break_no_base():
    silent = reading(headline=None, evidence=())
    for on_base, on_branch in (
        (network_fault(MAIN), network_fault(on_pull(1))),
        (failure(replace(MAIN, uncommitted=True)), failure(on_pull(1))),
        (failure(MAIN, read=silent), failure(on_pull(1), name="test", read=silent)),
    ):
        assert "base_broken" not in History(settle_seconds=30).settle(on_base, on_branch).reasons
        assert "base_broken" not in History(settle_seconds=30).settle(on_branch, on_base).reasons


def test_a_fix_under_way_is_cancelled_when_the_base_turns_out_to_be_broken():
    history = History(failure(on_pull(1)), failure(MAIN))
    assert history.cancellations == [
        "It fails in the same way on main.",
        None,
    ]


def test_the_same_failure_on_the_pull_request_of_the_bases_fix_means_that_the_fix_failed():
    broken = failure(MAIN)
    history = History(broken, ev.FixFinished(broken.failure_id, 1, "proposed", commit="commit-of-7", pull=7))
    filing = history.when(failure(on_pull(7, branch="cimend/fix-1-abc"))).filing
    assert (filing.standing, filing.issue) == ("fix_failed", 1)


@pytest.mark.parametrize(
    "news", list(permutations([failure(MAIN), passes(run(5, branch="main")), failure(on_pull(1))]))
)
def test_it_makes_no_difference_that_the_base_is_heard_of_only_once_it_is_mended(news):
    history = History(settle_seconds=30)
    history.now = at(6)
    assert history.settle(*news).reasons == {"base_broken": 1, "superseded": 1}


def test_a_base_that_is_ignored_explains_nothing():
    history = History(ev.SettingsRead(policy.parse(b'ignore.branches = "main"')), failure(MAIN))
    assert history.when(failure(on_pull(1))).analysis.route.action == "fix"


def with_errors(in_run, count, **about):
    return failure(in_run, read=reading(errors=count), **about)


@pytest.mark.parametrize("order", list(permutations(range(2))))
@pytest.mark.parametrize(("count", "reasons"), [(3, {None: 2}), (2, {None: 1, "base_broken": 1})])
def test_a_pull_request_with_more_errors_than_its_base_is_not_excused(order, count, reasons):
    news = with_errors(MAIN, 2), with_errors(on_pull(1), count)
    assert History(settle_seconds=30).settle(*(news[n] for n in order)).reasons == reasons


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_one_leg_with_more_errors_than_the_base_is_enough(order):
    news = with_errors(MAIN, 2), with_errors(on_pull(1), 2, leg="a"), with_errors(on_pull(1), 3, leg="b")
    assert History(settle_seconds=30).settle(*(news[n] for n in order)).reasons[None] == 2


@pytest.mark.parametrize("mended", [[], [passes(run(5, branch="main"))]])
def test_an_excused_pull_request_that_adds_errors_is_looked_at(mended):
    history = History(with_errors(MAIN, 2), with_errors(on_pull(1), 2), *mended)
    assert history.when(with_errors(on_pull(1, 7, commit="later"), 3)).reasons == {None: 1}
