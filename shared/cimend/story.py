"""One failure's story, folded from its events. Whoever shows a failure's status gets it here."""

from datetime import datetime
from enum import auto
from typing import Any

import msgspec
from msgspec.structs import replace

from cimend.events import catalogue as ev
from cimend.events.entry import Entry
from cimend.events.vocabulary import Action, Reason
from cimend.values import Value, Word


class Status(Word):
    DETECTED = auto()
    ANALYSING = auto()
    FIXING = auto()
    DUPLICATE = auto()
    RERUN = auto()
    PUSHED = auto()
    PROPOSED = auto()
    ESCALATED = auto()
    SUPERSEDED = auto()


UNDER_WAY = (Status.DETECTED, Status.ANALYSING, Status.FIXING)
_ROUTED = {Action.FIX: Status.FIXING, Action.RERUN: Status.RERUN, Action.ESCALATE: Status.ESCALATED}


class Story(Value):
    failure: ev.FailureDetected
    detected_at: datetime
    status: Status = Status.DETECTED
    reason: Reason | None = None
    detail: str = ""
    filing: ev.RetryEvaluated | None = None
    analysis: ev.AnalysisCompleted | None = None
    answered_as: str | None = None  # for a duplicate: the failure whose story has the outcome
    reproduction: ev.FixReproduced | None = None
    attempts: tuple[ev.FixAttempted, ...] = ()
    fix: ev.FixFinished | None = None
    ended_at: datetime | None = None

    @property
    def on_github(self) -> bool:
        return self.failure.repository.path is None

    @property
    def cost_usd(self) -> float | None:
        """None if any part of it is unknown."""
        costs = [step.usage.cost_usd for step in (self.analysis, *self.attempts) if step and step.usage]
        return None if None in costs else round(sum(filter(None, costs)), 6)

    @property
    def ended(self) -> bool:
        return self.status not in UNDER_WAY


def failure_id_of(entry: Entry) -> str | None:
    """The failure whose story this entry belongs to, if any."""
    return getattr(entry.event, "failure_id", None)


def tell(story: Story | None, entry: Entry) -> Story | None:
    if story is None:
        return Story(entry.event, entry.time) if isinstance(entry.event, ev.FailureDetected) else None
    told = _continue(story, entry.event)
    return replace(told, ended_at=entry.time) if told.ended and not story.ended else told


def _continue(story: Story, event: ev.AnyEvent) -> Story:
    match event:
        case ev.RetryEvaluated():
            return replace(story, status=Status.ANALYSING, filing=event)
        case ev.FailureDropped():
            return replace(story, status=Status.ESCALATED, reason=Reason.INTERNAL_ERROR, detail=event.why)
        case ev.AnalysisSkipped(reason=reason):
            status = Status.DUPLICATE if reason is Reason.DUPLICATE else Status.SUPERSEDED
            return replace(story, status=status, reason=reason, answered_as=event.answered_as)
        case ev.AnalysisCompleted(route=route):
            status = _ROUTED[route.action]
            return replace(story, status=status, analysis=event, reason=route.reason, detail=route.detail)
        case ev.FixReproduced():
            return replace(story, reproduction=event)
        case ev.FixAttempted():
            return replace(story, attempts=(*story.attempts, event))
        case ev.FixFinished():
            status = Status(event.outcome)
            return replace(story, status=status, fix=event, reason=event.reason, detail=event.detail)
    return story


def detection_outputs(filing: ev.RetryEvaluated, on_github: bool = False) -> dict[str, Any]:
    """The five values that workflows downstream read. On GitHub, the numbers are GitHub's."""
    issue = filing.forge_number if on_github else filing.issue
    return {
        "is_duplicate": not filing.opens_issue,
        "duplicate_issue_number": None if filing.opens_issue else issue,
        "is_retry": filing.retry_of_issue is not None,
        "retry_of_issue": filing.retry_of_forge_number if on_github else filing.retry_of_issue,
        "attempt_count": filing.attempt_count,
    }


def summarise(story: Story) -> dict[str, Any]:
    """The public form of a story, which `cimend run` prints and the API serves."""
    filing, analysis, fix = story.filing, story.analysis, story.fix
    summary = {
        "failure_id": story.failure.failure_id,
        "status": story.status,
        "reason": story.reason,
        "issue": filing and filing.issue,
        "standing": filing and filing.standing,
        **(detection_outputs(filing, story.on_github) if filing else {}),
        "diagnosis": analysis and analysis.diagnosis,
        "route": analysis and analysis.route,
        "cost_usd": story.cost_usd,
        "fix": fix
        and {
            "outcome": fix.outcome,
            "branch": fix.branch,
            "commit": fix.commit,
            "pull": fix.pull,
            "attempts": len(story.attempts),
            "reason": fix.reason,
            "detail": fix.detail,
            "sandboxed": story.reproduction and story.reproduction.sandboxed,
        },
    }
    return dict(msgspec.to_builtins(summary))
