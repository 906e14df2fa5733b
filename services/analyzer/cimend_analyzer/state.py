"""How each event changes what the analyzer remembers."""

from datetime import datetime
from typing import Any

from immutables import Map
from msgspec.structs import replace

from cimend.bus.contracts import Fold
from cimend.events import catalogue as ev
from cimend.events.entry import Entry
from cimend.events.vocabulary import Action, Label, Outcome, Reason, Standing, Verb
from cimend_analyzer.memory import (
    BY_A_PERSON,
    DIAGNOSIS_LIFE,
    ITSELF,
    REJECTION_LIFE,
    Filed,
    Issue,
    Occurrence,
    State,
    Work,
)

ISSUES_WITH_ATTEMPTS = 1000
BRANCHES_AN_ISSUE = 20


def evolve(state: State, entry: Entry) -> State:
    match event := entry.event:
        case ev.SettingsRead():
            return replace(state, settings=event, settings_revision=state.settings_revision + 1)
        case ev.FailureDetected():
            return replace(state, detected=state.detected.set(event.failure_id, event))
        case ev.FailureDropped():
            return replace(state, detected=state.detected.delete(event.failure_id))
        case ev.RetryEvaluated():
            return _file(state, event, entry)
        case ev.AnalysisRestarted():
            return _restart(state, event, entry)
        case ev.AnalysisCompleted():
            return _routed(_remember(state, event, entry.time), event)
        case ev.AnalysisSkipped(failure_id=id):
            filed = state.filed[id]
            if filed.filing.opens_issue and not filed.restart:
                state = _end(_begin(state, filed), event.issue, outcome=Outcome.SUPERSEDED, reason=event.reason)
            return replace(state, filed=state.filed.delete(id))
        case ev.IssueExcused():
            return _excused(state, event, entry)
        case ev.FixAttempted():
            return _attempted(state, event)
        case ev.FixFinished():
            state = replace(state, fixing=state.fixing.delete(event.failure_id))
            return _end(state, event.issue, outcome=event.outcome, reason=event.reason, fix=event, ended_at=entry.time)
    return _of_people(_of_issue(state, event), entry)


def _of_issue(state: State, event: ev.AnyEvent) -> State:
    match event:
        case ev.IssueAdopted(found=found) if not found.closed:
            return replace(state, issues=state.issues.set(event.issue, Issue(forge_number=found.forge_number)))
        case ev.IssueReopened():
            return replace(state, issues=state.issues.set(event.issue, Issue()))
        case ev.IssueShown(forge_number=int(number)):
            return _change(state, event.issue, forge_number=number)
        case ev.WiderIssueOpened():
            return replace(state, issues=state.issues.set(event.issue, Issue(is_wider=True)))
        case ev.IssueLabelled():
            if event.label is Label.FLAKY and (issue := state.issues.get(event.issue)) and issue.work:
                state = _change(state, event.issue, work=replace(issue.work, awaits_run=True))
            state = _change(state, event.issue, resolved=event.resolves)
            return _change_filed(state, event.issue, overtaken=True) if event.resolves else state
        case ev.IssueClosed() if event.issue in state.issues:
            return _change_filed(replace(state, issues=state.issues.delete(event.issue)), event.issue, overtaken=True)
    return state


def _of_people(state: State, entry: Entry) -> State:
    match event := entry.event:
        case ev.ReplayRequested(failure_id=id) if not state.is_under_way(id):
            return replace(state, replays=state.replays.set(id, (entry.as_cause, event)))
        case ev.CommandGiven():
            return replace(state, commands=(*state.commands, (entry.as_cause, event)))
        case ev.PullClosed(merged=False) if any(issue.offers(event.number) for issue in state.issues.values()):
            # Closing the pull request of a fix says no as plainly as the command does.
            no = ev.CommandGiven(
                event.repository, event.number, 0, f"whoever closed #{event.number}", event.at, Verb.REJECT
            )
            return replace(state, commands=(*state.commands, (entry.as_cause, no)))
        case ev.CommandAnswered():
            return replace(state, commands=tuple(each for each in state.commands if each[1] != event.command))
        case ev.FixReverted():
            return _reject(state, event.fingerprint, entry.time)
        case ev.FailureSteered(verb=Verb.REJECT):
            if (issue := state.issues.get(event.issue)) and issue.work and issue.work.fix:
                # It is on offer no more. cimend closes its pull request now, which must not count as a second no.
                state = _change(
                    state, event.issue, work=replace(issue.work, fix=replace(issue.work.fix, pull=None, patch=None))
                )
            return _reject(state, event.fingerprint, entry.time)
        case ev.FailureSteered(verb=Verb.CATEGORY):
            return _change(state, event.issue, category=event.category)
        case ev.FailureSteered(verb=Verb.IGNORE | Verb.FIX | Verb.APPLY):
            return _change(state, event.issue, ignored_by=event.by if event.verb is Verb.IGNORE else None)
    return state


def _reject(state: State, fingerprint: str, now: datetime) -> State:
    kept = {key: at for key, at in state.rejections.items() if now - at < REJECTION_LIFE}
    return replace(state, rejections=Map({**kept, fingerprint: now}))


def _change(state: State, number: int, **changes: Any) -> State:
    issue = state.issues.get(number)
    return replace(state, issues=state.issues.set(number, replace(issue, **changes))) if issue else state


def _change_filed(state: State, issue: int, **changes: Any) -> State:
    concerned = (filed for filed in state.filed.values() if filed.filing.issue == issue)
    return replace(state, filed=state.filed.update({f.failure.failure_id: replace(f, **changes) for f in concerned}))


def _file(state: State, filing: ev.RetryEvaluated, entry: Entry) -> State:
    id, failure = filing.failure_id, state.detected[filing.failure_id]
    filed = Filed(state.filings, entry.as_cause, entry.time, failure, filing, filing.outdated, filing.excuse)
    issues = state.issues
    if issue := Issue() if filing.opens_issue else issues.get(filing.issue):
        seen = sorted((*issue.latest, Occurrence(replace(failure, jobs=()), filing)), key=_when)
        latest = sorted({each.failure.run.head: each for each in seen}.values(), key=_when)
        issue = replace(issue, latest=tuple(latest[-BRANCHES_AN_ISSUE:]), under=filing.excuse and filing.excuse.issue)
        issues = issues.set(filing.issue, replace(issue, forge_number=filing.forge_number or issue.forge_number))
    filings = state.filings + 1
    return replace(
        state, detected=state.detected.delete(id), filed=state.filed.set(id, filed), filings=filings, issues=issues
    )


def _when(occurrence: Occurrence) -> tuple[datetime, int]:
    return occurrence.failure.run.order


def _excused(state: State, excused: ev.IssueExcused, entry: Entry) -> State:
    excuse, issue = excused.excuse, state.issues.get(excused.issue)
    state = _change(_change_filed(state, excused.issue, excuse=excuse), excused.issue, under=excuse and excuse.issue)
    was_skipped = issue and issue.work and issue.work.reason in (Reason.OUTAGE, Reason.BASE_BROKEN)
    if not issue or not was_skipped or (excuse and excuse.standing is not Standing.FLAKY):
        return state
    # Its excuse has fallen away, so it is owed the look that it did not get.
    failure, filing = issue.latest[-1].failure, replace(issue.latest[-1].filing, excuse=excuse)
    again = ev.ReplayRequested(
        failure.failure_id, failure, replace(filing, standing=excuse.standing if excuse else Standing.NEW), ITSELF
    )
    is_busy = state.is_under_way(again.failure_id)
    return state if is_busy else replace(state, replays=state.replays.set(again.failure_id, (entry.as_cause, again)))


def _restart(state: State, restart: ev.AnalysisRestarted, entry: Entry) -> State:
    id = restart.failure_id
    flake = restart.filing.excuse if restart.filing.standing is Standing.FLAKY else None
    # The issue may have been resolved between the decision and its event, which the fixer goes by.
    overtaken = state.is_resolved(restart.issue) and not restart.resolved
    filed = Filed(state.filings, entry.as_cause, entry.time, restart.failure, restart.filing, overtaken, flake, restart)
    replays = state.replays.delete(id) if id in state.replays else state.replays
    return replace(state, filed=state.filed.set(id, filed), filings=state.filings + 1, replays=replays)


def _routed(state: State, analysis: ev.AnalysisCompleted) -> State:
    id, route = analysis.failure_id, analysis.route
    filed = state.filed[id]
    # What a person made of it is not kept, so that they can change their mind.
    own = analysis.diagnosis if analysis.diagnosis.source != BY_A_PERSON else filed.restart and filed.restart.diagnosis
    state = replace(_begin(state, filed, diagnosis=own), filed=state.filed.delete(id))
    if route.action is Action.FIX:
        return replace(state, fixing=state.fixing.set(id, analysis.issue))
    return _end(
        state, analysis.issue, outcome=Outcome.ESCALATED, reason=route.reason, awaits_run=route.action is Action.RERUN
    )


def _begin(state: State, filed: Filed, **more: Any) -> State:
    run, issue = filed.failure.run, state.issues.get(filed.filing.issue)
    before = issue.work if issue and filed.restart else None
    work = Work(filed.failure.failure_id, run.commit, run.key, state.settings_revision, before=before, **more)
    return _change(state, filed.filing.issue, work=work)


def _end(state: State, number: int, **ending: Any) -> State:
    if not (issue := state.issues.get(number)) or not (work := issue.work):
        return state
    if work.before and ending["outcome"] is Outcome.SUPERSEDED:
        return _change(state, number, work=work.before)
    return _change(state, number, work=replace(work, filings=state.filings, before=None, **ending))


def _attempted(state: State, attempt: ev.FixAttempted) -> State:
    issue = state.fixing[attempt.failure_id]
    said = f"{attempt.strategy}: {attempt.summary} ({'passed' if attempt.validated else 'did not pass'} validation)"
    attempts = state.attempts.set(issue, (*state.attempts.get(issue, ())[-5:], said))
    if len(attempts) >= 2 * ISSUES_WITH_ATTEMPTS:
        attempts = Map(sorted(attempts.items())[-ISSUES_WITH_ATTEMPTS:])
    return replace(state, attempts=attempts)


def _remember(state: State, analysis: ev.AnalysisCompleted, now: datetime) -> State:
    if not analysis.usage or analysis.route.reason is Reason.MODEL_FAILED:
        return state
    fresh = {key: known for key, known in state.diagnoses.items() if now - known[0] < DIAGNOSIS_LIFE}
    fingerprint = state.filed[analysis.failure_id].failure.reading.fingerprint
    return replace(state, diagnoses=Map({**fresh, fingerprint: (now, analysis.diagnosis)}))


FOLD = Fold(
    service="analyzer",
    family="analysis",
    reads=(
        *(ev.SettingsRead, ev.FailureDetected, ev.PullClosed, ev.FixReverted, ev.ReplayRequested, ev.CommandGiven),
        *(ev.RetryEvaluated, ev.FailureDropped, ev.IssueExcused, ev.IssueLabelled, ev.IssueClosed),
        *(ev.WiderIssueOpened, ev.IssueAdopted, ev.IssueReopened, ev.IssueShown, ev.FixAttempted, ev.FixFinished),
    ),
    initial=State(),
    evolve=evolve,
)
