"""A failure's events, each as a line that says what happened and why."""

from dataclasses import dataclass
from datetime import datetime

from cimend.events import catalogue as ev
from cimend.events.enums import Action, Fault, OfferStatus, Outcome, Reason, Standing, Trigger
from cimend.events.job_fix import JobFix
from cimend.wording import diagnosis as diagnosis_wording
from cimend_ledger.pages.formatting import capitalised, duration
from cimend_ledger.records import Record

MAX_FROM_JOB = 500  # characters
GOOD, CARE, BAD = "good", "care", "bad"
_ROUTES = {Action.FIX: "Routed to a fix", Action.RERUN: "Routed to a re-run", Action.ESCALATE: "Handed to a person"}
_OUTCOMES = {
    Outcome.PUSHED: ("Fix pushed", GOOD),
    Outcome.PROPOSED: ("Fix offered", GOOD),
    Outcome.ESCALATED: ("Handed to a person", CARE),
    Outcome.SUPERSEDED: ("Superseded", ""),
}
_FILINGS = {
    Standing.NEW: "Filed as a new failure",
    Standing.DUPLICATE: "Filed as a duplicate",
    Standing.RETRY: "Filed as a retry",
    Standing.FIX_FAILED: "Filed as a fix that failed",
    Standing.FLAKY: "Filed as flaky",
    Standing.BASE_BROKEN: "Filed under a broken base branch",
    Standing.OUTAGE: "Filed under an outage",
}
_SKIPS = {
    Reason.DUPLICATE: "Its issue has a diagnosis already.",
    Reason.SUPERSEDED: "A newer run had overtaken it.",
}
_FAULTS = {
    Fault.FAILED_IN_CI: "The fix failed in CI",
    Fault.BROKE_ANOTHER_JOB: "The fix broke another job",
    Fault.REVERTED: "The fix was reverted",
}
_OFFERS = {
    OfferStatus.FAILING: "fails in CI",
    OfferStatus.PASSING: "passes again",
    OfferStatus.MERGED: "was merged",
    OfferStatus.WITHDRAWN: "was withdrawn, because another fix in it was rejected",
}


@dataclass(frozen=True)
class Line:
    title: str
    detail: str = ""
    tone: str = ""
    quote: str | None = None  # shown when it is unfolded
    quote_title: str = "The text"


def of(record: Record) -> list[tuple[datetime, Line]]:
    lines: list[tuple[datetime, Line]] = []
    round = 1
    for entry in record.entries.values():
        round += isinstance(entry.event, ev.AnalysisRestarted)
        for line in (_line(entry.event, round), _of_job_fix(entry.event)):
            if line and (not lines or lines[-1][1] != line):
                lines.append((entry.time, line))
    return lines


def _of_job_fix(event: ev.AnyEvent) -> Line | None:
    match event:
        case ev.FailureDetected(job_fix=JobFix(proof=proof)):
            return Line("The job brought a fix", f"{proof.strategy}: {proof.summary}"[:MAX_FROM_JOB])
        case ev.FailureDetected(why_no_job_fix=why) if why:
            return Line("The job's fix could not be used", why[:MAX_FROM_JOB], CARE)
    return None


def _line(event: ev.AnyEvent, round: int) -> Line | None:
    match event:
        case ev.FailureDetected(job=job, run=run):
            return Line("Failed", f"{job.title} on {run.head}, at {run.commit[:7]}", BAD)
        case ev.RetryEvaluated():
            return Line(_FILINGS[event.standing], quote=event.why, quote_title="Why")
        case ev.FailureDropped():
            return Line("Could not be filed", event.why, BAD)
        case ev.AnalysisCompleted(diagnosis=diagnosis, route=route):
            detail = route.detail or f"{capitalised(diagnosis_wording.verdict(diagnosis))}."
            return Line(_ROUTES[route.action], detail, CARE if route.action is Action.ESCALATE else "")
        case ev.AnalysisSkipped():
            return Line("Not diagnosed", event.detail or _SKIPS.get(event.reason, ""))
        case ev.AnalysisRestarted():
            return Line(f"Round {round} began", _why_again(event))
        case ev.AnalysisDelayed() | ev.FixDelayed():
            return Line("Had to wait", event.why, CARE)
        case ev.DismissRequested():
            return Line(f"{event.by} dismissed it")
        case ev.FailureSteered():
            return Line(f"{event.by} said {event.verb} {event.category or ''}")
    return _of_fix(event) or _of_issue(event)


def _why_again(restart: ev.AnalysisRestarted) -> str:
    if restart.trigger is Trigger.FIX_WITHDRAWN:
        return "The earlier fix was withdrawn."
    if restart.trigger:
        return "The cause elsewhere no longer explains it."
    if restart.verb:
        return f"{restart.by} said `/cimend {restart.verb}`. {restart.hint}".strip()
    return f"{restart.by} replayed it from the {'fix' if restart.diagnosis else 'diagnosis'}."


def _of_fix(event: ev.AnyEvent) -> Line | None:
    match event:
        case ev.FixReproduced():
            return Line(
                "Reproduced", f"{'in' if event.sandboxed else 'without'} a sandbox, in {duration(event.seconds)}"
            )
        case ev.FixAttempted():
            result = "passed" if event.validated else "was refused" if event.refusals else "did not pass"
            return Line(f"Try {event.number} {result}", event.summary, GOOD if event.validated else CARE)
        case ev.FixFinished():
            title, tone = _OUTCOMES[event.outcome]
            return Line(title, event.detail or event.branch or "", tone)
        case ev.FixFaulted():
            return Line(_FAULTS[event.fault], event.why, BAD)
        case ev.OfferChanged():
            return Line(f"Pull request #{event.pull} {_OFFERS[event.status]}")
        case ev.FixReverted():
            return Line("The fix was reverted", f"by {event.commit[:7]}", BAD)
    return None


def _of_issue(event: ev.AnyEvent) -> Line | None:
    match event:
        case ev.IssueLabelled():
            return Line(f"Issue labelled {event.label}" if event.label else "Issue lost its label", event.why)
        case ev.IssueClosed():
            return Line("Issue closed", event.why, GOOD)
        case ev.IssueSuppressed(suppression=suppression):
            return (
                Line("A cause was found elsewhere", suppression.why)
                if suppression
                else Line("It has no cause elsewhere after all")
            )
        case ev.IncidentOpened():
            return Line(
                f"Issue {event.issue} opened for the {'outage' if event.standing == 'outage' else 'flake'}",
                event.why,
                CARE,
            )
        case ev.IssueHeldBack():
            return Line("Issue held back", "the repository has reached its hourly limit of new issues", CARE)
        case ev.RerunRequested(problem=problem):
            return Line("Could not be run again", problem, CARE) if problem else Line("Run again")
        case ev.RerunCancelled():
            return Line("The re-run was cancelled", tone=CARE)
        case ev.IssueReopened():
            return Line("Issue reopened")
        case ev.IssueShown(problem=str(problem)) | ev.CommentShown(problem=str(problem)):
            return Line("GitHub could not be updated", problem, BAD)
        case ev.IssueShown(dry_run=str(text)):
            return Line("Would have written an issue", quote=text)
        case ev.CommentShown(dry_run=str(text)):
            return Line(f"Would have commented on #{event.pull}", quote=text)
        case ev.IssueShown(forge_number=int(number)):
            return Line(f"Issue #{number} brought up to date")
        case ev.CommentShown():
            return Line(f"Comment on #{event.pull} brought up to date")
    return None
