"""How each event changes the analyzer's state."""

from datetime import datetime
from typing import Any

from immutables import Map
from msgspec.structs import replace

from cimend.bus.contracts import Fold
from cimend.events import catalogue as ev
from cimend.events.entry import Entry
from cimend.events.enums import Action, Label, Outcome, Reason, Standing, Verb
from cimend.events.findings import BY_A_PERSON
from cimend.events.ids import IssueNumber
from cimend.projections import issue_fold
from cimend.projections.issue_state import Fixing, Issue
from cimend_analyzer import follow_ups
from cimend_analyzer.state import (
    DIAGNOSIS_LIFE,
    Filed,
    LastAnalysis,
    Occurrence,
    State,
    TrackedIssue,
)

ISSUES_WITH_ATTEMPTS = 1000
BRANCHES_PER_ISSUE = 20
CLOSED_KEPT = 200


def evolve(before: State, entry: Entry) -> State:
    return follow_ups.note(_evolve_own(before, _evolve_issue(before, entry), entry), entry)


def _evolve_issue(state: State, entry: Entry) -> State:
    event = entry.event
    if not (number := issue_fold.issue_of(event)):
        return state
    tracked = state.issues.get(number)
    if not tracked and issue_fold.opens(event):
        closed = state.closed if isinstance(event, ev.IssueReopened) else ()
        kept = [each for each in closed if each.state.number == number]
        tracked = replace(kept[-1], last=None) if kept else TrackedIssue(Issue(number))
    if not tracked:
        return state
    issue, issues, watched = issue_fold.evolve(tracked.state, event), state.issues, state.watched
    if issue is tracked.state and number in issues:
        return state
    tracked = replace(tracked, state=issue)
    if follow_ups.may_need_one(issue) and not issue.closure:
        watched = watched.set(number, entry.as_cause)
    elif number in watched:
        watched = watched.delete(number)
    if not issue.closure:
        return replace(state, issues=issues.set(number, tracked), watched=watched)
    closed = (*state.closed[1 - CLOSED_KEPT :], tracked) if issue.forge_number and number in issues else state.closed
    return replace(state, issues=issues.delete(number) if number in issues else issues, watched=watched, closed=closed)


def _evolve_own(before: State, state: State, entry: Entry) -> State:
    match event := entry.event:
        case ev.FailureDetected():
            return replace(state, detected=state.detected.set(event.failure_id, event))
        case ev.RetryEvaluated():
            return _file(state, event, entry)
        case ev.AnalysisCompleted():
            return _answered(before, _routed(_cache_diagnosis(state, event, entry.time), event), event)
        case ev.AnalysisSkipped():
            return _answered(before, state, event)
        case ev.FixAttempted():
            return _attempted(state, event)
        case ev.FixFinished():
            return _finished(before, state, event, entry.time)
        case ev.AnalysisRestarted():
            return _restart(state, event, entry)
        case ev.FailureDropped():
            return replace(state, detected=state.detected.delete(event.failure_id))
        case ev.SettingsRead():
            return replace(state, settings=event, settings_revision=state.settings_revision + 1)
        case ev.IssueSuppressed():
            return _change_filed(state, event.issue, suppression=event.suppression)
        case ev.IssueLabelled() | ev.IssueClosed() if not state.is_open(event.issue):
            if isinstance(event, ev.IssueLabelled) and event.label is Label.FLAKY:
                state = state.with_last_analysis(event.issue, awaits_run=True)
            return _change_filed(state, event.issue, overtaken=True)
        case ev.ReplayRequested(failure_id=id) if not state.is_under_way(id):
            return replace(state, replays=state.replays.set(id, (entry.as_cause, event)))
        case ev.CommandGiven():
            return replace(state, commands=(*state.commands, (entry.as_cause, event)))
        case ev.CommandAnswered(command=answered):
            return replace(
                state, commands=tuple(each for each in state.commands if each[1].comment != answered.comment)
            )
        case ev.FailureSteered(verb=Verb.REJECT) | ev.FixReverted():
            state = replace(state, rejections=state.rejections.add(event, entry.time))
            return _dismissed(state, event.issue) if isinstance(event, ev.FailureSteered) else state
        case ev.FailuresReread():
            return replace(state, rejections=state.rejections.after_rereading(event))
        case ev.DismissRequested():
            return _dismissed(state, event.issue)
        case ev.FailureSteered(verb=Verb.CATEGORY):
            return state.with_issue(event.issue, category=event.category)
    return state


def _dismissed(state: State, number: IssueNumber) -> State:
    """A dismissal covers every failure so far, so only a later commit brings the issue back."""
    newest = state.issues[number].newest if number in state.issues else None
    return state.with_last_analysis(number, run=newest.failure.run, filings=state.filings) if newest else state


def _change_filed(state: State, issue: IssueNumber, **changes: Any) -> State:
    concerned = (filed for filed in state.filed.values() if filed.filing.issue == issue)
    return replace(state, filed=state.filed.update({f.failure.failure_id: replace(f, **changes) for f in concerned}))


def _file(state: State, filing: ev.RetryEvaluated, entry: Entry) -> State:
    id, failure = filing.failure_id, state.detected[filing.failure_id]
    if issue := state.issues.get(filing.issue):
        # Of one run's legs the first is kept, since that is the one that gets routed.
        seen = sorted((Occurrence(replace(failure, jobs=()), filing), *issue.latest), key=_when)
        latest = sorted({each.failure.run.head: each for each in seen}.values(), key=_when)
        state = state.with_issue(filing.issue, latest=tuple(latest[-BRANCHES_PER_ISSUE:]))
    filed = Filed(state.filings, entry.as_cause, entry.time, failure, filing, filing.outdated, filing.suppression)
    return replace(
        state, detected=state.detected.delete(id), filed=state.filed.set(id, filed), filings=state.filings + 1
    )


def _when(occurrence: Occurrence) -> tuple[datetime, int]:
    return occurrence.failure.run.order


def _restart(state: State, restart: ev.AnalysisRestarted, entry: Entry) -> State:
    id = restart.failure_id
    flake = restart.filing.suppression if restart.filing.standing is Standing.FLAKY else None
    # The issue may have been resolved between the decision to restart and this event.
    overtaken = not state.is_open(restart.issue) and not restart.resolved
    filed = Filed(state.filings, entry.as_cause, entry.time, restart.failure, restart.filing, overtaken, flake, restart)
    replays = state.replays.delete(id) if id in state.replays else state.replays
    return replace(state, filed=state.filed.set(id, filed), filings=state.filings + 1, replays=replays)


def _routed(state: State, analysis: ev.AnalysisCompleted) -> State:
    if analysis.route.action is not Action.FIX:
        return state
    issue = state.issues.get(analysis.issue)
    return replace(state, fixing=state.fixing.set(analysis.failure_id, (analysis.issue, issue.last if issue else None)))


def _answered(before: State, state: State, answer: ev.AnalysisCompleted | ev.AnalysisSkipped) -> State:
    """It counts as the issue's last analysis if it gave the issue a new handling."""
    filed, was, issue = state.filed[answer.failure_id], before.issues.get(answer.issue), state.issues.get(answer.issue)
    state = replace(state, filed=state.filed.delete(answer.failure_id))
    if not was or not issue or issue.state.handling is was.state.handling:
        return state
    run, diagnosis, is_rerun = filed.failure.run, issue.last.diagnosis if issue.last else None, False
    if isinstance(answer, ev.AnalysisCompleted):
        # A category that a person set is not kept in the diagnosis, so that they can change their mind.
        is_own = answer.diagnosis.source != BY_A_PERSON
        diagnosis = answer.diagnosis if is_own else filed.restart.diagnosis if filed.restart else None
        is_rerun = answer.route.action is Action.RERUN
    last = LastAnalysis(answer.failure_id, run, filed.failure.job.title, state.settings_revision, state.filings)
    return state.with_issue(answer.issue, last=replace(last, diagnosis=diagnosis, awaits_run=is_rerun))


def _finished(before: State, state: State, finish: ev.FixFinished, now: datetime) -> State:
    (number, earlier), was = state.fixing[finish.failure_id], before.issues.get(finish.issue)
    state = replace(state, fixing=state.fixing.delete(finish.failure_id))
    fixing = was and was.state.handling
    if finish.outcome is Outcome.SUPERSEDED and (not isinstance(fixing, Fixing) or fixing.previous):
        return state.with_issue(number, last=earlier)  # the earlier outcome stands
    return state.with_last_analysis(
        number, filings=state.filings, ended_at=now, was_dry_run=finish.reason is Reason.DRY_RUN
    )


def _attempted(state: State, attempt: ev.FixAttempted) -> State:
    issue, _ = state.fixing[attempt.failure_id]
    said = f"{attempt.strategy}: {attempt.summary} ({'passed' if attempt.validated else 'did not pass'} validation)"
    attempts = state.attempts.set(issue, (*state.attempts.get(issue, ())[-5:], said))
    if len(attempts) >= 2 * ISSUES_WITH_ATTEMPTS:
        attempts = Map(sorted(attempts.items())[-ISSUES_WITH_ATTEMPTS:])
    return replace(state, attempts=attempts)


def _cache_diagnosis(state: State, analysis: ev.AnalysisCompleted, now: datetime) -> State:
    if not analysis.usage or analysis.route.reason is Reason.MODEL_FAILED:
        return state
    fresh = {key: known for key, known in state.diagnoses.items() if now - known[0] < DIAGNOSIS_LIFE}
    fingerprint = state.filed[analysis.failure_id].failure.reading.fingerprint
    return replace(state, diagnoses=Map({**fresh, fingerprint: (now, analysis.diagnosis)}))


FOLD = Fold(
    service="analyzer",
    family="analysis",
    reads=(
        *(ev.SettingsRead, ev.FailureDetected, ev.FailureDropped, ev.JobsCancelled, ev.PullClosed, ev.FixReverted),
        *(ev.FailuresReread, ev.ReplayRequested, ev.CommandGiven, ev.FixAttempted, ev.IssueShown, *issue_fold.EVENTS),
    ),
    initial=State(),
    evolve=evolve,
)
