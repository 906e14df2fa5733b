"""Which filed failures can be answered now, and how."""

from collections.abc import Iterator
from datetime import datetime

from cimend import policy
from cimend.bus.contracts import Verdict
from cimend.events.catalogue import AnalysisCompleted, AnalysisSkipped
from cimend.events.vocabulary import Reason, Standing
from cimend.settings import Settings
from cimend_analyzer.diagnose import by_rules
from cimend_analyzer.route import route
from cimend_analyzer.state import Filed, Progress, State


def due(settings: Settings, state: State, now: datetime) -> Iterator[Verdict]:
    # What to do with an issue's next failure depends on the answer to the one before it.
    being_answered: set[int] = set()
    for filed in sorted(state.filed.values(), key=lambda filed: filed.position):
        filing = filed.filing
        if filing.issue in being_answered or _awaits_fix(state, filed):
            continue
        reason = _reason_to_skip(state, filed)
        if reason:
            yield Verdict(filed.cause, AnalysisSkipped(filing.failure_id, filing.issue, reason))
        else:
            yield Verdict(filed.cause, _analyse(settings, state, filed))
        if filing.opens_issue or not reason:
            being_answered.add(filing.issue)


def _awaits_fix(state: State, filed: Filed) -> bool:
    """A fix for an older commit is under way. If that one is superseded, this failure takes its place."""
    work = state.work.get(filed.filing.issue)
    return work is not None and work.progress is Progress.FIXING and work.commit != filed.failure.run.commit


def _reason_to_skip(state: State, filed: Filed) -> Reason | None:
    filing = filed.filing
    if filing.standing is Standing.DUPLICATE and (
        filing.outdated or not _deserves_another_look(state, filed)
    ):
        return Reason.DUPLICATE
    return Reason.SUPERSEDED if filing.outdated else None


def _deserves_another_look(state: State, filed: Filed) -> bool:
    work = state.work.get(filed.filing.issue)
    if work and work.progress is Progress.ESCALATED:
        return work.settings_revision != state.settings_revision
    return work is not None and work.progress is Progress.HELD_BACK


def _analyse(settings: Settings, state: State, filed: Filed) -> AnalysisCompleted:
    wishes, filing = state.settings.settings, filed.filing
    diagnosis = by_rules(filed.failure.reading, filed.failure.check, wishes.tools)
    routed = route(diagnosis, filing.standing, policy.tighten(settings, wishes), state.settings.problem)
    return AnalysisCompleted(filing.failure_id, filing.issue, diagnosis, routed)
