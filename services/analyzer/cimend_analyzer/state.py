"""What the analyzer remembers of a repository: failures that await an answer, and unfinished issues."""

from enum import auto

from immutables import Map
from msgspec.structs import replace

from cimend.bus.contracts import Fold
from cimend.events import catalogue as ev
from cimend.events.entry import Cause, Entry
from cimend.events.vocabulary import Action, Outcome, Reason
from cimend.policy import RepositorySettings
from cimend.values import Value, Word

# These speak of cimend's circumstances, not of the failure, so its next occurrence gets another look.
HELD_BACK = (Reason.SUPERSEDED, Reason.BAD_SETTINGS, Reason.NO_SANDBOX, Reason.INTERNAL_ERROR)
# These may change with the repository's settings.
UP_TO_SETTINGS = (
    Reason.POLICY,
    Reason.LOW_CONFIDENCE,
    Reason.NOT_FIXABLE,
    Reason.NO_STRATEGY,
    Reason.NOT_REPRODUCED,
    Reason.GUARD_REFUSED,
    Reason.VALIDATION_FAILED,
)


class Progress(Word):
    FIXING = auto()
    HELD_BACK = auto()
    ESCALATED = auto()


class Work(Value, array_like=True):
    """What came of the last look at an open issue, unless that settled it."""

    progress: Progress
    commit: str = ""
    settings_revision: int = 0


class Filed(Value):
    position: int
    cause: Cause
    failure: ev.FailureDetected
    filing: ev.RetryEvaluated


class State(Value):
    settings: ev.SettingsRead = ev.SettingsRead(RepositorySettings())
    settings_revision: int = 0
    detected: Map[str, ev.FailureDetected] = Map()  # by failure id, until filed
    filed: Map[str, Filed] = Map()  # by failure id, until answered
    filings: int = 0
    work: Map[int, Work] = Map()  # by issue


def evolve(state: State, entry: Entry) -> State:
    match event := entry.event:
        case ev.SettingsRead():
            return replace(state, settings=event, settings_revision=state.settings_revision + 1)
        case ev.FailureDetected():
            return replace(state, detected=state.detected.set(event.failure_id, event))
        case ev.RetryEvaluated(failure_id=id):
            filed = Filed(state.filings, entry.as_cause, state.detected[id], event)
            return replace(
                state,
                detected=state.detected.delete(id),
                filed=state.filed.set(id, filed),
                filings=state.filings + 1,
            )
        case ev.AnalysisCompleted(route=route) if route.action is Action.FIX:
            fixing = Work(Progress.FIXING, state.filed[event.failure_id].failure.run.commit)
            return replace(_answered(state, event), work=state.work.set(event.issue, fixing))
        case ev.AnalysisCompleted(route=route):
            return _conclude(_answered(state, event), event.issue, route.reason)
        case ev.AnalysisSkipped() if state.filed[event.failure_id].filing.opens_issue:
            return _conclude(_answered(state, event), event.issue, event.reason)
        case ev.AnalysisSkipped():
            return _answered(state, event)
        case ev.FixFinished() if event.issue in state.work:
            superseded = event.outcome is Outcome.SUPERSEDED
            return _conclude(state, event.issue, Reason.SUPERSEDED if superseded else event.reason)
        case ev.IssueClosed():
            return _conclude(state, event.issue, None)
    return state


def _answered(state: State, answer: ev.AnalysisCompleted | ev.AnalysisSkipped) -> State:
    return replace(state, filed=state.filed.delete(answer.failure_id))


def _conclude(state: State, issue: int, reason: Reason | None) -> State:
    if reason in HELD_BACK:
        return replace(state, work=state.work.set(issue, Work(Progress.HELD_BACK)))
    if reason in UP_TO_SETTINGS:
        escalated = Work(Progress.ESCALATED, settings_revision=state.settings_revision)
        return replace(state, work=state.work.set(issue, escalated))
    return replace(state, work=state.work.delete(issue)) if issue in state.work else state


FOLD = Fold(
    service="analyzer",
    family="analysis",
    reads=(ev.SettingsRead, ev.FailureDetected, ev.RetryEvaluated, ev.IssueClosed, ev.FixFinished),
    initial=State(),
    evolve=evolve,
)
