"""A fix that is on offer, and what people and later news do to it."""

import pytest

from cimend.events import catalogue as ev
from cimend.events.enums import Outcome, Reason, Standing
from cimend.events.findings import Suppression
from cimend_fixer.due import StaleBranch, due
from tests.support.builders import at, command, failure, passed_job, passes, pull_closed, reading, run
from tests.support.history import History

BRANCH = "cimend/fix-1-abc"
OUTAGE = ev.IssueSuppressed(1, Suppression(Standing.OUTAGE, "many"))


def in_one_pull_request(*jobs):
    """Failures of main, whose issues are 41 and onwards on GitHub."""
    history = History(*(failed := [failure(run(1, branch="main"), name=job, error=job) for job in jobs]))
    for issue, each in enumerate(failed, 1):
        history.when(
            ev.FixFinished(
                each.failure_id, issue, Outcome.PROPOSED, branch=BRANCH, commit="fixed", pull=50, change=each.job.name
            )
        )
        history.when(ev.IssueShown(issue, 1, 40 + issue))
    return history


def closing(**how):
    return pull_closed(5, **{"merged": False, "branch": BRANCH, "number": 50} | how)


def test_a_pull_request_stays_until_none_of_its_fixes_is_needed():
    history = in_one_pull_request("lint", "types")
    history.when(passes(run(2, branch="main"), passed_job("lint")))
    assert not history.states["fixer"].stale_branches
    history.when(passes(run(3, branch="main"), passed_job("types")))
    assert list(history.states["fixer"].stale_branches) == [BRANCH]
    assert history.when(closing()) == []


def test_a_no_to_one_of_its_fixes_closes_it_and_the_other_is_made_again():
    history = in_one_pull_request("lint", "types")
    again = history.when(command("reject", number=41)).analysis
    assert (again.issue, again.route.action, list(history.states["fixer"].stale_branches)) == (2, "fix", [BRANCH])
    assert history.when(closing()) == []
    assert list(history.states["fixer"].declined) == ["lint"]
    history.when(ev.FixFinished(again.failure_id, 2, Outcome.SUPERSEDED))
    assert "will make it again" in history.progress(2)
    assert history.when(failure(run(2, branch="main"), name="types", error="types")).reasons == {None: 1}


def test_closing_it_says_no_to_all_of_them():
    history = in_one_pull_request("lint", "types")
    assert history.when(closing()).reasons == {}
    assert sorted(history.states["fixer"].declined) == ["lint", "types"]
    assert history.when(failure(run(2, branch="main"), name="types", error="types")).reasons == {"rejected": 1}


def test_an_offer_outlasts_a_second_try_that_comes_to_nothing():
    history = in_one_pull_request("lint")
    second = history.when(command("fix", "another way", number=41)).analysis
    history.when(ev.FixFinished(second.failure_id, 1, Outcome.ESCALATED, Reason.VALIDATION_FAILED))
    assert history.when(closing()).one(ev.FailureSteered).change == "lint"


def test_a_patch_that_is_rejected_while_it_is_being_applied_cannot_be_applied_again():
    failed = failure(run(1))
    history = History(failed, ev.FixFinished(failed.failure_id, 1, Outcome.PROPOSED, patch="p", change="c"))
    for news in (command("apply"), command("reject"), ev.FixFinished(failed.failure_id, 1, Outcome.SUPERSEDED)):
        history.when(news)
    assert history.when(command("apply")).one(ev.CommandAnswered).refusal == "No patch is on offer."
    assert list(history.states["fixer"].declined) == ["c"]


def test_one_that_was_merged_is_on_offer_no_more():
    history = in_one_pull_request("lint")
    history.when(closing(merged=True))
    assert "CI has yet to answer" in history.when(command("fix", number=41)).one(ev.CommandAnswered).refusal
    assert history.when(failure(run(9, branch="main"), error="lint")).analysis.route.action == "fix"


def test_one_that_fails_in_ci_can_be_added_to_and_closing_it_is_still_a_no():
    history = in_one_pull_request("lint")
    on_its_branch = failure(run(2, branch=BRANCH, pull=50, commit="fixed"), error="lint")
    assert history.when(on_its_branch).reasons == {"fix_failed": 1}
    assert history.when(command("fix", number=41)).reasons == {None: 1}
    history.when(
        ev.FixFinished(on_its_branch.failure_id, 1, Outcome.PUSHED, branch=BRANCH, commit="more", change="more")
    )
    assert history.when(closing()).one(ev.FailureSteered).change == "lint"
    assert "revert" not in history.progress(1)


def test_a_fix_that_is_delivered_just_after_its_rejection_is_withdrawn_too():
    history = History(failed := failure(run(1, branch="main")), ev.IssueShown(1, 1, 41))
    history.when(command("reject", number=41))
    late = ev.FixFinished(failed.failure_id, 1, Outcome.PROPOSED, branch=BRANCH, commit="c", pull=50, change="late")
    history.when(late)
    assert history.progress().startswith("The fix was rejected by `maintainer`")
    assert (list(history.states["fixer"].stale_branches), list(history.states["fixer"].declined)) == (
        [BRANCH],
        ["late"],
    )
    assert history.when(closing()) == []


def test_an_issue_leaves_a_shared_pull_request_for_a_patch_and_its_rejection_spares_the_rest():
    history = in_one_pull_request("lint", "types")
    second = history.when(command("fix", "another way", number=41)).analysis
    history.when(ev.FixFinished(second.failure_id, 1, Outcome.PROPOSED, patch="p", change="another"))
    history.when(command("reject", number=41))
    assert (list(history.states["fixer"].stale_branches), list(history.states["fixer"].declined)) == ([], ["another"])


def test_the_other_fix_is_left_to_a_person_if_it_had_failed_in_ci_and_their_fix_is_for_the_base():
    history = in_one_pull_request("lint", "types")
    history.when(failure(run(2, branch=BRANCH, pull=50, commit="fixed"), name="types", error="types"))
    assert history.when(command("reject", number=41)).reasons == {}
    assert "**Needs a person.** The same failure is on the commit that was meant" in history.progress(2)
    history.when(command("fix", number=42))
    assert [order.failure.run.branch for order in history.states["fixer"].orders.values()] == ["main"]


@pytest.mark.parametrize("news", [(OUTAGE, command("reject")), (command("reject"), OUTAGE)])
def test_a_rejected_fix_is_not_made_up_for_when_an_excuse_falls_away(news):
    history = History(failed := failure(run(1), read=reading(headline=None)))
    for each in news:
        history.when(each)
    history.when(ev.FixFinished(failed.failure_id, 1, Outcome.SUPERSEDED, Reason.SUPERSEDED))
    assert history.when(ev.IssueSuppressed(1, None)) == []


def test_a_patch_for_the_pull_requests_own_branch_leaves_it_open_and_can_be_applied():
    history = in_one_pull_request("lint")
    history.when(on_its_branch := failure(run(2, branch=BRANCH, pull=50, commit="fixed"), error="lint"))
    history.when(command("fix", number=41))
    history.when(ev.FixFinished(on_its_branch.failure_id, 1, Outcome.PROPOSED, patch="p", change="more"))
    assert not history.states["fixer"].stale_branches
    assert history.when(command("apply", number=41)).one(ev.AnalysisRestarted).patch == "p"
    assert history.when(closing()).one(ev.FailureSteered).change == "lint"


def test_the_other_fix_is_made_again_although_a_failure_of_its_issue_is_waiting():
    waiting = failure(run(1, branch="main"), name="types", error="types", leg="another")
    history = in_one_pull_request("lint", "types")
    history.when(waiting, analyse=False)
    history.when(command("reject", number=41))
    assert [order.failure.run.branch for order in history.states["fixer"].orders.values()] == ["main"]


def test_a_failure_that_only_cimends_own_branch_has_is_made_up_for_too():
    history = History(failed := failure(run(2, branch=BRANCH, pull=50)))
    history.when(OUTAGE)
    history.when(ev.FixFinished(failed.failure_id, 1, Outcome.SUPERSEDED, Reason.SUPERSEDED))
    assert history.when(ev.IssueSuppressed(1, None)).analysis.route.action == "fix"


def test_a_pull_request_is_not_ready_while_another_job_fails_on_it():
    history, on_its_branch = in_one_pull_request("lint"), run(2, branch=BRANCH, pull=50, commit="fixed")
    history.when(failure(on_its_branch, name="docs", error="docs", read=reading(confidence=0)))
    assert history.progress().startswith("**A fix is in #50, but CI has failed on it.**")
    assert "say this on #50" in history.when(command("fix", number=41)).one(ev.CommandAnswered).refusal
    history.when(passes(run(3, branch=BRANCH, pull=50), passed_job("docs")))
    assert history.progress().startswith("**A fix is ready** in #50.")


@pytest.mark.parametrize(
    ("merged", "said"), [(True, "**The fix was merged**, in #50."), (False, "The fix was rejected by")]
)
@pytest.mark.parametrize("step", [1, -1], ids=["in order", "closed before it is recorded"])
def test_a_pull_request_that_is_closed_is_not_ready(merged, said, step):
    history = History(failed := failure(run(1, branch="main")))
    opened = ev.FixFinished(failed.failure_id, 1, Outcome.PROPOSED, branch=BRANCH, commit="c", pull=50, change="x")
    for event in [opened, closing(merged=merged)][::step]:
        history.when(event)
    assert history.progress().startswith(said)
    assert list(history.states["fixer"].declined) == ([] if merged else ["x"])


@pytest.mark.parametrize("step", [1, -1], ids=["rejected first", "merged first"])
def test_a_rejection_and_a_merge_have_one_outcome_in_either_order(step):
    history = in_one_pull_request("lint", "types")
    for event in [command("reject", number=41), closing(merged=True)][::step]:
        history.when(event)
    for order in history.states["fixer"].orders.values():
        history.when(order.cancel("The branch has moved on."))
    assert history.progress(1).endswith("will not be offered again. To undo it, revert #50.")
    assert history.progress(2).startswith("**The fix was merged**, in #50.")
    assert list(history.states["fixer"].declined) == ["lint"]
    history.when(passes(run(6, branch="main")))
    assert history.progress(1).endswith("To undo it, revert #50.")


def test_a_pull_request_stays_for_a_fix_that_is_not_recorded_yet():
    first, second = (failure(run(1, branch="main"), name=job, error=job) for job in ("lint", "types"))
    history = History(first, second, passes(run(2, branch="main"), passed_job("lint")))
    for issue, failed in enumerate((first, second), 1):
        history.when(ev.FixFinished(failed.failure_id, issue, Outcome.PROPOSED, branch=BRANCH, commit="c", pull=50))
        tasks = due(history.settings, history.states["fixer"], at(60))
        assert not any(isinstance(task.work, StaleBranch) for task in tasks)


def test_a_run_from_before_the_merge_starts_no_second_fix():
    history = in_one_pull_request("lint")
    history.when(closing(merged=True))
    assert history.when(failure(run(4, branch="main"), error="lint")).reasons == {"duplicate": 1}


def test_an_offer_is_back_when_a_fix_that_lifted_an_ignore_comes_to_nothing():
    failed = failure(run(1))
    history = History(failed, ev.FixFinished(failed.failure_id, 1, Outcome.PROPOSED, patch="p"), command("ignore"))
    history.when(command("fix"))
    history.when(ev.FixFinished(failed.failure_id, 1, Outcome.SUPERSEDED))
    assert history.progress().startswith("**A fix is ready**")
