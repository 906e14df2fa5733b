"""Which filed failures can be answered now, and how."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from cimend import policy
from cimend.bus.contracts import Task, Verdict
from cimend.events.catalogue import AnalysisCompleted, AnalysisRestarted, AnalysisSkipped, ReplayRequested, SettingsRead
from cimend.events.findings import Diagnosis, Route
from cimend.events.vocabulary import Action, Outcome, Reason, Standing
from cimend.settings import Settings
from cimend_analyzer.diagnose import by_rules, needs_model, tool_can_fix
from cimend_analyzer.route import route
from cimend_analyzer.state import DIAGNOSIS_LIFE, Filed, State, Work

# These speak of cimend's circumstances, not of the failure, so its next occurrence gets another look.
HELD_BACK = (
    Reason.BUDGET,
    Reason.MODEL_FAILED,
    Reason.BAD_SETTINGS,
    Reason.NO_SANDBOX,
    Reason.INTERNAL_ERROR,
    Reason.DRY_RUN,
)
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


@dataclass(frozen=True)
class Case:
    """A filed failure, with all that answering it takes."""

    settings: Settings
    wishes: SettingsRead
    filed: Filed
    attempts: tuple[str, ...] = ()  # at its issue, and at the one that it retries

    @property
    def by_rules(self) -> Diagnosis:
        return by_rules(self.filed.failure.reading, self.filed.failure.check, self.wishes.settings.tools)

    @property
    def needs_model(self) -> bool:
        failure = self.filed.failure
        return needs_model(self.settings, failure.reading, failure.check, self.wishes.settings.tools)

    def conclude(self, diagnosis: Diagnosis | None = None) -> AnalysisCompleted:
        filing, diagnosis = self.filed.filing, diagnosis or self.by_rules
        limits, fork = policy.tighten(self.settings, self.wishes.settings), self.filed.failure.run.fork is not None
        routed = route(diagnosis, filing.standing, limits, self.wishes.problem, fork=fork)
        return AnalysisCompleted(filing.failure_id, filing.issue, diagnosis, routed)

    def without_model(self, reason: Reason, detail: str) -> AnalysisCompleted:
        """A tool's fix goes ahead, and a graver reason stands. All else waits for a person."""
        failure, concluded = self.filed.failure, self.conclude()
        is_tools = tool_can_fix(self.settings, failure.reading, failure.check, self.wishes.settings.tools)
        if is_tools or concluded.route.reason in (Reason.SECURITY, Reason.FIX_FAILED):
            return concluded
        return replace(concluded, route=Route(Action.ESCALATE, reason, detail))

    def skip(self, reason: Reason, answered_as: str | None = None) -> AnalysisSkipped:
        return AnalysisSkipped(self.filed.filing.failure_id, self.filed.filing.issue, reason, answered_as)


Due = Case | ReplayRequested


def due(settings: Settings, state: State, now: datetime) -> Iterator[Verdict[Due] | Task[Due]]:
    for cause, replay in state.replays.values():
        yield Verdict(cause, replay, partial(_restart, state, replay))
    # What to do with an issue's next failure depends on how the one before it ends.
    being_answered: set[int] = set()
    for filed in sorted(state.filed.values(), key=lambda filed: filed.position):
        filing, work = filed.filing, state.work.get(filed.filing.issue)
        if filing.issue in being_answered or (work and not work.outcome):
            continue
        attempts = state.attempts.get(filing.retry_of_issue or -1, ()) + state.attempts.get(filing.issue, ())
        case = Case(settings, state.settings, filed, attempts)
        if (
            filing.standing is Standing.DUPLICATE
            and not filed.restart
            and not _deserves_another_look(state, filed, work)
        ):
            answered_as = work.failure_id if work else filing.first_failure_id
            yield Verdict(filed.cause, case, partial(case.skip, Reason.DUPLICATE, answered_as or None))
            continue
        being_answered.add(filing.issue)
        yield _answer(state, case, now)


def _restart(state: State, replay: ReplayRequested) -> AnalysisRestarted:
    filing, work = replay.filing, state.work.get(replay.filing.issue)
    resolved = not work or work.resolved
    return AnalysisRestarted(
        replay.failure_id, filing.issue, replay.failure, filing, replay.by, resolved, replay.diagnosis
    )


def _answer(state: State, case: Case, now: datetime) -> Verdict[Due] | Task[Due]:
    filed, fingerprint = case.filed, case.filed.failure.reading.fingerprint
    when, known = state.diagnoses.get(fingerprint, (now, None))
    # Where a fix has been tried and the failure is back, the diagnosis is in doubt too.
    if now - when > DIAGNOSIS_LIFE or case.attempts or not case.needs_model:
        known = None
    if filed.restart:
        known = filed.restart.diagnosis
    if case.needs_model and not known:
        # One lease for the fingerprint: its other failures wait, and then find this diagnosis.
        return Task(filed.cause, fingerprint, case)
    reach = partial(case.skip, Reason.SUPERSEDED) if filed.overtaken else partial(case.conclude, known)
    return Verdict(filed.cause, case, reach)


def _deserves_another_look(state: State, filed: Filed, work: Work | None) -> bool:
    if filed.overtaken or not work:
        return not filed.overtaken  # an adopted or reopened issue has had no look yet
    moved_on = filed.failure.run.commit != work.commit
    if work.outcome is Outcome.SUPERSEDED or work.reason in HELD_BACK:
        # Not for each of the matrix legs that were waiting for this very answer.
        return moved_on or filed.position >= work.filings
    if work.outcome is Outcome.PUSHED:
        # The fix has been undone, or pushed over.
        is_later = work.ended_at is not None and filed.failure.run.created > work.ended_at
        return moved_on and is_later and filed.position >= work.filings
    if work.outcome is Outcome.PROPOSED:
        # The branch that a checkout was offered is proved for one tree only.
        return moved_on and filed.failure.repository.path is not None
    return work.reason in UP_TO_SETTINGS and work.settings_revision != state.settings_revision


def give_up(case: Due, why: str) -> AnalysisCompleted | AnalysisRestarted:
    if isinstance(case, ReplayRequested):
        return AnalysisRestarted(case.failure_id, case.filing.issue, case.failure, case.filing, case.by, resolved=True)
    filed = case.filed
    escalation = Route(Action.ESCALATE, Reason.INTERNAL_ERROR, why)
    return AnalysisCompleted(filed.filing.failure_id, filed.filing.issue, by_rules(filed.failure.reading), escalation)
