"""The detector's one decision."""

from collections.abc import Iterable
from datetime import datetime
from functools import reduce
from itertools import islice

from msgspec.structs import replace

from cimend.events import catalogue as ev
from cimend.events.entry import Entry
from cimend.events.findings import Excuse
from cimend.events.vocabulary import Label, Standing
from cimend.settings import Settings
from cimend_detector import base, faults, flakes, lifecycle, outages, people, standing
from cimend_detector.matching import scope_of
from cimend_detector.memory import State
from cimend_detector.state import after

MAX_CHANGES = 100  # with the excuses, what fits in one atomic batch; the scope's next news brings the rest


def decide(settings: Settings, state: State, entry: Entry) -> list[ev.AnyEvent]:
    event, now = entry.event, entry.time
    if isinstance(event, ev.IssueChanged):
        return list(people.follow(state, event))
    before, state = state, after(state, event, now)
    match event:
        case ev.FailureDetected() if event.failure_id not in state.filed:
            filing, events = _file(settings, state, event, now)
            events += faults.shown_by(before, event, filing)
            state = _after_all(state, events, now)
            events += _explain_others(settings, state, event, filing, now)
            return events + _advance(settings, state, filing.scope, now, None if filing.outdated else filing.issue)
        case ev.JobsPassed(run=run):
            endings = [*outages.clear(settings, state, event, now), *flakes.expire(settings, state, now)]
            return [*_advance(settings, state, scope_of(settings, run.branch, run.fork), now), *endings]
        case ev.IssueFound() if event.forge_number not in state.on_forge:
            return [ev.IssueAdopted(state.opened + 1, scope_of(settings, event.branch, None), event)]
        case ev.PullClosed():
            return _advance(settings, state, scope_of(settings, event.branch, event.fork), now)
    return []


def _file(
    settings: Settings, state: State, failure: ev.FailureDetected, now: datetime
) -> tuple[ev.RetryEvaluated, list[ev.AnyEvent]]:
    """Under its own branch's issue, which follows that branch's runs, whatever wider cause it may have."""
    filing = standing.evaluate(settings, state, failure, now)
    if filing.standing is Standing.FIX_FAILED:
        return filing, [filing]
    excuse, wider = _excuse(settings, state, failure, filing, now)
    if excuse:
        filing = replace(filing, standing=excuse.standing, excuse=excuse, why=f"{filing.why}. {excuse.why}")
    opened = [event for event in wider if isinstance(event, ev.WiderIssueOpened)]
    return filing, [*opened, filing, *(event for event in wider if event not in opened)]


def _excuse(
    settings: Settings, state: State, failure: ev.FailureDetected, filing: ev.RetryEvaluated, now: datetime
) -> tuple[Excuse | None, list[ev.AnyEvent]]:
    if excuse := base.excuse_for(settings, state, failure, state.issues.get(filing.issue)):
        return excuse, []
    filed = after(state, filing, now)
    is_base = any(base.take_over(filed, failure, filed.issues[filing.issue]))
    if not filing.outdated and not is_base and (found := outages.excuse_for(settings, filed, failure, filing.issue))[0]:
        return found
    return flakes.excuse_for(settings, filed, failure, now)


def _explain_others(
    settings: Settings, state: State, failure: ev.FailureDetected, filing: ev.RetryEvaluated, now: datetime
) -> list[ev.AnyEvent]:
    taken = list(base.take_over(state, failure, state.issues[filing.issue]))
    was_outage = any(state.issues[each.issue].excused_as is Standing.OUTAGE for each in taken)
    return [*taken, *(outages.dissolve(settings, _after_all(state, taken, now), now) if was_outage else ())]


def _after_all(state: State, events: Iterable[ev.AnyEvent], now: datetime) -> State:
    return reduce(lambda state, event: after(state, event, now), events, state)


def give_up(entry: Entry, why: str) -> list[ev.AnyEvent]:
    return [ev.FailureDropped(entry.event.failure_id, why)] if isinstance(entry.event, ev.FailureDetected) else []


def _advance(
    settings: Settings, state: State, scope: str, now: datetime, seen_again: int | None = None
) -> list[ev.AnyEvent]:
    changes = (
        change
        for issue in state.active_in(scope)
        for change in lifecycle.advance(settings, state, issue, now, seen_again=issue.number == seen_again)
    )
    events: list[ev.AnyEvent] = list(islice(changes, MAX_CHANGES))
    proved = [event.issue for event in events if isinstance(event, ev.IssueLabelled) and event.label is Label.FLAKY]
    return events + list(islice(flakes.explain_others(settings, state, proved), MAX_CHANGES))
