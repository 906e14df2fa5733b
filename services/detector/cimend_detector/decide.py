"""The events with which the detector answers each input."""

from collections.abc import Iterable
from datetime import datetime
from functools import reduce
from itertools import islice

from msgspec.structs import replace

from cimend.config.settings import Settings
from cimend.events import catalogue as ev
from cimend.events.entry import Entry
from cimend.events.enums import Label, Standing
from cimend.events.findings import Suppression
from cimend.events.ids import IssueNumber
from cimend_detector import broken_base, file_failure, fix_faults, flakes, lifecycle, manual_changes, outages
from cimend_detector.evolve import after
from cimend_detector.matching import scope_of
from cimend_detector.state import State

MAX_CHANGES = 100  # with the suppressions, this fits one atomic batch; the scope's next event brings the rest


def decide(settings: Settings, state: State, entry: Entry) -> list[ev.AnyEvent]:
    event, now = entry.event, entry.time
    if isinstance(event, ev.IssueChanged):
        return list(manual_changes.follow(state, event))
    before, state = state, after(state, event, now)
    match event:
        case ev.FailureDetected() if event.failure_id not in state.filed:
            filing, events = _file(settings, state, event, now)
            events += fix_faults.shown_by(before, event, filing)
            state = _after_all(state, events, now)
            events += _suppress_others(settings, state, event, filing, now)
            return events + _advance(settings, state, filing.scope, now, None if filing.outdated else filing.issue)
        case ev.JobsPassed(run=run):
            endings = [*outages.clear(settings, state, event, now), *flakes.expire(settings, state, now)]
            return [*_advance(settings, state, scope_of(settings, run.branch, run.fork), now), *endings]
        case ev.IssueFound() if event.forge_number not in state.on_forge:
            return [ev.IssueAdopted(state.next_number, scope_of(settings, event.branch, None), event)]
        case ev.PullClosed():
            return _advance(settings, state, scope_of(settings, event.branch, event.fork), now)
        case ev.BranchDeleted():
            return _advance(settings, state, scope_of(settings, event.branch, None), now)
    return []


def _file(
    settings: Settings, state: State, failure: ev.FailureDetected, now: datetime
) -> tuple[ev.RetryEvaluated, list[ev.AnyEvent]]:
    """Files it under its own branch's issue, even if it is suppressed, so that the branch's runs resolve it."""
    filing = file_failure.evaluate(settings, state, failure, now)
    if filing.standing is Standing.FIX_FAILED:
        return filing, [filing]
    suppression, incident_events = _suppression(settings, state, failure, filing, now)
    if suppression:
        filing = replace(
            filing, standing=suppression.standing, suppression=suppression, why=f"{filing.why}. {suppression.why}"
        )
    opened = [event for event in incident_events if isinstance(event, ev.IncidentOpened)]
    return filing, [*opened, filing, *(event for event in incident_events if event not in opened)]


def _suppression(
    settings: Settings, state: State, failure: ev.FailureDetected, filing: ev.RetryEvaluated, now: datetime
) -> tuple[Suppression | None, list[ev.AnyEvent]]:
    if suppression := broken_base.suppression_for(settings, state, failure, state.issues.get(filing.issue)):
        return suppression, []
    filed = after(state, filing, now)
    is_base = any(broken_base.suppress_dependants(settings, filed, failure, filed.issues[filing.issue]))
    if (
        not filing.outdated
        and not is_base
        and (found := outages.suppression_for(settings, filed, failure, filing.issue))[0]
    ):
        return found
    return flakes.suppression_for(settings, filed, failure, now)


def _suppress_others(
    settings: Settings, state: State, failure: ev.FailureDetected, filing: ev.RetryEvaluated, now: datetime
) -> list[ev.AnyEvent]:
    taken = list(broken_base.suppress_dependants(settings, state, failure, state.issues[filing.issue]))
    was_outage = any(state.issues[each.issue].suppressed_as is Standing.OUTAGE for each in taken)
    return [*taken, *(outages.dissolve(settings, _after_all(state, taken, now), now) if was_outage else ())]


def _after_all(state: State, events: Iterable[ev.AnyEvent], now: datetime) -> State:
    return reduce(lambda state, event: after(state, event, now), events, state)


def give_up(entry: Entry, why: str) -> list[ev.AnyEvent]:
    return [ev.FailureDropped(entry.event.failure_id, why)] if isinstance(entry.event, ev.FailureDetected) else []


def _advance(
    settings: Settings, state: State, scope: str, now: datetime, seen_again: IssueNumber | None = None
) -> list[ev.AnyEvent]:
    changes = (
        change
        for issue in state.active_in(scope)
        for change in lifecycle.advance(settings, state, issue, now, seen_again=issue.number == seen_again)
    )
    events: list[ev.AnyEvent] = list(islice(changes, MAX_CHANGES))
    proved = [event.issue for event in events if isinstance(event, ev.IssueLabelled) and event.label is Label.FLAKY]
    return events + list(islice(flakes.suppress_others(settings, state, proved), MAX_CHANGES))
