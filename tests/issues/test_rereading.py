"""What the services decide once an upgrade has changed fingerprints. Old ones begin "1:", and new ones "2:"."""

import pytest
from msgspec.structs import replace

from cimend.events import catalogue as ev
from cimend.events.enums import Category, IssueAct, Outcome
from cimend.events.fingerprints import Reread, step_of
from cimend_ingest.read.remembered import KINDS, Remembered
from tests.support.builders import at, command, failure, on_pull, passes, pull_closed, reading, run
from tests.support.flaky import failing, passing
from tests.support.history import History

DAY = 24 * 60


class Upgraded(History):
    """Ingest's own choice of failures is read again."""

    def __init__(self, *events, **settings):
        super().__init__(**settings)
        self.log = []
        self.heard = self.log.append
        for event in events:
            self.when(event)

    def candidates(self):
        remembered = Remembered(self.now)
        for sequence, each in enumerate(self.log):
            if isinstance(each.event, KINDS):
                remembered.add(sequence, each)
        return remembered.candidates()

    def upgrade(self, *logs, version=2, **more):
        """Takes each failure whose log survives, with its new fingerprint."""
        new, rereads = {failed.failure_id: fingerprint for failed, fingerprint in logs}, []
        for candidate in self.candidates():
            stored = [self.log[sequence].event for sequence in candidate.sequences]
            fingerprint = next((new[each.failure_id] for each in stored if each.failure_id in new), "")
            rereads.append(Reread(candidate.failure_id, step_of(stored[0].job), candidate.issue, fingerprint, **more))
        assert self.when(ev.FailuresReread(version, tuple(rereads))) == []

    def filed(self, in_run, error, **about):
        filing = self.when(failure(in_run, error=error, **about)).filing
        return filing.standing, filing.issue

    def flaked(self, pull, error):
        self.when(failed := failure(on_pull(pull, 20 * pull), error=error))
        self.when(passes(on_pull(pull, 20 * pull, attempt=2)))
        return failed

    def reason(self, pull, error, **about):
        return self.when(failure(on_pull(pull), error=error, **about)).analysis.route.reason


def test_the_same_failure_is_a_duplicate_and_another_is_new_though_they_shared_a_fingerprint():
    one, other = failure(on_pull(1), error="1:summary"), failure(on_pull(2), error="1:summary")
    history = Upgraded(one, other)
    history.show_all()
    history.upgrade((one, "2:a"), (other, "2:b"))
    assert history.reporting_due() == []
    assert history.filed(on_pull(1, 2, commit="c2"), "2:a") == ("duplicate", 1)
    assert history.filed(on_pull(2, 2, commit="c2"), "2:a") == ("new", 3)
    assert history.issues == {1: ("open", None), 2: ("open", "fix-pending"), 3: ("open", None)}


def test_an_issue_goes_by_its_first_log_or_else_by_its_newest_in_every_later_version_too():
    first, newest = failure(run(1), error="1:a"), failure(run(2), error="1:a")
    history = Upgraded(first, newest)
    history.upgrade((first, "2:a"), (newest, "2:hidden"))
    newest = failure(run(3), error="2:a")
    assert history.when(newest).filing.standing == "duplicate"
    history.upgrade((newest, "3:a"), version=3)
    assert [history.filed(run(4), "3:b"), history.filed(run(5), "3:a")] == [("new", 2), ("duplicate", 1)]


def test_with_no_log_the_next_failure_of_the_step_is_a_duplicate_and_the_issue_is_about_it_from_then_on():
    history = Upgraded(failure(run(1), error="1:a"))
    history.upgrade()
    assert history.filed(run(2), "2:a", step="Build") == ("new", 2)
    assert history.filed(run(3), "2:a") == ("duplicate", 1)
    assert history.filed(run(4), "2:b") == ("new", 3)


def test_an_equal_fingerprint_beats_an_issue_with_no_log():
    later = failure(run(2), error="1:b")
    history = Upgraded(failure(run(1), error="1:a"), later)
    history.upgrade((later, "2:b"))
    assert history.filed(run(3), "2:b") == ("duplicate", 2)
    assert history.issues[1] == ("open", "fix-pending")


def test_an_issue_that_is_adopted_with_an_old_fingerprint_matches_by_job_and_step():
    old = failure(run(1), error="1:a")
    history = Upgraded(ev.IssueFound(old.repository, 7, old.run.branch, old.job, at(0)))
    assert [history.filed(run(2), "2:a"), history.filed(run(3), "2:b")] == [("duplicate", 1), ("new", 2)]


def test_a_failure_that_was_not_filed_yet_gets_its_new_fingerprint_too():
    history = History(queued := failure(run(1), error="1:a"))
    history.when(ev.FailuresReread(2, (Reread(queued.failure_id, step_of(queued.job), None, "2:a"),)))
    assert history.when(failure(run(2), error="2:b")).filing.standing == "new"


def test_line_ranges_are_renewed_too():
    history = Upgraded(old := failure(run(1), error="1:a", lines="L1-L2"), duplicate_key="log_lines")
    history.upgrade((old, "2:a"), log_lines="L5-L6")
    assert history.filed(run(2), "2:a", lines="L5-L6") == ("duplicate", 1)


@pytest.mark.parametrize(("error", "standing"), [("2:a", "retry"), ("2:b", "new")])
def test_a_failure_that_returns_to_the_default_branch_is_a_retry(error, standing):
    history = Upgraded(old := failure(run(1, branch="main"), error="1:a"), passes(run(2, branch="main")))
    history.upgrade((old, "2:a"))
    assert history.filed(run(3, branch="main"), error) == (standing, 2)


def test_an_issue_that_is_reopened_has_its_new_fingerprint():
    history = Upgraded(old := failure(run(1), error="1:a"))
    history.show_all()
    history.when(ev.IssueChanged(1, IssueAct.CLOSED, None, at(2), "maintainer"))
    history.upgrade((old, "2:a"))
    history.when(ev.IssueChanged(1, IssueAct.REOPENED, None, at(3), "maintainer"))
    assert [history.filed(run(4), "2:b"), history.filed(run(5), "2:a")] == [("new", 2), ("duplicate", 1)]


@pytest.mark.parametrize(("error", "standing"), [("2:a", "fix_failed"), ("2:b", "new")])
def test_a_fix_that_was_pushed_before_is_judged_by_the_new_fingerprint(error, standing):
    old = failure(run(1), error="1:a")
    history = Upgraded(old, ev.FixFinished(old.failure_id, 1, Outcome.PUSHED, commit="commit-2"))
    history.upgrade((old, "2:a"))
    assert history.filed(run(2), error)[0] == standing


def test_a_broken_base_still_explains_a_branch_though_its_errors_are_counted_anew():
    history = Upgraded(old := failure(run(1, branch="main"), error="1:a"))
    history.upgrade((old, "2:a"), errors=3)
    assert history.filed(on_pull(1, 2), "2:a", read=reading(errors=3))[0] == "base_broken"
    assert history.filed(on_pull(2, 2), "2:b")[0] == "new"


@pytest.mark.parametrize("before", [4, 5])
def test_an_outage_begins_or_goes_on_across_the_upgrade(before):
    history = Upgraded(*(old := [failure(on_pull(n), error="1:a") for n in range(1, before + 1)]))
    history.upgrade(*((each, "2:a") for each in old))
    assert history.filed(on_pull(9, 1 if before == 4 else 120), "2:a")[0] == "outage"


def test_flakes_that_shared_a_fingerprint_are_each_run_again_and_a_real_failure_is_not():
    history = Upgraded()
    expired, one, other = (history.flaked(pull, "1:summary") for pull in (1, 2, 3))
    tracker = history.states["detector"].flakes["\n".join((expired.job.name, "Run ESLint", "1:summary"))].tracker
    history.upgrade((one, "2:a"), (other, "2:b"))
    again = history.when(failure(on_pull(4, 80), error="2:b"))
    assert (again.analysis.route.action, again.filing.suppression.issue) == ("rerun", tracker)
    assert not again.all(ev.IncidentOpened)
    assert [history.filed(on_pull(5, 100), "2:a")[0], history.filed(on_pull(6, 120), "2:c")[0]] == ["flaky", "new"]


def test_flakes_that_turn_out_to_be_one_have_both_trackers_closed_in_the_end():
    history = Upgraded()
    history.upgrade(*[(history.flaked(pull, f"1:{pull % 2}"), "2:a") for pull in range(1, 7)])
    assert history.filed(on_pull(7, 140), "2:a")[0] == "flaky"
    assert len(history.when(passes(on_pull(8, 20 * DAY)), at(20 * DAY)).all(ev.IssueClosed)) == 2


def test_a_flake_with_no_log_stands_for_its_step_until_it_is_proved_again():
    history = Upgraded()
    history.flaked(1, "1:a")
    history.flaked(2, "1:a")
    history.upgrade()
    assert history.filed(on_pull(3, 60), "2:a", step="Build")[0] == "new"
    tracker = history.when(failure(on_pull(4, 80), error="2:a")).one(ev.IncidentOpened).issue
    history.when(passes(on_pull(4, 80, attempt=2)))
    assert history.filed(on_pull(5, 100), "2:b")[0] == "new"
    assert history.when(failure(on_pull(6, 120), error="2:a")).filing.suppression.issue == tracker


@pytest.mark.parametrize(
    ("test", "about", "standing"),
    [
        ("a", {}, "flaky"),
        ("b", {}, "new"),
        ("a", {"category": Category.COMPILE}, "new"),
        ("a", {"has_other_errors": True}, "new"),
    ],
)
def test_a_flake_with_no_log_explains_only_a_failure_of_its_category_and_its_tests(test, about, standing):
    history = Upgraded(failing(on_pull(1), "a", error="1:a"), passing(on_pull(1, attempt=2)))
    history.upgrade()
    assert history.when(failing(on_pull(2), test, error="2:a", **about)).filing.standing == standing


@pytest.mark.parametrize("has_log", [True, False])
@pytest.mark.parametrize("is_before", [True, False])
@pytest.mark.parametrize("how", ["reject", "revert"])
def test_a_fix_that_is_turned_down_before_or_after_the_upgrade_stays_so(how, is_before, has_log):
    old = failure(run(1), error="1:a")
    history = Upgraded(old, ev.FixFinished(old.failure_id, 1, Outcome.PROPOSED, patch="p", change="c"))
    if how == "revert":
        history.when(pull_closed(2))
    no = command("reject") if how == "reject" else ev.FixReverted(old.failure_id, "1:a", "c", "commit-3")
    steps = [lambda: history.when(no), lambda: history.upgrade(*[(old, "2:a")] * has_log)]
    for step in steps if is_before else reversed(steps):
        step()
    assert history.reason(21, "2:a") == "rejected"
    assert history.reason(22, "2:b") == (None if has_log else "rejected")
    assert history.reason(23, "2:c", step="Build") is None


def test_what_is_in_use_is_read_first_and_a_duplicate_not_at_all():
    unsure = reading(confidence=10)
    still_open, closed = failure(on_pull(1), read=unsure), failure(run(2), read=unsure)
    history = Upgraded(still_open, closed, replace(closed, failure_id="duplicate"), pull_closed(3))
    chosen = [(each.failure_id, each.is_in_use) for each in history.candidates()]
    assert chosen == [(still_open.failure_id, True), (closed.failure_id, False)]
