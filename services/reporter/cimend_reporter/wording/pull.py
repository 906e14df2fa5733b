"""What cimend writes on a pull request: its one comment, a review of suggestions, and replies to commands."""

from collections.abc import Mapping, Sequence

from cimend.core.untrusted import code, prose
from cimend.events.catalogue import CommandAnswered
from cimend.events.enums import Fault, Label
from cimend.events.ids import IssueNumber
from cimend.projections.failure_history import FailureHistory
from cimend.projections.issue_state import AwaitingRerun, Delivered, Dismissed, Landed, Suppressed
from cimend_reporter.state import TrackedIssue
from cimend_reporter.wording import parts
from cimend_reporter.wording.outcome import landed, outcome
from cimend_reporter.wording.parts import Links, paragraphs

COMMENT_CHARACTERS = 60_000  # GitHub takes 65,536
HELD_BACK = "It has no issue yet: this repository has reached its hourly limit of new issues."


def comment(
    issues: Sequence[TrackedIssue],
    links: Links,
    patches: Mapping[IssueNumber, str | None],
    reviews: Mapping[IssueNumber, str | None] | None = None,
) -> str:
    """`reviews` has the address of each review that offers a patch as suggestions."""
    failing = [issue for issue in issues if issue.state.is_open]
    fixes = (issue.state.fix for issue in issues if isinstance(issue.state.fix, Landed))
    breaking = {fix.commit for fix in fixes if fix.fault and fix.fault.fault is Fault.BROKE_ANOTHER_JOB}
    sections = [_heading(issues, failing)]
    ordered = [*failing, *(issue for issue in issues if not issue.state.is_open)]
    for position, issue in enumerate(ordered):
        if not (history := issue.history):
            continue
        said = outcome(issue, patches.get(issue.number), links, (reviews or {}).get(issue.number))
        section = _section(issue, history, links, said, history.failure.run.commit in breaking)
        if sum(map(len, sections)) + len(section) > COMMENT_CHARACTERS:
            sections.append(f"And {len(ordered) - position} more, which do not fit here.")
            break
        sections.append(section)
    return paragraphs(*sections, parts.ABOUT)


def _heading(issues: Sequence[TrackedIssue], failing: Sequence[TrackedIssue]) -> str:
    fixed = sum(isinstance(issue.state.fix, Landed) and isinstance(issue.state.outcome, Delivered) for issue in failing)
    suppressed = sum(issue.state.blocked_by is not None for issue in failing)
    resolved = sum(issue.state.label is not None for issue in issues)
    counts = (
        (len(failing) - fixed - suppressed, "failing"),
        (suppressed, "failing for a cause elsewhere"),
        (fixed, "fixed"),
        (resolved, "resolved"),
        (len(issues) - len(failing) - resolved, "closed unresolved"),
    )
    return "## CI: " + ", ".join(f"{count} {what}" for count, what in counts if count)


def _section(issue: TrackedIssue, history: FailureHistory, links: Links, said: str, is_on_bad_fix: bool) -> str:
    job, forge_number = history.failure.job, links.numbers.get(issue.number)
    names = dict.fromkeys(filter(None, (job.title, job.failed_step)))
    title = f"### {' › '.join(map(code, names))}" + (f" (#{forge_number})" if forge_number else "")
    if not issue.state.is_open:
        state = "Passes again." if issue.state.label is Label.PENDING_MERGE else parts.state(issue)
        return paragraphs(title, f"{state} It was {parts.headline(history)}.", landed(issue))
    if issue.state.blocked_by or isinstance(issue.state.outcome, Dismissed | AwaitingRerun | Suppressed):
        return paragraphs(title, f"{parts.headline(history)}. {said}", links.of(history))
    blame = f"It began to fail on cimend's own fix, {history.failure.run.commit}." if is_on_bad_fix else ""
    held_back = HELD_BACK if issue.held_back else ""
    return paragraphs(title, parts.error(history), parts.cause(history), blame, said, held_back, links.of(history))


def review(history: FailureHistory, count: int) -> str:
    return paragraphs(
        f"**A fix for {code(history.failure.job.title)}**, which failed with {parts.headline(history)}.",
        parts.proof(history),
        "Commit the suggestion to apply it." if count == 1 else f"Commit all {count} suggestions {parts.AS_A_BATCH}",
    )


def refusal(answer: CommandAnswered, rerun_problem: str | None) -> str | None:
    if rerun_problem:
        return f"It could not be run again: {prose(rerun_problem)}"
    return f"Nothing was done. {answer.refusal}" if answer.refusal and answer.command.verb else answer.refusal
