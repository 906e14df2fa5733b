"""Which filed failures can be answered now, and how."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial

from cimend import policy
from cimend.bus.contracts import Verdict
from cimend.events.catalogue import AnalysisCompleted, AnalysisSkipped
from cimend.events.findings import Reading, Route
from cimend.events.vocabulary import Action, Outcome, Reason, Standing
from cimend.settings import Settings
from cimend_analyzer.diagnose import by_rules
from cimend_analyzer.route import route
from cimend_analyzer.state import Filed, State, Work

# These speak of cimend's circumstances, not of the failure, so its next occurrence gets another look.
HELD_BACK = (Reason.BAD_SETTINGS, Reason.NO_SANDBOX, Reason.INTERNAL_ERROR, Reason.DRY_RUN)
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


def due(settings: Settings, state: State, now: datetime) -> Iterator[Verdict[Filed]]:
    # What to do with an issue's next failure depends on how the one before it ends.
    being_answered: set[int] = set()
    for filed in sorted(state.filed.values(), key=lambda filed: filed.position):
        filing, work = filed.filing, state.work.get(filed.filing.issue)
        if filing.issue in being_answered or (work and not work.outcome):
            continue
        if filing.standing is Standing.DUPLICATE and not _deserves_another_look(state, filed, work):
            answered_as = work.failure_id if work else filing.first_failure_id
            skip = partial(AnalysisSkipped, filing.failure_id, filing.issue, Reason.DUPLICATE, answered_as)
            yield Verdict(filed.cause, filed, skip)
            continue
        being_answered.add(filing.issue)
        if filed.overtaken:
            yield Verdict(
                filed.cause,
                filed,
                partial(AnalysisSkipped, filing.failure_id, filing.issue, Reason.SUPERSEDED),
            )
        else:
            yield Verdict(filed.cause, filed, partial(_analyse, settings, state, filed))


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


def _analyse(settings: Settings, state: State, filed: Filed) -> AnalysisCompleted:
    wishes, filing = state.settings.settings, filed.filing
    diagnosis = by_rules(filed.failure.reading, filed.failure.check, wishes.tools)
    routed = route(
        diagnosis,
        filing.standing,
        policy.tighten(settings, wishes),
        state.settings.problem,
        fork=filed.failure.run.fork is not None,
    )
    return AnalysisCompleted(filing.failure_id, filing.issue, diagnosis, routed)


def give_up(filed: Filed, why: str) -> AnalysisCompleted:
    escalation = Route(Action.ESCALATE, Reason.INTERNAL_ERROR, why)
    nothing = by_rules(Reading("", summary="cimend could not diagnose this failure."))
    return AnalysisCompleted(filed.filing.failure_id, filed.filing.issue, nothing, escalation)
