"""What people see as an issue is closed, reopened, re-run, replayed and dismissed."""

from itertools import permutations

import pytest
from msgspec.structs import replace

from cimend.events import catalogue as ev
from cimend.events.ci import Job, Result
from cimend.events.enums import Category, IssueAct, Outcome
from cimend_reporter.tasks import RerunJobs, SyncIssue
from tests.support.builders import (
    FEATURE,
    REPOSITORY,
    at,
    command,
    failure,
    network_fault,
    on_pull,
    passed_job,
    passes,
    pull_closed,
    reading,
    run,
)
from tests.support.history import History
from tests.support.simulator import Simulator

UNSURE = reading(Category.TEST, 70)


def lived(*events):
    world = Simulator()
    for event in events:
        world.publish(event)
        world.settle()
    return world


def deleted(minute, branch=FEATURE):
    return ev.BranchDeleted(REPOSITORY, branch, at(minute))


def cancelled(in_run, *jobs):
    return ev.JobsCancelled(REPOSITORY, replace(in_run, attempt=2), tuple(Job(job, Result.NOT_RUN) for job in jobs))


def test_the_comment_says_that_a_fix_broke_another_job():
    world = lived(passes(run(1), passed_job("types")), failure(run(1)))
    fix = next(each for each in world.log if isinstance(each, ev.FixFinished))
    on_the_fix = run(2, commit=fix.commit)
    for event in (failure(on_the_fix, name="types", error="other", read=UNSURE), passes(on_the_fix)):
        world.publish(event)
    world.settle()
    assert "**This fix broke another job**: types passed before the fix, and fails on it." in world.github.comments[12]
    assert "It began to fail on cimend's own fix" in world.github.comments[12]


def test_fix_is_taken_on_an_issue_that_was_closed_and_reopened():
    history = History(failed := failure(run(1), read=UNSURE), ev.IssueShown(1, 1, 40))
    for minute, act in enumerate((IssueAct.CLOSED, IssueAct.REOPENED), 2):
        history.when(ev.IssueChanged(40, act, None, at(minute), "maintainer"))
    analysis = history.when(command("fix", number=40)).analysis
    assert (analysis.failure_id, analysis.route.action, history.cancellations) == (failed.failure_id, "fix", [None])


def test_a_late_failure_drops_no_job_from_an_outages_retry():
    history = History(passes(on_pull(1, 0, commit="older")), *(failure(on_pull(n)) for n in range(1, 6)))
    history.when(ev.IssueShown(history.states["detector"].outage.issue, 1, 99))
    assert history.when(failure(on_pull(1, -1, commit="oldest"))).filing.outdated
    assert len(history.when(command("retry", number=99)).one(ev.CommandAnswered).reruns) == 5


def test_a_replay_by_a_user_who_is_called_cimend_runs_no_job_again():
    history, failed = History(), network_fault(on_pull(12))
    filing = history.when(failed).filing
    history.when(ev.RerunRequested(failed.failure_id, 1, "refused"))
    assert (
        history.when(ev.ReplayRequested(failed.failure_id, failed, filing, "cimend")).analysis.route.action
        == "escalate"
    )
    assert history.to_report(RerunJobs) == []


@pytest.mark.parametrize(
    ("news", "needed"),
    [
        ([failure(run(1), read=UNSURE)], [True]),
        ([failure(run(1, branch="main"))], [True]),
        ([failure(run(1))], [False]),
        ([failure(run(1), read=UNSURE), failure(run(1, branch="main"), read=UNSURE)], [False, True]),
        ([failure(run(1), read=UNSURE), command("ignore")], [False]),
    ],
    ids=["handed over", "offered", "pushed", "explained by its base later", "ignored"],
)
def test_the_pages_and_github_agree_on_what_needs_a_person(news, needed):
    world = lived(*news)
    assert [row.waiting is not None for row in world.rows.values()] == needed
    assert ["needs-human" in labels for labels, _, _ in world.github.issues.values()] == needed


@pytest.mark.parametrize("news", list(permutations([failure(run(1, pull=None), read=UNSURE), deleted(5)])))
def test_an_issue_closes_when_its_branch_is_deleted_and_a_new_branch_of_that_name_starts_afresh(news):
    history = History(*news)
    assert history.issues == {1: ("closed", None)}
    assert history.when(failure(run(6, pull=None))).filing.standing == "new"
    assert history.issues[2] == ("open", None)


@pytest.mark.parametrize("news", list(permutations([pull_closed(5), deleted(6)])))
def test_a_branch_that_is_deleted_after_its_merge_counts_as_merged(news):
    history = History(failure(run(1)))
    assert [each.closure for event in news for each in history.when(event).all(ev.IssueClosed)] == ["merged"]


def test_an_issue_stays_open_while_another_branch_of_its_feature_still_fails():
    history = History(failure(run(1, pull=None)), failure(run(2, branch="bug/6-other", pull=None)), deleted(5))
    assert history.issues == {1: ("open", None)}


@pytest.mark.parametrize("jobs", [("lint",), ()], ids=["its job", "before any job"])
@pytest.mark.parametrize("step", [1, -1], ids=["in order", "heard of first"])
def test_a_cancelled_rerun_ends_quietly_and_the_next_failure_is_looked_at(jobs, step):
    failed = network_fault(on_pull(12))
    world = lived(*[failed, cancelled(failed.run, *jobs)][::step])
    assert (world.failures[failed.failure_id].status, world.github.issues) == ("superseded", {})
    assert "The re-run was cancelled. cimend looks again" in world.github.comments[12]
    assert world.history.when(network_fault(on_pull(12, 2, commit="next"))).analysis.route.action == "rerun"


def test_another_jobs_or_another_runs_cancellation_changes_nothing():
    failed = network_fault(on_pull(12))
    world = lived(failed, cancelled(failed.run, "types"), cancelled(on_pull(13), "lint"))
    assert world.failures[failed.failure_id].status == "rerun"


def test_what_is_dismissed_in_a_checkout_needs_nobody_until_it_fails_on_another_commit():
    def local(number):
        return replace(failure(run(number), read=UNSURE), repository=replace(REPOSITORY, path="/checkout"))

    world = lived(first := local(1), local(2), ev.DismissRequested(first.failure_id, 1, "me"), local(2))
    assert (world.rows[1].waiting, world.history.to_report(SyncIssue)) == (None, [])
    world.history.when(local(3))
    assert world.rows[1].waiting


def test_a_fix_that_arrives_after_its_issue_has_closed_leaves_no_pull_request_open():
    history = History(failed := failure(run(1, branch="main")), passes(run(2, branch="main")))
    history.when(ev.FixFinished(failed.failure_id, 1, Outcome.PROPOSED, branch="cimend/fix-1-a", commit="c", pull=50))
    assert list(history.states["fixer"].stale_branches) == ["cimend/fix-1-a"]


def test_an_outage_that_is_reopened_is_still_an_outage():
    world = lived(*(failure(on_pull(n), read=UNSURE) for n in (1, 2, 3)))
    number = world.rows[world.history.states["detector"].outage.issue].state.forge_number
    for act in (IssueAct.CLOSED, IssueAct.REOPENED):
        world.publish(ev.IssueChanged(number, act, None, world.history.now, "maintainer"))
        world.settle()
    assert world.github.issues[number][0] == ("ci-failure", "outage", "needs-human")


def test_replaying_a_resolved_failure_opens_no_issue():
    failed = network_fault(on_pull(12))
    world = lived(failed, failure(on_pull(12, 2, commit="next"), error="other"))
    before = world.github.writes.copy()
    world.publish(ev.ReplayRequested(failed.failure_id, failed, world.failures[failed.failure_id].filing, "operator"))
    world.settle()
    assert (world.rows[1].state.label, world.github.writes) == ("fix-pending", before)
