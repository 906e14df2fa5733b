from itertools import permutations

import pytest
from msgspec.structs import replace

from cimend.events import catalogue as ev
from cimend.events.enums import Category, IssueAct, Outcome
from cimend_detector import bounded_map
from cimend_reporter.tasks import SyncIssue
from tests.support.builders import at, failure, on_pull, passes, run
from tests.support.flaky import failing, passing, retried
from tests.support.history import History

DAY = 24 * 60
MANY = [f"test_{n}" for n in range(11)]


def knowing(*tests, **settings):
    """Each has flaked alone, on a pull request that has since been left."""
    history = History(**settings)
    for pull, test in enumerate(tests, 100):
        history.when(failing(on_pull(pull), test))
        history.when(passing(on_pull(pull, attempt=2)))
    return history


def set_aside(history, time=None, **about):
    filing = history.when(failing(on_pull(50), "a", "real", **about), time).filing
    return [flake.test for flake in filing.set_aside]


def test_a_new_combination_of_known_flakes_is_run_again_once_and_then_goes_to_a_person():
    history = knowing("a", "b", anthropic_api_key="a-key")
    first = history.when(failing(on_pull(1), "a", "b"))
    assert (first.filing.standing, first.filing.set_aside, first.analysis.route.action) == ("flaky", (), "rerun")
    assert history.to_report(SyncIssue) == []
    again = history.when(failing(on_pull(1, attempt=2), "b")).analysis.route
    assert (again.action, again.reason) == ("escalate", "flaky")


@pytest.mark.parametrize(
    "proof",
    [
        *permutations([failing(on_pull(1), "a", "b"), passing(on_pull(1, attempt=2))]),
        [passing(on_pull(1), "a"), passing(on_pull(1, attempt=2), "a")],
        [failing(on_pull(1), "other", tests=retried("a"))],
    ],
)
def test_a_test_is_proved_flaky_once_by_a_re_run_or_by_the_runners_own_retry(proof):
    (flake,) = History(*proof).when(failing(on_pull(2), "a", "real")).filing.set_aside
    assert (flake.test, flake.times) == ("a", 1)


@pytest.mark.parametrize(
    "news",
    [
        [failing(on_pull(1), "a"), passing(on_pull(1, 2))],  # another run of the commit
        [failing(on_pull(1), "a"), failing(on_pull(1, attempt=2), "b")],  # the runner may have stopped before it
        [failing(on_pull(1), "a", *MANY), passing(on_pull(1, attempt=2))],
        [passing(on_pull(1), "a", *MANY)],
        [failing(on_pull(1), *MANY, tests=retried("a"))],
        [failing(on_pull(1), "a", passing=True), passing(on_pull(1, attempt=2))],
        [failing(on_pull(1, fork="x/shop"), "a"), passing(on_pull(1, attempt=2, fork="x/shop"), "a")],
        [passing(on_pull(1), "a", name="another job")],
    ],
)
def test_what_proves_no_test_flaky(news):
    assert set_aside(History(*news)) == []


def test_a_flaky_test_is_forgotten_unless_it_flakes_again(monkeypatch):
    assert set_aside(knowing("a"), at(13 * DAY)) == ["a"]
    assert set_aside(knowing("a"), at(15 * DAY)) == set_aside(knowing("a", flake_days=0)) == []
    (history := knowing("a")).when(passing(on_pull(1), "a"), at(10 * DAY))
    assert set_aside(history, at(15 * DAY)) == ["a"]

    monkeypatch.setattr(bounded_map, "KEPT", 3)
    assert set_aside(History(passing(on_pull(1), "a", *MANY[:6]))) == []


def test_closing_a_flakes_issue_makes_its_test_a_real_failure():
    history = knowing("a", "a", "a")
    (tracker,) = history.to_report(SyncIssue)
    history.show_all()
    history.when(ev.IssueChanged(tracker.issue.number, IssueAct.CLOSED, None, at(5), "maintainer"))
    assert set_aside(history) == []


def test_flakes_explain_no_failure_that_has_another_cause():
    assert knowing("a").when(failing(on_pull(1), "a", error="x", category=Category.COMPILE)).filing.standing == "new"


@pytest.mark.parametrize("runs", list(permutations([("real",), ("a", "real"), ("real", "b")])))
def test_it_is_one_issue_whichever_flakes_come_and_go(runs):
    history = knowing("a", "b")
    filings = [history.when(failing(run(n), *tests)).filing for n, tests in enumerate(runs, 1)]
    assert [(each.issue, each.standing) for each in filings] == [(3, "new"), (3, "duplicate"), (3, "duplicate")]
    assert history.issues[3] == ("open", None)
    assert history.when(failing(run(4), "a", "another")).filing.standing == "new"
    assert history.issues[3] == ("open", "fix-pending")


def test_a_test_that_is_proved_flaky_later_is_left_out_of_an_issue_that_is_open_already():
    history = History(failing(run(1), "a", "real"), passing(on_pull(1), "a"))
    assert history.when(failing(run(2), "real")).filing.standing == "duplicate"


def test_with_no_flake_in_either_failure_a_tests_other_error_is_still_another_issue():
    (history := knowing("a")).when(failing(run(1), "real"))
    assert history.when(failing(run(2), "real", error="another message")).filing.standing == "new"


def test_a_run_that_may_have_stopped_at_a_flake_or_is_not_read_yet_resolves_nothing():
    history, beside = knowing("a"), failing(run(3), "a", "real")
    history.when(failing(run(1), "real"))
    for news in (failing(run(2), "a"), failure(run(3), others=[beside.job]), beside):
        history.when(news)
        assert history.issues[2] == ("open", None)


def test_a_flake_hides_no_failed_fix_and_is_not_blamed_on_a_fix():
    def on_the_fix(*tests):
        history, failed = knowing("a"), failing(on_pull(1), "real")
        history.when(passes(on_pull(1, 0)))
        history.when(failed)
        history.when(ev.FixFinished(failed.failure_id, 2, Outcome.PUSHED, commit="fix"))
        answers = history.when(failing(on_pull(1, 2, commit="fix"), *tests))
        return answers.filing.standing, len(answers.all(ev.FixFaulted))

    assert (on_the_fix("a", "real"), on_the_fix("a")) == (("fix_failed", 1), ("flaky", 0))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("sides", list(permutations([("real",), ("a", "real")])))
def test_a_flake_does_not_hide_that_the_base_is_broken(sides, order):
    history = knowing("a", settle_seconds=30)
    history.wait(seconds=30)
    news = failing(run(1, branch="main"), *sides[0]), failing(replace(on_pull(1), created=at(2)), *sides[1])
    assert history.settle(*news[::order]).reasons == {None: 1, "base_broken": 1}


def test_a_known_flake_beside_another_error_is_set_aside_and_the_failure_is_real():
    filing = knowing("a").when(failing(on_pull(1), "a", error="undefined: foo", has_other_errors=True)).filing
    assert (filing.standing, [flake.test for flake in filing.set_aside]) == ("new", ["a"])


@pytest.mark.parametrize("errors", [("foo", "bar"), (None, "foo"), ("foo", None)])
def test_the_same_real_tests_beside_different_other_errors_are_another_issue(errors):
    history = knowing("a")
    news = (failing(run(n), "a", "real", error=each, has_other_errors=bool(each)) for n, each in enumerate(errors, 1))
    assert [history.when(failed).filing.standing for failed in news] == ["new", "new"]
