import re
from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

from cimend.bus.contracts import Task, Wait
from cimend.config.settings import Settings
from cimend.core import untrusted
from cimend.events import catalogue as ev
from cimend.events.ci import Check
from cimend.events.enums import Category, Outcome, ProofLocation
from cimend.events.findings import Advice, Line
from cimend.forge import issue_format
from cimend_reporter.due import due
from cimend_reporter.wording import issue as issue_text
from cimend_reporter.wording.parts import Links
from cimend_reporter.wording.pull import comment, review
from tests.support.builders import START, failure, passes, pull_closed, reading, run
from tests.support.history import History

HOSTILE = st.lists(
    st.sampled_from(
        [
            "```",
            "`",
            "\n",
            "\r",
            "@all",
            " fixes #1 ",
            "<!-- cimend:issue x -->",
            "|",
            "</details>",
            "[a](b)",
            "~~~",
            "\\",
            "<img src=x>",
            "# ",
            "*a*",
            "https://x.example",
            " ",
        ]
    ),
    min_size=1,
).map("".join)


def issues(history):
    return list(history.states["reporter"].issues.values())


def test_a_fix_that_the_job_proved_says_so():
    history = History(failed := failure(run(1)))
    history.when(ev.FixAttempted(failed.failure_id, 1, "ruff", "apply ruff", True, 1, proved_in=ProofLocation.JOB))
    history.when(ev.FixFinished(failed.failure_id, 1, Outcome.PUSHED, commit="abc1234"))
    assert history.progress().endswith("- The checks ran in the CI job that failed, as that job reports")


def test_a_hand_over_says_why_the_jobs_own_fix_was_not_used():
    failed = replace(failure(run(1), read=reading(Category.TEST, 70)), why_no_job_fix="Its artifact has expired.")
    said = "The job made a fix of its own, which cimend could not use. Its artifact has expired."
    assert said in History(failed).progress().split("\n\n")


@given(HOSTILE)
def test_untrusted_text_stays_text(text):
    read = reading(Category.TEST, 70, summary=text, evidence=(Line(1, text),))
    failed = failure(run(1, branch=f"feature/6-{text}"), name=text, step=text, read=read)
    history = History(replace(failed, why_no_job_fix=text, check=Check(text)), confidence_threshold=50)
    history.when(ev.FixAttempted(failed.failure_id, 1, text, f"{text}.", False, 1, refusals=(text,)))
    history.when(ev.FixFinished(failed.failure_id, 1, Outcome.ESCALATED, detail=text, advice=(Advice(text, text),)))
    (issue,) = issues(history)
    for said in (
        issue_text.findings(issue, issue.history, Links())
        + "\n\n"
        + issue_text.reference(issue, issue.history, Links()),
        comment([issue], Links(), {1: text}),
        review(issue.history, 2),
    ):
        live = re.sub(r"(?s)<code.*?</code>", "", MarkdownIt().enable("table").render(said))
        assert not re.search(r"@all|#1\b|<a |<img|<h1|<em>[^F]|://x", live)
        assert live.count("</details>") == live.count("<details>")
        assert "<!--" not in said
    assert not re.search(r"@all|#1|\n|<!--", issue_text.title(issue, issue.history) + untrusted.line(text))


def test_a_comment_is_cut_to_githubs_limit():
    long = reading(Category.TEST, 70, evidence=tuple(Line(n, f"{n}" * 400) for n in range(10)))
    history = History(*(failure(run(1), name=f"job {n}", read=long) for n in range(40)))
    said = comment(issues(history), Links(), {})
    assert len(said) < 65_536
    assert "more, which do not fit here." in said


def test_cimends_own_issue_can_be_adopted():
    (issue,) = issues(History(failure(run(1), step="Run a | b")))
    said = issue_format.parse(
        issue_text.title(issue, issue.history), issue_text.reference(issue, issue.history, Links())
    )
    assert (said.branch, said.job, said.step, said.pull) == ("feature/6-dark-mode", "lint", "Run a | b", 12)


def test_a_burst_of_changes_is_one_write():
    history = History(failure(run(1)), failure(run(1), leg="b"), passes(run(2)))
    settings, state = Settings(repositories=("shop",)), history.states["reporter"]
    assert {type(item) for item in due(settings, state, START)} == {Wait}
    (task,) = due(settings, state, START + timedelta(seconds=3))
    assert isinstance(task, Task)
    assert task.work.issue.count == 2


def test_a_case_that_is_over_and_shown_is_forgotten():
    history = History(failure(run(1)), pull_closed(2))
    history.when(ev.IssueShown(1, 99, 40, closed=True))
    history.when(ev.CommentShown(12, 99))
    state = history.states["reporter"]
    assert (dict(state.issues), dict(state.pulls), dict(state.forge_numbers)) == ({}, {}, {1: 40})
