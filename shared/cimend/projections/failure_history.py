"""A failure's history, folded from its events. Everything that shows a failure's status gets it here."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from enum import auto
from functools import reduce
from typing import Any

import msgspec
from msgspec.structs import replace

from cimend.core.values import LenientEnum, Value
from cimend.events import catalogue as ev
from cimend.events.ci import OnGitHub
from cimend.events.entry import Entry
from cimend.events.enums import Action, Fault, ProofLocation, Reason, Standing, Verb
from cimend.events.findings import SetAside, Suppression
from cimend.events.ids import FailureId, IssueNumber
from cimend.projections.next_run import FAULTS, Blame, NextRun, judge


class Status(LenientEnum):
    DETECTED = auto()
    ANALYSING = auto()
    FIXING = auto()
    DUPLICATE = auto()
    EXCUSED = auto()
    IGNORED = auto()
    RERUN = auto()
    PUSHED = auto()
    PROPOSED = auto()
    ESCALATED = auto()
    SUPERSEDED = auto()


UNDER_WAY = (Status.DETECTED, Status.ANALYSING, Status.FIXING)
_SKIPPED = {
    Reason.DUPLICATE: Status.DUPLICATE,
    Reason.BASE_BROKEN: Status.EXCUSED,
    Reason.OUTAGE: Status.EXCUSED,
    Reason.OUT_OF_SCOPE: Status.IGNORED,
    Reason.IGNORED: Status.IGNORED,
}
_ROUTED = {Action.FIX: Status.FIXING, Action.RERUN: Status.RERUN, Action.ESCALATE: Status.ESCALATED}


class FailureHistory(Value):
    """The latest round of work on a failure. A replay or a command begins another."""

    failure: ev.FailureDetected
    detected_at: datetime
    status: Status = Status.DETECTED
    reason: Reason | None = None
    detail: str = ""
    filing: ev.RetryEvaluated | None = None
    analysis: ev.AnalysisCompleted | None = None
    answered_as: FailureId | None = None  # for a duplicate: the failure whose history has the outcome
    reproduction: ev.FixReproduced | None = None
    attempts: tuple[ev.FixAttempted, ...] = ()
    fix: ev.FixFinished | None = None
    delay: str | None = None  # why the work is waiting for another service, until its next step
    ended_at: datetime | None = None
    fault: Fault | None = None  # of the fix
    blames: tuple[Blame, ...] = ()
    next_run: NextRun | None = None  # of a pushed fix, once `judged` has been given CI's results
    steering: tuple[ev.FailureSteered, ...] = ()
    restart: ev.AnalysisRestarted | None = None
    round: str = ""  # as its fix's commit names it
    restarted_at: datetime | None = None
    earlier: tuple["FailureHistory", ...] = ()  # rounds

    @property
    def rounds(self) -> tuple["FailureHistory", ...]:
        return (*self.earlier, self)

    @property
    def effective(self) -> "FailureHistory":
        """The round that people are shown: the latest one that was not superseded."""
        return next((each for each in reversed(self.rounds) if each.status is not Status.SUPERSEDED), self)

    @property
    def delivered(self) -> bool:
        return self.fix is not None and self.fix.delivered

    @property
    def can_be_applied(self) -> bool:
        """Whether `/cimend apply` could push its patch."""
        return self.on_github and not (self.failure.run.queued or self.reason or (self.fix and self.fix.cannot_push))

    @property
    def pushed_commit(self) -> str | None:
        """The commit on GitHub that holds its fix, on the branch itself or in a pull request."""
        return self.fix.commit if self.fix and self.on_github else None

    @property
    def proved(self) -> ev.FixAttempted | None:
        """The try that became its fix."""
        return next((each for each in reversed(self.attempts) if each.validated), None)

    @property
    def proved_in(self) -> ProofLocation | None:
        return self.proved.proved_in if self.proved else None

    @property
    def issue(self) -> IssueNumber | None:
        """The issue that tracks it: its own or, if it is suppressed, that of the cause."""
        filing = self.filing
        return ((filing.suppression and filing.suppression.issue) or filing.issue) if filing else None

    @property
    def set_aside(self) -> tuple[SetAside, ...]:
        return self.filing.set_aside if self.filing else ()

    @property
    def on_github(self) -> bool:
        return isinstance(self.failure.repository.location, OnGitHub)

    @property
    def cost_usd(self) -> float | None:
        """The cost of all rounds. It is None if any part of it is unknown."""
        steps = [step for each in self.rounds for step in (each.analysis, *each.attempts) if step]
        costs = [step.usage.cost_usd for step in steps if step.usage]
        return None if None in costs else round(sum(filter(None, costs)), 6)

    @property
    def ended(self) -> bool:
        return self.status not in UNDER_WAY


def failure_id_of(entry: Entry) -> FailureId | None:
    """The failure whose history this entry belongs to, if any."""
    return getattr(entry.event, "failure_id", None)


def fold(entries: Iterable[Entry]) -> FailureHistory | None:
    return reduce(evolve, entries, None)


def evolve(history: FailureHistory | None, entry: Entry) -> FailureHistory | None:
    match event := entry.event:
        case ev.FailureDetected() if not history or (history.ended and not history.filing):  # dropped, and tried again
            return FailureHistory(event, entry.time)
        case ev.AnalysisRestarted():
            earlier = (*history.earlier, replace(history, earlier=())) if history else ()
            fresh = FailureHistory(event.failure, history.detected_at if history else entry.time, Status.ANALYSING)
            return replace(fresh, filing=event.filing, restart=event, restarted_at=entry.time, earlier=earlier)
    if history is None:
        return None
    if isinstance(event, ev.AnalysisDelayed | ev.FixDelayed):
        return history if history.ended else replace(history, delay=event.why)
    after = _continue(history, entry)
    if after.delay and not isinstance(event, ev.FailureSteered | ev.DismissRequested):
        after = replace(after, delay=None)
    if history.restart and isinstance(entry.event, ev.AnalysisCompleted):
        after = replace(after, round=entry.id[:8])
    return replace(after, ended_at=entry.time) if after.ended and not history.ended else after


def judged(history: FailureHistory, results: Mapping[str, Sequence[Entry]]) -> FailureHistory:
    """Adds what CI said of each round's fix. `results` are the repository's failures and passes, by commit."""
    if history.earlier:
        history = replace(history, earlier=tuple(judged(each, results) for each in history.earlier))
    if not (history.fix and (commit := history.pushed_commit)):
        return history
    next_run = judge(history.failure, history.fix, history.blames, results.get(commit, ()))
    fault = history.fault if history.fault is Fault.REVERTED else FAULTS.get(next_run.verdict)
    return replace(history, next_run=next_run, fault=fault)


def _continue(history: FailureHistory, entry: Entry) -> FailureHistory:
    match event := entry.event:
        case ev.RetryEvaluated():
            return replace(history, status=Status.ANALYSING, filing=event)
        case ev.FailureDropped():
            return replace(history, status=Status.ESCALATED, reason=Reason.INTERNAL_ERROR, detail=event.why)
        case ev.AnalysisSkipped(reason=reason):
            history = _suppressed(history, event.suppression) if event.suppression else history
            status = _SKIPPED.get(reason, Status.SUPERSEDED)
            return replace(history, status=status, reason=reason, detail=event.detail, answered_as=event.answered_as)
        case ev.RerunRequested(overtaken=True) if history.status is Status.RERUN:
            return replace(
                history, status=Status.SUPERSEDED, reason=Reason.SUPERSEDED, detail="The branch has moved on."
            )
        case ev.RerunCancelled() if history.status is Status.RERUN:
            return replace(
                history, status=Status.SUPERSEDED, reason=Reason.SUPERSEDED, detail="The re-run was cancelled."
            )
        case ev.RerunRequested(problem=str(problem)) if history.status is Status.RERUN:
            return replace(history, status=Status.ESCALATED, detail=f"It could not be run again: {problem}")
        case ev.AnalysisCompleted(route=route):
            status = _ROUTED[route.action]
            if history.filing and history.filing.standing is Standing.OUTAGE:  # which turned out to be none
                history = _suppressed(history, None)
            return replace(history, status=status, analysis=event, reason=route.reason, detail=route.detail)
        case ev.FixReproduced():
            return replace(history, reproduction=event)
        case ev.FixAttempted():
            return replace(history, attempts=(*history.attempts, event))
        case ev.FixFinished():
            status = Status(event.outcome)
            return replace(history, status=status, fix=event, reason=event.reason, detail=event.detail)
        case ev.FailureSteered():
            # Format 1 stored a rejection a second time, with the change, if the fix arrived after it.
            is_repeat = event.change and any(said.verb is Verb.REJECT and not said.change for said in history.steering)
            return history if is_repeat else replace(history, steering=(*history.steering, event))
        case ev.FixFaulted():
            return _faulted(history, event.fault, None, Blame(event.fault, entry.cause))
        case ev.FixReverted():
            return _faulted(history, Fault.REVERTED, event.round)
    return history


def _suppressed(history: FailureHistory, suppression: Suppression | None) -> FailureHistory:
    """The suppression may have been found only after the failure was filed."""
    if not (filing := history.filing):
        return history
    plain = Standing.RETRY if filing.retry_of_issue else Standing.NEW if filing.opens_issue else Standing.DUPLICATE
    return replace(
        history,
        filing=replace(filing, suppression=suppression, standing=suppression.standing if suppression else plain),
    )


def _faulted(history: FailureHistory, fault: Fault, round: str | None, *blames: Blame) -> FailureHistory:
    last = next((each for each in reversed(history.rounds) if each.delivered and round in (None, each.round)), None)
    if not last:
        return history
    # A late run does not undo a revert.
    faulted = replace(last, fault=last.fault if last.fault is Fault.REVERTED else fault, blames=last.blames + blames)
    if last is history:
        return faulted
    return replace(history, earlier=tuple(faulted if each is last else each for each in history.earlier))


def detection_outputs(filing: ev.RetryEvaluated, on_github: bool = False) -> dict[str, Any]:
    """The five values that workflows downstream read. On GitHub, the numbers are GitHub's."""
    issue, is_own = filing.forge_number if on_github else filing.issue, filing.opens_issue
    if (suppression := filing.suppression) and suppression.issue:
        issue, is_own = suppression.forge_number if on_github else suppression.issue, False
    return {
        "is_duplicate": not is_own,
        "duplicate_issue_number": None if is_own else issue,
        "is_retry": filing.retry_of_issue is not None,
        "retry_of_issue": filing.retry_of_forge_number if on_github else filing.retry_of_issue,
        "attempt_count": filing.attempt_count,
    }


def summarise(history: FailureHistory) -> dict[str, Any]:
    """The public form of a history, which `cimend run` prints and the API serves."""
    filing, analysis, fix = history.filing, history.analysis, history.fix
    summary = {
        "failure_id": history.failure.failure_id,
        "status": history.status,
        "reason": history.reason,
        "issue": history.issue,
        "detail": history.detail,
        "standing": filing and filing.standing,
        **(detection_outputs(filing, history.on_github) if filing else {}),
        "set_aside": history.set_aside,
        "diagnosis": analysis and analysis.diagnosis,
        "route": analysis and analysis.route,
        "fix_command": (analysis and analysis.fix_command) or None,
        "cost_usd": history.cost_usd,
        "fix": fix
        and {
            "outcome": fix.outcome,
            "branch": fix.branch,
            "commit": fix.commit,
            "pull": fix.pull,
            "attempts": len(history.attempts),
            "reason": fix.reason,
            "detail": fix.detail,
            "advice": fix.advice,
            "fault": history.fault,
            "proof": fix.proof,
            "proved_in": history.proved_in,
            "next_run": history.next_run,
            "gaps": fix.gaps,
            "partial": fix.partial,
            "sandboxed": history.reproduction and history.reproduction.sandboxed,
        },
    }
    return dict(msgspec.to_builtins(summary))
