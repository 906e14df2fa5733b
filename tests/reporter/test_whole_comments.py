"""Whole comments and issues, as people read them."""

from textwrap import dedent

from msgspec.structs import replace

from cimend.events import catalogue as ev
from cimend.events.ci import Check
from cimend.events.enums import Outcome, Reason
from cimend.events.findings import CheckResult, PartialFix, Usage
from cimend.logs import reader, text
from cimend.wording.advice import setting
from cimend_reporter.sections import section, with_sections
from cimend_reporter.wording import issue as issue_text
from cimend_reporter.wording.parts import Links
from cimend_reporter.wording.pull import comment
from tests.support.builders import command, failed_job, failure, run
from tests.support.history import History

LINKS = Links({1: 40}, "https://cimend.example/")
ABOUT = (
    "<sub>cimend is a bot that watches this repository's CI, and pushes a fix only after the failed check has passed "
    "on it. With write access, you can comment `/cimend fix` (with a hint, if you have one), `apply`, `reject`, "
    "`retry`, `ignore`, or `category` with one of lint, test, compile, type, dependency, config.</sub>"
)
LINKED = (
    "[The failed run](https://ci.example/1) · [Its log and cimend's tries](https://cimend.example/failures/the-failure)"
)
UNUSED = "app.py:1:8: F401 [*] `os` imported but unused\nFound 1 error.\n"
UNFORMATTED = "--- app.py\n+++ app.py\n@@ -1 +1 @@\n-x=1\n+x = 1\n\n1 file would be reformatted\n"
FAILING_TEST = "FAILED tests/test_cart.py::test_total - assert 5 == 6\n1 failed in 0.1s\n"
PASSING = (CheckResult("failing check", "ruff check .", True, 1, ""),)
PATCH = "--- a/app.py\n+++ b/app.py\n@@ -1 +0,0 @@\n-import os\n"


def failed(script, log, **about_run):
    read = reader.read(text.clean(log.encode()), reader.Known(script))
    job = replace(failed_job("tests", "Check"), shown="Python 3.12")
    detected = failure(run(1, url="https://ci.example/1", **about_run), job, read=read)
    return replace(detected, failure_id="the-failure", check=Check(script))


def attempted(**more):
    about = {"checks": PASSING, "commands": ("ruff check --fix .",), "validated": True} | more
    return ev.FixAttempted("the-failure", 1, "ruff", "apply ruff to app.py", seconds=1, **about)


def finished(outcome, **more):
    return ev.FixFinished("the-failure", 1, outcome, **more)


def shown(history, patch=None):
    """The comment, without the two lines that every comment ends with."""
    said = comment(list(history.states["reporter"].issues.values()), LINKS, {1: patch})
    assert said.endswith(f"\n\n{LINKED}\n\n{ABOUT}")
    return said.removesuffix(f"\n{LINKED}\n\n{ABOUT}")


def test_a_failing_test_when_no_model_is_set_up():
    assert shown(History(failed("pytest -q", FAILING_TEST))) == dedent("""\
        ## CI: 1 failing

        ### `Python 3.12` › `Check` (#40)

        ```text
        FAILED tests/test_cart.py::test_total - assert 5 == 6
        ```

        To see it fail, and then to check your change, run this:

        ```sh
        pytest -q
        ```

        Whoever runs cimend can set `ANTHROPIC_API_KEY`, so that Claude tries failures like this one.

        **Needs a person.** No tool fixes a failing test, and no model is set up to find the cause.
        """)


def test_a_fork_gets_the_formatters_diff_and_the_command_that_fixes_it():
    assert shown(History(failed("ruff format --diff .", UNFORMATTED, fork="someone/shop"))) == dedent("""\
        ## CI: 1 failing

        ### `Python 3.12` › `Check` (#40)

        ```diff
        +++ app.py
        @@ -1 +1 @@
        -x=1
        +x = 1
        ```

        To fix it, run this at the top of the repository (maintainers: it runs the fork's code):

        ```sh
        ruff format .
        ```

        A maintainer who has read this commit can have cimend try, by commenting:

        ```
        /cimend fix
        ```

        **Needs a person.** The branch is in a fork, and cimend does not run a fork's code unasked.
        """)


def test_trouble_with_the_set_up_gives_the_command_and_the_setting():
    advice = (setting("So that cimend has `ruff`", "setup", "pip install ruff"),)
    ending = finished(Outcome.ESCALATED, reason=Reason.NOT_REPRODUCED, detail="`ruff` is not found.", advice=advice)
    assert shown(History(failed("ruff check .", UNUSED), ending)) == dedent("""\
        ## CI: 1 failing

        ### `Python 3.12` › `Check` (#40)

        ```text
        app.py:1:8: F401 [*] `os` imported but unused
        ```

        To have the tools fix what they can, run this at the top of the repository:

        ```sh
        ruff check --fix .
        ```

        To see it fail, and then to check your change, run this:

        ```sh
        ruff check .
        ```

        So that cimend has `ruff`, put this in `.cimend.toml` on the default branch:

        ```toml
        setup = "pip install ruff"
        ```

        **Needs a person.** `ruff` is not found.
        """)


def test_a_command_that_cimend_has_seen_fail_is_not_called_a_fix():
    failing = (replace(PASSING[0], passed=False),)
    history = History(failed("ruff check .", UNUSED), attempted(validated=False, checks=failing))
    left = PartialFix("digest", 1, ("app.py:9: F821",))
    history.when(finished(Outcome.ESCALATED, reason=Reason.VALIDATION_FAILED, detail="It still fails.", partial=left))
    assert "To fix a part of it, as the patch does, run this" in shown(history, PATCH)
    assert "To fix it" not in shown(history, PATCH)

    refused = History(failed("ruff check .", UNUSED), attempted(validated=False, checks=(), refusals=("too large",)))
    refused.when(finished(Outcome.ESCALATED, reason=Reason.GUARD_REFUSED, detail="The change was refused."))
    assert ("To fix it" in shown(refused), "to judge it yourself" in shown(refused)) == (False, True)

    unchanged = History(failed("ruff check .", UNUSED), attempted(validated=False, checks=(), commands=()))
    unchanged.when(finished(Outcome.ESCALATED, reason=Reason.NO_STRATEGY, detail="ruff fixes nothing here."))
    assert "--fix" not in shown(unchanged)


def test_a_pushed_fix_says_to_pull():
    history = History(failed("ruff check .", UNUSED), attempted(), finished(Outcome.PUSHED, commit="abc1234"))
    assert shown(history) == dedent("""\
        ## CI: 1 fixed

        ### `Python 3.12` › `Check` (#40)

        ```text
        app.py:1:8: F401 [*] `os` imported but unused
        ```

        **Fixed** in abc1234. Run `git pull --rebase` before you push again.

        - How: apply ruff to app.py
        - Now passing: `ruff check .`
        - The checks ran in cimend's own clone
        """)


def test_a_patch_offers_apply_only_where_cimend_can_push():
    def offered(**more):
        ending = finished(Outcome.PROPOSED, detail="GitHub refused it.", patch="digest", **more)
        return shown(History(failed("ruff check .", UNUSED), attempted(), ending), PATCH)

    assert offered(cannot_push=True).partition("```\n\n")[2] == dedent("""\
        **A fix is ready**, but was not pushed. GitHub refused it.

        Apply it with `git apply`:

        ```diff
        --- a/app.py
        +++ b/app.py
        @@ -1 +0,0 @@
        -import os
        ```

        Or make the change yourself, at the top of the repository:

        ```sh
        ruff check --fix .
        ```

        - How: apply ruff to app.py
        - Now passing: `ruff check .`
        - The checks ran in cimend's own clone
        """)
    assert "Apply it with `git apply`, or comment `/cimend apply`:" in offered()


def test_a_requested_fix_is_shown_under_way_and_each_failed_try_reads_differently():
    ending = finished(Outcome.ESCALATED, reason=Reason.VALIDATION_FAILED, detail="After Claude, it still fails.")
    history, said = History(failed("pytest -q", FAILING_TEST)), []
    for _ in range(2):
        history.show_all()
        history.when(command("fix"))
        assert history.states["reporter"].unshown_pulls
        assert (
            history.progress() == "**cimend is working on a fix**, as `maintainer` asked. The result will appear here."
        )
        history.when(attempted(validated=False, checks=(), commands=(), usage=Usage("claude", 1, 1, 0.1, 1)))
        history.when(ending)
        said.append(history.progress())

    assert said[0] == dedent("""\
        To see it fail, and then to check your change, run this:

        ```sh
        pytest -q
        ```

        To have Claude try with a hint, comment:

        ```
        /cimend fix YOUR HINT
        ```

        **Still needs a person.** As `maintainer` asked, cimend has tried once more. After Claude, it still fails.

        <details><summary>What cimend tried</summary>

        - Try 1: apply ruff to app.py

        </details>""")
    assert said[1] == said[0].replace("once more", "twice more")


def body_of(history):
    issue = history.states["reporter"].issues[1]
    return {
        "findings": issue_text.findings(issue, issue.history, LINKS),
        "progress": issue_text.progress(issue, None, LINKS),
        "reference": issue_text.reference(issue, issue.history, LINKS),
    }


def test_an_issue_keeps_the_rows_of_its_table_folded_away():
    body = body_of(History(failed("ruff check .", UNUSED)))
    assert "\n\n".join(body.values()) == dedent(f"""\
        `Python 3.12` failed at `Check`, on `feature/6-dark-mode`:

        ```text
        app.py:1:8: F401 [*] `os` imported but unused
        ```

        cimend is working on a fix.

        {LINKED}

        <details><summary>Details for automation</summary>

        | Field | Value |
        |---|---|
        | title | [feature/6-dark-mode] tests job failed |
        | featureID | 6 |
        | featureName | dark-mode |
        | jobName | tests |
        | stepName | Check |
        | logLineNumbers | L10-L12 |
        | PRURL | https://github.example/shop/pull/12 |
        | commitURL | https://github.example/shop/commit/commit-1 |
        | runURL | https://ci.example/1 |

        </details>

        {ABOUT}""")


def test_an_issue_that_has_its_table_among_the_findings_keeps_one_table():
    body = body_of(History(failed("ruff check .", UNUSED)))
    earlier = section("findings", "An error\n\n| Field | Value |\n|---|---|") + "\n\n" + section("progress", "Working")
    edited = earlier.replace("An error", "My own words")
    assert [with_sections(each, body).count("| Field | Value |") for each in (earlier, edited)] == [1, 1]
    assert "| stepName | Check |" in with_sections(earlier, body)
