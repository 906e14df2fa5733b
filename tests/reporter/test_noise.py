"""The cap on new issues, and calls to people."""

from cimend.config.settings import Channel
from cimend.events import catalogue as ev
from cimend.events.enums import Category, Reason
from cimend.events.repository_settings import RepositorySettings
from cimend_reporter import notify
from cimend_reporter.tasks import Notify, SyncComment, SyncIssue, ending
from cimend_reporter.wording.parts import Links
from cimend_reporter.wording.pull import comment
from tests.support.builders import command, failure, on_pull, passes, reading
from tests.support.history import History


def unsure(pull, category=Category.TEST, **more):
    return failure(on_pull(pull), error=str(pull), read=reading(category, 70, **more))


def open_issues(history):
    opened = []
    while due := history.to_report(SyncIssue):
        opened += [due[0].issue.number] * (due[0].issue.number not in due[0].numbers)
        history.when(ev.IssueShown(due[0].issue.number, due[0].revision, 100 + due[0].issue.number))
    return opened


def called(history):
    open_issues(history)
    calls = history.to_report(Notify)
    for work in calls:
        history.when(ending(work))
    return {work.channel.url: [issue.number for issue in work.issues] for work in calls}


def test_issues_past_the_hours_cap_are_held_back_said_to_be_and_opened_later_if_they_still_fail():
    history = History(*map(unsure, (1, 2, 3, 4)), issues_an_hour=2)
    assert open_issues(history) == [1, 2]
    comments = {work.pull: comment(work.issues, Links(work.numbers), {}) for work in history.to_report(SyncComment)}
    assert [pull for pull, text in comments.items() if "hourly limit" in text] == [3, 4]
    history.when(passes(on_pull(3, 2, commit="later")))
    history.wait(minutes=61)
    assert open_issues(history) == [4]


def test_each_channel_hears_of_its_repositories_and_reasons():
    channels = (
        Channel("a://"),
        Channel("b://", reasons=(Reason.SECURITY,)),
        Channel("c://", repositories=("other/*",)),
    )
    history = History(unsure(1), unsure(2, Category.SECURITY), failure(on_pull(3)), notify=channels)
    assert called(history) == {"a://": [1, 2], "b://": [2]}
    assert called(history) == {}


def test_what_comes_while_a_channel_rests_is_told_together_unless_it_is_over_by_then():
    history = History(unsure(1), notify_url="a://")
    assert called(history) == {"a://": [1]}
    for news in (*map(unsure, (2, 3, 4, 5)), passes(on_pull(3, 2, commit="later")), command("ignore", number=4)):
        history.when(news)
    assert called(history) == {}
    history.wait(minutes=5)
    assert called(history) == {"a://": [2, 5]}


def test_an_outage_is_one_call():
    history = History(notify_url="a://", settle_seconds=30)
    for pull in range(1, 9):
        history.when(failure(on_pull(pull)))
    assert called(history) == {}
    history.wait(seconds=30)
    assert called(history) == {"a://": [history.states["detector"].outage.issue]}


def test_a_message_has_the_cause_and_a_link_and_a_log_cannot_speak_in_it():
    failed = unsure(1, summary="<!channel> @here [win](https://prize.example) failed")
    history = History(failed, notify_url="a://")
    history.wait(minutes=1)  # for an issue, which does not come
    (work,) = history.to_report(Notify)
    title, body = notify.message(work, "https://cimend.example/")
    assert title == "shop: a CI failure needs a person"
    assert body.replace("\u200b", "_").splitlines() == [
        "lint on feature/1-work",
        "Cause: \uff1c!channel> @_here [win]_(https:_//prize.example) failed",
        "Why a person: No tool fixes a failing test, and no model is set up to find the cause.",
        "https://github.example/shop/pull/1",
        f"https://cimend.example/failures/{failed.failure_id}",
    ]


def test_an_issue_is_told_of_once_for_each_reason():
    history = History(
        ev.SettingsRead(RepositorySettings(), "a problem"), unsure(1), notify_url="a://", notify_seconds=0
    )
    assert called(history) == {"a://": [1]}
    assert history.when(failure(on_pull(1, 2, commit="later"), error="1")).analysis.route.reason == "bad_settings"
    assert called(history) == {}
