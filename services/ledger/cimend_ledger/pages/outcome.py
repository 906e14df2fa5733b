"""A failure's first sentence. It says what holds now, which is not always how the work on the failure ended."""

from dataclasses import dataclass

from cimend.events.enums import Closure, Fault, Label, Outcome, Verb
from cimend.events.ids import IssueNumber
from cimend.projections import issue_state as state
from cimend.projections.failure_history import FailureHistory, Status
from cimend_ledger.local_fixes import LocalFix
from cimend_ledger.records import Record

GOOD, CARE, BAD, OFFER, BUSY, QUIET = "good", "care", "bad", "proposed", "busy", ""
_ENDINGS: dict[Closure | Label | None, str] = {
    Label.PENDING_MERGE: "The check has passed since.",
    Label.FIX_PENDING: "The failure is gone from a later commit, though the job still fails.",
    Label.FLAKY: "The job has passed on the same commit since, so it is flaky.",
    Closure.PASSED: "The check has passed since.",
    Closure.MERGED: "The pull request that failed has been merged since.",
    Closure.ABANDONED: "The pull request that failed has been closed since.",
    Closure.BY_PERSON: "Someone has closed its issue since.",
    Closure.CLEARED: "It has stopped happening since.",
    Closure.BRANCH_DELETED: "The branch that failed has been deleted since.",
}
_DISMISSALS = {Verb.REJECT: "rejected the fix", Verb.IGNORE: "asked cimend to leave it alone", None: "dismissed it"}
_FAULTS = {
    Fault.FAILED_IN_CI: ("Fix failed", "the job failed again on it in CI"),
    Fault.BROKE_ANOTHER_JOB: ("Fix failed", "it broke another job in CI"),
    Fault.REVERTED: ("Fix reverted", "it has been reverted"),
}


@dataclass(frozen=True)
class Now:
    label: str
    tone: str
    text: str
    is_to_take: bool = False  # its fix is waiting for the reader
    is_handed_over: bool = False  # and still needs the reader
    why: str = ""  # it was handed over

    @property
    def summary(self) -> str:
        """For a list, which has no room for the steps that the page gives."""
        return self.why or self.text


def of(record: Record, local: LocalFix | None = None) -> Now:
    history, issue = record.history, record.issue or state.Issue(IssueNumber(0))
    if not history.ended:
        return _under_way(history, issue)
    if history.delivered:
        return _of_fix(history, issue, local)
    match history.status:
        case Status.ESCALATED:
            return _handed_over(history, issue)
        case Status.DUPLICATE:
            text = f"This repeats an earlier failure. {_of_issue(issue)}"
            return Now("Duplicate", CARE if state.needs_person(issue) else QUIET, text)
        case Status.EXCUSED:
            since = "" if issue.is_open else "That has been resolved since, so run the job again."
            if issue.closure in (Closure.BRANCH_DELETED, Closure.ABANDONED, Closure.BY_PERSON):
                since = "The issue of that cause has been closed since."
            return Now("Cause elsewhere", QUIET, _join("This branch is not the cause.", history.detail, since))
        case Status.RERUN if not issue.is_open:
            return Now("Resolved", GOOD, _join(_ending(issue), "cimend had asked for a re-run."))
        case Status.RERUN if _is_overtaken(history, issue):
            return Now("Failed again", CARE, f"cimend asked for a re-run, and it failed again. {_of_issue(issue)}")
        case Status.RERUN:
            return Now("Re-run", OFFER, _join("cimend has asked for a re-run.", history.detail))
        case Status.IGNORED:
            return Now("Left alone", QUIET, _join("cimend left it alone.", history.detail))
    return Now("Superseded", QUIET, _join(history.detail or "A newer run had overtaken it.", _ending(issue)))


def standing_fix(record: Record, local: LocalFix | None) -> FailureHistory | None:
    """The round whose fix is waiting for the reader. A later round that made none does not take it away."""
    made = record.fixed_in
    return made if made and record.issue and _of_fix(made, record.issue, local).is_to_take else None


def _under_way(history: FailureHistory, issue: state.Issue) -> Now:
    is_fixing = history.status is Status.FIXING
    if history.delay:
        work = "fix" if is_fixing else "diagnosis"
        return Now("Waiting", CARE, f"The {work} is waiting, because {history.delay}. cimend tries again by itself.")
    if is_fixing:
        return Now("Fixing", BUSY, "cimend is working on a fix.")
    if not (filing := history.filing):
        return Now("Filing", BUSY, "cimend is comparing it with earlier failures.")
    is_behind = filing.first_failure_id and not filing.opens_issue and not history.restart and issue.is_open
    if is_behind and isinstance(issue.handling, state.Unseen | state.Fixing):
        return Now("Waiting", BUSY, "It is waiting until cimend has finished with an earlier failure like it.")
    return Now("Diagnosing", BUSY, "cimend is diagnosing it.")


def _handed_over(history: FailureHistory, issue: state.Issue) -> Now:
    if isinstance(issue.outcome, state.Dismissed):
        return Now("Dismissed", QUIET, f"{_dismissal(issue.outcome)} cimend had handed it over.")
    if not issue.is_open:
        tone = QUIET if issue.closure in (Closure.ABANDONED, Closure.BRANCH_DELETED, Closure.BY_PERSON) else GOOD
        return Now("Resolved" if tone else "Closed", tone, f"{_ending(issue)} cimend had handed it over.")
    if issue.blocked_by:
        return Now("Cause elsewhere", QUIET, f"This branch has turned out not to be the cause. {issue.blocked_by.why}")
    if _is_overtaken(history, issue) and not isinstance(issue.outcome, state.Escalated):
        return Now("Taken up again", QUIET, f"cimend handed it over, and it has failed again since. {_of_issue(issue)}")
    text = "cimend did not fix this, so it needs a person."
    return Now("Handed over", CARE, text, is_handed_over=True, why=history.detail)


def _of_fix(history: FailureHistory, issue: state.Issue, local: LocalFix | None) -> Now:
    fix, latest, failed = history.fix, issue.fix, history.failure.run.branch
    assert fix
    # Another failure's fix may have been added to the same pull request.
    is_own = latest and (latest.failure_id == fix.failure_id or (fix.pull and latest.pull == fix.pull))
    what = f"The fix in pull request #{fix.pull}" if fix.pull else "The fix"
    if history.fault and (history.fault is Fault.REVERTED or not isinstance(latest, state.PullRequest)):
        label, why = _FAULTS[history.fault]
        return Now(label, BAD, _join(f"{what} did not hold: {why}.", _ending(issue)))
    if fix.outcome is Outcome.PUSHED:
        said = _dismissal(issue.outcome) if isinstance(issue.outcome, state.Dismissed) else ""
        if not said and issue.is_open and _is_overtaken(history, issue):
            return Now("Failed again", CARE, f"cimend pushed a fix to `{fix.branch}`, but the failure has come back.")
        text = _join(f"cimend proved a fix, and pushed it to `{fix.branch}`.", said, _ending(issue))
        return Now("Fixed", GOOD, text, is_to_take=not said and not issue.closure)
    if local and (local.is_merged or local.is_applied):
        where = f"has been merged into `{failed}`" if local.is_merged else "is in your working files"
        return Now(
            "Fix taken", GOOD, _join(f"The fix {where}.", _ending(issue) or "Run the check again to confirm it.")
        )
    if is_own and isinstance(latest, state.Landed):
        return Now("Fix merged", GOOD, f"{what} has been {'merged' if fix.pull else 'applied'}.")
    if isinstance(latest, state.Landed) and fix.change and latest.change == fix.change:
        return Now("Fix taken", GOOD, _join("The fix has been applied to a later commit.", _ending(issue)))
    if latest and not is_own:
        return Now("Fix replaced", QUIET, _join(f"{what} has been replaced by a newer one.", _ending(issue)))
    if isinstance(issue.outcome, state.Dismissed):
        label = "Fix rejected" if issue.outcome.verb is Verb.REJECT else "Dismissed"
        return Now(label, QUIET, f"{_dismissal(issue.outcome)} cimend had proved a fix, and offered it.")
    if isinstance(latest, state.Withdrawn):
        return Now("Fix withdrawn", QUIET, f"{what} was withdrawn, because another fix in it was rejected.")
    if not issue.is_open:
        return Now("Resolved", GOOD, f"{_ending(issue)} The fix that cimend offered is no longer needed.")
    if not latest:
        return Now("Reopened", QUIET, "Its issue has been closed and reopened since cimend offered a fix.")
    return _offer(history, latest, local)


def _offer(history: FailureHistory, latest: state.Fix, local: LocalFix | None) -> Now:
    fix = history.fix
    assert fix
    if fix.pull and isinstance(latest, state.PullRequest) and (latest.is_failing or latest.fault):
        return Now("Fix fails", BAD, f"cimend opened pull request #{fix.pull} with a fix, but CI has failed on it.")
    did = "made a fix that it could only partly prove" if fix.gaps else "proved a fix"
    if fix.pull:
        text = f"cimend {did}, and opened pull request #{fix.pull} with it."
    elif not fix.branch:
        text = _join(f"cimend {did}, and offers it as a patch.", history.detail)
    elif local and not local.is_reachable:
        text = f"cimend {did}, but cannot find the checkout now, so it offers the fix as a patch."
    elif local and not local.has_branch:
        text = f"The fix's branch `{fix.branch}` has been deleted or reset, so only its patch is left."
    else:
        text = f"cimend {did}, and left it on branch `{fix.branch}`."
    return Now("Fix offered", OFFER, text, is_to_take=True)


def _of_issue(issue: state.Issue) -> str:
    """Where the issue stands, for a failure that is not the one that decided it."""
    if not issue.is_open:
        return _ending(issue)
    if issue.blocked_by:
        return f"This branch is not the cause. {issue.blocked_by.why}"
    match issue.outcome, issue.fix:
        case state.Dismissed() as dismissal, _:
            return _dismissal(dismissal)
        case state.Escalated(), _:
            return "It was handed over, and still needs a person."
        case state.Fixing() | state.Requeued(), _:
            return "cimend is working on a fix."
        case state.AwaitingRerun(), _:
            return "cimend has asked for a re-run."
        case _, state.PullRequest(pull=pull, is_failing=is_failing):
            return f"A fix is in pull request #{pull}, {'but CI has failed on it' if is_failing else 'to be merged'}."
        case state.Delivered(), state.Patch():
            return "A fix is on offer, and has not been taken yet."
        case state.Delivered(), state.Landed(pull=pull):
            return f"A fix has been {'merged' if pull else 'pushed'}, and no run has confirmed it yet."
    return "Its issue is still open."


def _is_overtaken(history: FailureHistory, issue: state.Issue) -> bool:
    """Whether cimend has worked on a later failure of the issue."""
    id = history.failure.failure_id
    return not issue.incident and getattr(issue.outcome, "failure_id", id) != id


def _ending(issue: state.Issue) -> str:
    is_flaky = issue.label is Label.FLAKY
    return _ENDINGS.get(issue.label if is_flaky else issue.closure or issue.label, "")


def _dismissal(dismissal: state.Dismissed) -> str:
    return f"{dismissal.by} {_DISMISSALS[dismissal.verb]}."


def _join(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
