"""The parts that issues, comments and reviews share."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field

from cimend.core.untrusted import block, code, prose
from cimend.events.enums import FIXABLE, Closure, Label, Verb
from cimend.events.ids import ForgeNumber, IssueNumber
from cimend.forge.issue_format import is_plain_link
from cimend.logs.redact import MASK
from cimend.projections.failure_history import FailureHistory
from cimend.wording import flaky_tests, hand_over
from cimend.wording.diagnosis import is_by_model
from cimend.wording.proof import PROOF_LOCATIONS
from cimend_reporter.state import TrackedIssue

PATCH_CHARACTERS = 20_000

CLOSURES = {
    Closure.PASSED: "The job passes again.",
    Closure.MERGED: "Its pull request was merged.",
    Closure.ABANDONED: "Its pull request was closed.",
    Closure.BY_PERSON: "Closed by hand.",
    Closure.BRANCH_DELETED: "Its branch was deleted.",
    Closure.CLEARED: "It has cleared.",
}
LABELS = {
    Label.PENDING_MERGE: "The job passes again; this closes when the pull request is merged.",
    Label.FLAKY: "Flaky: the job passed on the very commit on which it had failed.",
    Label.FIX_PENDING: "This failure is gone from the latest run, though the job still fails.",
}
AS_A_BATCH = "together: under *Files changed*, add each one to the batch, and then commit the batch."
ABOUT = (
    "<sub>cimend is a bot that watches this repository's CI, and pushes a fix only after the failed check has passed "
    "on it. With write access, you can comment `/cimend fix` (with a hint, if you have one), `apply`, `reject`, "
    f"`retry`, `ignore`, or `category` with one of {', '.join(FIXABLE)}.</sub>"
)


@dataclass(frozen=True)
class Links:
    """What cimend's text can point to."""

    numbers: Mapping[IssueNumber, ForgeNumber] = field(default_factory=dict)  # GitHub's, by ours
    pages: str | None = None  # the ledger's address

    def of(self, history: FailureHistory) -> str:
        failure = history.failure
        page = self.pages and f"{self.pages.rstrip('/')}/failures/{failure.failure_id}"
        links = {"The failed run": failure.run.url, "Its log and cimend's tries": page}
        return " · ".join(f"[{name}]({url})" for name, url in links.items() if url and is_plain_link(url))


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def folded(title: str, text: str) -> str:
    return text and f"<details><summary>{title}</summary>\n\n{text}\n\n</details>"


def headline(history: FailureHistory) -> str:
    summary = flaky_tests.summary(history.failure.reading, history.set_aside)
    return code(summary or "The log says nothing about the cause", 300)


def state(issue: TrackedIssue) -> str:
    closure, label = issue.state.closure, issue.state.label
    return CLOSURES[closure] if closure else LABELS[label] if label else ""


def error(history: FailureHistory) -> str:
    """The error as the log has it. Tools often name the file or the test on another line, which the summary has."""
    reading, lines = history.failure.reading, hand_over.error_lines(history)
    if not lines:
        return "The log says nothing about the cause."
    text = "\n".join(line.text.removeprefix("##[error]") for line in lines)
    is_placed = not reading.files or posixpath.basename(reading.files[0]) in text
    says_what = reading.diff or len(text.split()) > 2 * len(lines)  # some tools only list files
    return paragraphs(
        "" if is_placed and says_what else headline(history), block(text, "diff" if reading.diff else "text")
    )


def cause(history: FailureHistory) -> str:
    """What is known beyond the error. The rules' diagnosis only repeats it."""
    diagnosis, upgrade = history.analysis and history.analysis.diagnosis, history.failure.checker_upgrade
    by_model = ""
    if diagnosis and is_by_model(diagnosis):
        who = f"{code(diagnosis.source)} is {diagnosis.confidence}% sure"
        by_model = f"**Likely cause** ({who}): {prose(diagnosis.root_cause)}"
    named = f"**New checker version.** CI went from {code(upgrade)} since this job last passed, which may be the cause."
    return paragraphs(_set_aside(history), by_model, upgrade and named)


def _set_aside(history: FailureHistory) -> str:
    shown, rest = history.set_aside[: flaky_tests.SHOWN], history.set_aside[flaky_tests.SHOWN :]
    lines = [f"- {code(flake.test, 200)}: {flaky_tests.why(flake)}." for flake in shown]
    listed = "\n".join([*lines, *([f"- And {len(rest)} more."] if rest else [])])
    return listed and paragraphs("**Set aside as known flakes**, which cimend leaves alone:", listed)


def proof(history: FailureHistory) -> str:
    if not history.attempts:
        return ""
    attempt = history.attempts[-1]
    passing = ", ".join(code(check.command, 150) for check in attempt.checks if check.passed)
    excused = ", ".join(code(check.command, 150) for check in attempt.checks if check.failed_before)
    is_applied = history.restart and history.restart.verb is Verb.APPLY
    lines = [
        *([] if is_applied else [f"- How: {prose(attempt.summary)}"]),
        *([f"- Now passing: {passing}"] if passing else []),
        *([f"- The checks ran {where}"] if (where := PROOF_LOCATIONS.get(attempt.proved_in)) else []),
        *(f"- Not run: {code(each.command, 150)} ({prose(each.why)})" for each in attempt.not_run),
        *(f"- **Not proved**: {prose(gap.detail)}" for gap in attempt.gaps),
        *(f"- **Please review**: {prose(note)}" for note in attempt.notes),
    ]
    return "\n".join([*lines, *([f"- Failing as before: {excused}"] if excused else [])])


def patch(text: str | None, ways: str) -> str:
    if not text:
        return "The patch has expired."
    shown = block(text, "diff", PATCH_CHARACTERS)
    is_exact = text.rstrip("\n") in shown and MASK not in shown
    return paragraphs(f"Apply it with {ways}:" if is_exact else "It cannot be shown exactly:", shown)
