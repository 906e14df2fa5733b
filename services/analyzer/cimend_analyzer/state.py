"""What the analyzer remembers of a repository: failures that await an answer, and unfinished issues."""

from datetime import datetime, timedelta

from immutables import Map
from msgspec.structs import replace

from cimend.bus.contracts import Fold
from cimend.events import catalogue as ev
from cimend.events.entry import Cause, Entry
from cimend.events.findings import Diagnosis
from cimend.events.vocabulary import Action, Outcome, Reason
from cimend.policy import RepositorySettings
from cimend.values import Value

DIAGNOSIS_LIFE = timedelta(days=1)


class Work(Value, array_like=True):
    """The last look at an open issue, and what came of it."""

    failure_id: str
    commit: str
    outcome: Outcome | None = None  # None while it is being fixed
    reason: Reason | None = None
    settings_revision: int = 0
    filings: int = 0  # how many failures had been filed when it ended
    ended_at: datetime | None = None
    resolved: bool = False


class Filed(Value):
    position: int
    cause: Cause
    failure: ev.FailureDetected
    filing: ev.RetryEvaluated
    overtaken: bool  # the failure is gone already
    issue_closed: bool = False
    restart: ev.AnalysisRestarted | None = None


class State(Value):
    settings: ev.SettingsRead = ev.SettingsRead(RepositorySettings())
    settings_revision: int = 0
    detected: Map[str, ev.FailureDetected] = Map()  # by failure id, until filed
    filed: Map[str, Filed] = Map()  # by failure id, until answered
    filings: int = 0
    fixing: Map[str, int] = Map()  # issues, by failure id
    replays: Map[str, tuple[Cause, ev.ReplayRequested]] = Map()  # by failure id, until they start
    work: Map[int, Work] = Map()  # by issue
    diagnoses: Map[str, tuple[datetime, Diagnosis]] = Map()  # the model's recent ones, by fingerprint
    attempts: Map[int, tuple[str, ...]] = Map()  # what was tried, by issue

    def is_under_way(self, failure_id: str) -> bool:
        return failure_id in self.detected or failure_id in self.filed or failure_id in self.fixing


def evolve(state: State, entry: Entry) -> State:
    match event := entry.event:
        case ev.SettingsRead():
            return replace(state, settings=event, settings_revision=state.settings_revision + 1)
        case ev.FailureDetected():
            return replace(state, detected=state.detected.set(event.failure_id, event))
        case ev.RetryEvaluated(failure_id=id):
            filed = Filed(state.filings, entry.as_cause, state.detected[id], event, event.outdated)
            return replace(
                state,
                detected=state.detected.delete(id),
                filed=state.filed.set(id, filed),
                filings=state.filings + 1,
            )
        case ev.ReplayRequested(failure_id=id) if not state.is_under_way(id):
            return replace(state, replays=state.replays.set(id, (entry.as_cause, event)))
        case ev.AnalysisRestarted(failure_id=id):
            is_closed = event.issue not in state.work
            filed = Filed(state.filings, entry.as_cause, event.failure, event.filing, False, is_closed, event)
            replays = state.replays.delete(id) if id in state.replays else state.replays
            return replace(state, filed=state.filed.set(id, filed), filings=state.filings + 1, replays=replays)
        case ev.AnalysisCompleted(route=route):
            state = _begin(_remember(state, event, entry.time), event.failure_id)
            if route.action is Action.FIX:
                return replace(state, fixing=state.fixing.set(event.failure_id, event.issue))
            return _end(state, event.issue, Outcome.ESCALATED, route.reason)
        case ev.AnalysisSkipped() if state.filed[event.failure_id].filing.opens_issue:
            return _end(_begin(state, event.failure_id), event.issue, Outcome.SUPERSEDED, event.reason)
        case ev.AnalysisSkipped():
            return replace(state, filed=state.filed.delete(event.failure_id))
        case ev.FixAttempted():
            issue = state.fixing[event.failure_id]
            said = f"{event.strategy}: {event.summary} ({'passed' if event.validated else 'did not pass'} validation)"
            return replace(state, attempts=state.attempts.set(issue, (*state.attempts.get(issue, ())[-5:], said)))
        case ev.FixFinished():
            state = replace(state, fixing=state.fixing.delete(event.failure_id))
            return _end(state, event.issue, event.outcome, event.reason, entry.time)
        case ev.FailureDropped():
            return replace(state, detected=state.detected.delete(event.failure_id))
        case ev.IssueLabelled() | ev.IssueClosed() if event.resolves:
            closed = isinstance(event, ev.IssueClosed)
            concerned = {id: filed for id, filed in state.filed.items() if filed.filing.issue == event.issue}
            waiting = {id: replace(f, overtaken=True, issue_closed=closed) for id, f in concerned.items()}
            state = replace(state, filed=state.filed.update(waiting))
            if closed and event.issue in state.work:
                return replace(state, work=state.work.delete(event.issue))
            return _resolve(state, event.issue, True)
        case ev.IssueLabelled():
            return _resolve(state, event.issue, False)
    return state


def _resolve(state: State, issue: int, resolved: bool) -> State:
    work = state.work.get(issue)
    return replace(state, work=state.work.set(issue, replace(work, resolved=resolved))) if work else state


def _remember(state: State, analysis: ev.AnalysisCompleted, now: datetime) -> State:
    if not analysis.usage or analysis.route.reason is Reason.MODEL_FAILED:
        return state
    fresh = {key: known for key, known in state.diagnoses.items() if now - known[0] < DIAGNOSIS_LIFE}
    fingerprint = state.filed[analysis.failure_id].failure.reading.fingerprint
    return replace(state, diagnoses=Map({**fresh, fingerprint: (now, analysis.diagnosis)}))


def _begin(state: State, failure_id: str) -> State:
    filed = state.filed[failure_id]
    work = Work(failure_id, filed.failure.run.commit, settings_revision=state.settings_revision)
    work = replace(work, resolved=filed.overtaken or bool(filed.restart and filed.restart.resolved))
    kept = state.work if filed.issue_closed else state.work.set(filed.filing.issue, work)
    return replace(state, filed=state.filed.delete(failure_id), work=kept)


def _end(state: State, issue: int, outcome: Outcome, reason: Reason | None, at: datetime | None = None) -> State:
    if issue not in state.work:
        return state
    ended = replace(state.work[issue], outcome=outcome, reason=reason, filings=state.filings, ended_at=at)
    return replace(state, work=state.work.set(issue, ended))


FOLD = Fold(
    service="analyzer",
    family="analysis",
    reads=(
        ev.SettingsRead,
        ev.FailureDetected,
        ev.ReplayRequested,
        ev.RetryEvaluated,
        ev.FailureDropped,
        ev.IssueLabelled,
        ev.IssueClosed,
        ev.FixAttempted,
        ev.FixFinished,
    ),
    initial=State(),
    evolve=evolve,
)
