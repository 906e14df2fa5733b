"""What has become of an issue, and what its reader can do next."""

from cimend.core.untrusted import block, code, prose
from cimend.events.catalogue import FixAttempted, FixFaulted
from cimend.events.enums import Fault, Standing, Trigger, Verb
from cimend.events.findings import Suppression
from cimend.projections.failure_history import FailureHistory
from cimend.projections.issue_state import (
    AwaitingRerun,
    Deferred,
    Delivered,
    Dismissed,
    Escalated,
    Fix,
    Fixing,
    Landed,
    Patch,
    PullRequest,
    Requeued,
    Suppressed,
    Unseen,
    Withdrawn,
)
from cimend.wording import hand_over
from cimend.wording.advice import as_markdown
from cimend_reporter.state import TrackedIssue
from cimend_reporter.wording import parts
from cimend_reporter.wording.parts import Links, folded, paragraphs

AFTERWARDS = {
    Standing.BASE_BROKEN: "Once that is fixed, update this branch.",
    Standing.OUTAGE: "Run the job again then.",
}
PULL_FIRST = "Run `git pull --rebase` before you push again."


def outcome(issue: TrackedIssue, patch: str | None, links: Links, review_url: str | None = None) -> str:
    if not issue.state.is_open:
        return landed(issue)
    if request := issue.request_under_way:
        doing = "checking the patch again, to push it" if request.verb is Verb.APPLY else "working on a fix"
        return f"**cimend is {doing}**, as {code(request.by)} asked. The result will appear here."
    return _settled(issue, patch, links, review_url)


def _settled(issue: TrackedIssue, patch: str | None, links: Links, review_url: str | None) -> str:
    state, history = issue.state, issue.history
    if isinstance(state.outcome, Dismissed):
        return _dismissal(state.outcome, state.fix)
    if state.blocked_by:
        return f"**Not this branch's fault.** {_suppression(state.blocked_by, links)}"
    if not history or isinstance(state.outcome, Unseen):
        return "cimend looks at it when the job next fails, or when you say `/cimend fix`."
    flake = _suppression(state.suppression, links) if state.suppression and not state.is_overruled else ""
    match state.outcome:
        case AwaitingRerun():
            return f"**Run again.** {history.detail} {flake}".strip()
        case Suppressed():
            return f"{prose(history.detail)} {flake}".strip()
        case Fixing() | Requeued(trigger=Trigger.SUPPRESSION_LIFTED):
            return "cimend is working on a fix."
        case Escalated():
            return paragraphs(_hand_over(issue, history, flake, patch), _earlier_fix(state.fix))
        case Deferred(after_rerun=True):
            return f"{history.detail} cimend looks again when the job next fails."
    match state.fix:
        case Withdrawn(pull=int(pull)) if not isinstance(state.outcome, Delivered):
            return f"Its fix was in #{pull}, with one that was rejected. cimend will make it again."
        case PullRequest() as offer:
            addition = parts.patch(patch, "`/cimend apply`") if offer.patch and not history.reason else ""
            return paragraphs(_pull_request(offer), parts.proof(history), addition)
        case Patch() if isinstance(state.outcome, Delivered):
            return _offer(history, patch, review_url)
        case Landed(pull=pull) if pull or isinstance(state.outcome, Delivered):
            return landed(issue)
    return "The branch has moved on; cimend looks again if the failure is still there."


def _suppression(suppression: Suppression, links: Links) -> str:
    see = (
        f" See #{links.numbers[suppression.issue]}." if suppression.issue and suppression.issue in links.numbers else ""
    )
    why = f"It fails in the same way on {code(suppression.base)}." if suppression.base else suppression.why
    return f"{why}{see} {AFTERWARDS.get(suppression.standing, '')}".strip()


def _dismissal(dismissal: Dismissed, fix: Fix | None) -> str:
    if dismissal.verb is not Verb.REJECT:
        return f"Left alone, as {code(dismissal.by)} asked. `/cimend fix` takes it up again."
    undo = f" To undo it, revert {f'#{fix.pull}' if fix.pull else fix.commit}." if isinstance(fix, Landed) else ""
    by = dismissal.by if dismissal.by == f"whoever closed #{fix and fix.pull}" else code(dismissal.by)
    return f"The fix was rejected by {by}, and will not be offered again.{undo}"


def _pull_request(offer: PullRequest) -> str:
    if offer.fault or offer.is_failing:
        return (
            f"**A fix is in #{offer.pull}, but CI has failed on it.** Fix it or say `/cimend fix` there, or close it."
        )
    return f"**A fix is ready** in #{offer.pull}."


def _earlier_fix(fix: Fix | None) -> str:
    return f"cimend's earlier fix is still open, in #{fix.pull}." if isinstance(fix, PullRequest) else ""


def _offer(history: FailureHistory, patch: str | None, review_url: str | None) -> str:
    shown = parts.patch(patch, "`git apply`, or comment `/cimend apply`" if history.can_be_applied else "`git apply`")
    if review_url:
        suggested = f"Commit [the suggestions]({review_url}), all {parts.AS_A_BATCH}"
        shown = paragraphs(suggested, folded("The same fix as a patch", shown))
    commands = "\n".join(history.proved.commands) if history.proved else ""
    by_hand = commands and paragraphs(
        "Or make the change yourself, at the top of the repository:", block(commands, "sh")
    )
    ready = f"**A fix is ready**, but was not pushed. {prose(history.detail)}"
    return paragraphs(ready, shown, by_hand, parts.proof(history))


def landed(issue: TrackedIssue) -> str:
    fix, history = issue.state.fix, issue.history
    if not isinstance(fix, Landed):
        return ""
    if isinstance(dismissal := issue.state.outcome, Dismissed) and dismissal.verb is Verb.REJECT:
        return _dismissal(dismissal, fix)
    proof = parts.proof(history) if history and history.delivered else ""
    if fix.pull:  # a person may have corrected it there
        return paragraphs(f"**The fix was merged**, in #{fix.pull}.", proof)
    fixed = f"**Fixed** in {fix.commit}." + ("" if issue.state.closure else f" {PULL_FIRST}")
    match fix.fault:
        case FixFaulted(fault=Fault.FAILED_IN_CI):
            return f"cimend's fix, {fix.commit}, did not help."
        case FixFaulted(why=why):
            return paragraphs(fixed, f"**This fix broke another job**: {prose(why)}. Check it, or revert it.", proof)
    return paragraphs(fixed, proof)


def _hand_over(issue: TrackedIssue, history: FailureHistory, flake: str, patch: str | None) -> str:
    said, why_not = hand_over.of(history), history.failure.why_no_job_fix
    stopped = "**Needs a person.**"
    if history.restart and history.restart.verb is Verb.FIX:
        asked = {1: "once more", 2: "twice more"}.get(issue.requests, f"{issue.requests} more times")
        stopped = f"**Still needs a person.** As {code(history.restart.by)} asked, cimend has tried {asked}."
    unused = why_not and f"The job made a fix of its own, which cimend could not use. {prose(why_not)}"
    tries = [f"- Try {each.number}: {_attempt(each)}" for each in history.attempts if each.summary != history.detail]
    return paragraphs(
        *map(as_markdown, said.steps),
        f"{stopped} {prose(said.why)} {flake}".strip(),
        unused,
        _partial(history, patch),
        folded("What cimend tried", "\n".join(tries)),
    )


def _partial(history: FailureHistory, patch: str | None) -> str:
    if not (partial := history.fix and history.fix.partial):
        return ""
    remaining = "\n".join(f"- {code(finding)}" for finding in partial.remaining)
    said = "**Tools fixed a part.** Their patch is unproved, since the check still fails with it. What is left:"
    return paragraphs(said, remaining, folded("Their patch", parts.patch(patch, "`git apply`")))


def _attempt(attempt: FixAttempted) -> str:
    failed = next((check for check in attempt.checks if check.blocks), None)
    if attempt.refusals:
        return f"{prose(attempt.summary)}, refused because {prose(attempt.refusals[0])}"
    return prose(attempt.summary) + (f", after which {code(failed.command, 150)} fails" if failed else "")
