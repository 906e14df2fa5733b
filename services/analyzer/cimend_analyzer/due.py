"""Which failures, commands and follow-ups the analyzer can answer now."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from cimend.bus.contracts import Decision, Task, Wait
from cimend.config import scope
from cimend.config.settings import Settings
from cimend.events import catalogue as ev
from cimend.events.ci import OnDisk
from cimend.events.enums import Action, Reason, Standing, Verb
from cimend.events.findings import Route
from cimend.projections.issue_state import Dismissed, Issue
from cimend_analyzer import commands, follow_ups
from cimend_analyzer.case import Case
from cimend_analyzer.duplicates import is_duplicate
from cimend_analyzer.rule_diagnosis import by_rules
from cimend_analyzer.state import DIAGNOSIS_LIFE, Filed, State, TrackedIssue


@dataclass(frozen=True)
class FollowUp:
    event: ev.AnyEvent


Due = Case | ev.ReplayRequested | ev.CommandGiven | FollowUp


def due(settings: Settings, state: State, now: datetime) -> Iterator[Decision[Due] | Task[Due] | Wait]:
    # A follow-up or a command may change how all the rest are answered, so each is stored before anything else.
    for number, cause in sorted(state.watched.items()):
        if event := follow_ups.next_for(state, state.issues[number]):
            yield Decision(cause, FollowUp(event), partial(list, [event]))
            return
    for cause, command in state.commands:
        if commands.is_ready(state, command):
            yield Decision(cause, command, partial(commands.answer, state, command))
            return
    for cause, replay in state.replays.values():
        yield Decision(cause, replay, partial(_restart, replay, not state.is_open(replay.filing.issue)))

    # What to do with an issue's next failure depends on how the one before it ends.
    busy = state.being_fixed
    for filed in sorted(state.filed.values(), key=lambda filed: filed.position):
        if (number := filed.filing.issue) in busy:
            continue
        issue = state.issues.get(number) or TrackedIssue(Issue(number))
        if not filed.restart and (settled := _settled_at(settings, filed)) > now and _may_change(state, filed, issue):
            busy.add(number)
            yield Wait(settled)
            continue
        case = _case(settings, state, filed, issue, now)
        if skipping := _skip(state, case, issue):
            if filed.filing.opens_issue:
                busy.add(number)
            yield Decision(filed.cause, case, skipping)
            continue
        busy.add(number)
        yield _answer(state, case, now)


def _settled_at(settings: Settings, filed: Filed) -> datetime:
    """An outage's first failures look like ordinary ones, so they wait. In a checkout, a person is waiting."""
    is_alone = filed.failure.is_isolated or isinstance(filed.failure.repository.location, OnDisk)
    return filed.since + timedelta(seconds=0 if is_alone else settings.settle_seconds)


def _may_change(state: State, filed: Filed, issue: TrackedIssue) -> bool:
    return not filed.overtaken and not is_duplicate(state, filed, issue)


def _case(settings: Settings, state: State, filed: Filed, issue: TrackedIssue, now: datetime) -> Case:
    filing = filed.filing
    attempts = tuple(said for n in (filing.retry_of_issue, filing.issue) if n for said in state.attempts.get(n, ()))
    was_rejected = filed.failure.reading.has_headline and state.rejections.cover(filed.failure.job, now)
    return Case(settings, state.settings, filed, attempts, was_rejected, issue.category)


def _skip(state: State, case: Case, issue: TrackedIssue) -> Callable[[], ev.AnalysisSkipped] | None:
    """Returns how to skip the failure, if it needs no diagnosis."""
    filed = case.filed
    if filed.restart and filed.restart.verb:  # a person's command overrules all of these
        return None
    if why := scope.ignore_reason(state.settings.settings.ignore, filed.failure):
        return partial(case.skip, Reason.OUT_OF_SCOPE, why)
    if isinstance(dismissal := issue.state.handling, Dismissed) and dismissal.verb is Verb.IGNORE:
        return partial(case.skip, Reason.IGNORED, f"{dismissal.by} asked cimend to leave its issue alone.")
    if filed.restart:
        return None
    if filed.suppression and filed.suppressed_as is not Standing.FLAKY:
        return partial(case.skip, Reason(filed.suppression.standing), filed.suppression.why)
    if is_duplicate(state, filed, issue):
        answered_as = issue.last.failure_id if issue.last else filed.filing.first_failure_id
        return partial(case.skip, Reason.DUPLICATE, answered_as=answered_as or None)
    return None


def _restart(replay: ev.ReplayRequested, resolved: bool) -> ev.AnalysisRestarted:
    filing = replay.filing
    return ev.AnalysisRestarted(
        replay.failure_id, filing.issue, replay.failure, filing, replay.by, resolved, replay.diagnosis
    )


def _answer(state: State, case: Case, now: datetime) -> Decision[Due] | Task[Due]:
    filed, fingerprint = case.filed, case.filed.failure.reading.fingerprint
    if filed.overtaken:
        return Decision(filed.cause, case, partial(case.skip, Reason.SUPERSEDED))
    when, known = state.diagnoses.get(fingerprint, (now, None))
    # Where a fix has been tried and the failure is back, the diagnosis is in doubt too.
    if now - when > DIAGNOSIS_LIFE or case.attempts or not case.needs_model:
        known = None
    if filed.restart:
        known = filed.restart.diagnosis
    if case.needs_model and not known:
        # One lease for the fingerprint: its other failures wait, and then find this diagnosis.
        return Task(filed.cause, fingerprint, case)
    return Decision(filed.cause, case, partial(case.conclude, known))


def delayed(work: Due, why: str) -> list[ev.AnalysisDelayed]:
    return [ev.AnalysisDelayed(work.filed.failure.failure_id, why)] if isinstance(work, Case) else []


def give_up(work: Due, why: str) -> ev.AnyEvent:
    if isinstance(work, FollowUp):
        return work.event
    if isinstance(work, ev.CommandGiven):
        return ev.CommandAnswered(work, "cimend itself failed; its operator can see why.")
    if isinstance(work, ev.ReplayRequested):
        return _restart(work, resolved=True)
    filing, escalation = work.filed.filing, Route(Action.ESCALATE, Reason.INTERNAL_ERROR, why)
    return ev.AnalysisCompleted(filing.failure_id, filing.issue, by_rules(work.filed.failure.reading), escalation)
