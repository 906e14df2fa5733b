"""The detector's one decision."""

from datetime import datetime
from itertools import islice

from cimend.events import catalogue as ev
from cimend.events.entry import Entry
from cimend.settings import Settings
from cimend_detector import faults, lifecycle, people, standing
from cimend_detector.matching import scope_of
from cimend_detector.state import State, after

MAX_CHANGES = 800  # what fits in one atomic batch; the scope's next news brings the rest


def decide(settings: Settings, state: State, entry: Entry) -> list[ev.AnyEvent]:
    event, now = entry.event, entry.time
    if isinstance(event, ev.IssueChanged):
        return list(people.follow(state, event))
    before, state = state, after(state, event)
    match event:
        case ev.FailureDetected() if event.failure_id not in state.filed:
            filing = standing.evaluate(settings, state, event, now)
            seen_again = None if filing.outdated else filing.issue
            changes = _advance(settings, after(state, filing), filing.scope, now, seen_again)
            return [filing, *faults.shown_by(before, event, filing), *changes]
        case ev.JobsPassed(run=run):
            return _advance(settings, state, scope_of(settings, run.branch, run.fork), now)
        case ev.IssueFound() if event.forge_number not in state.on_forge:
            return [ev.IssueAdopted(len(state.issues) + 1, scope_of(settings, event.branch, None), event)]
        case ev.PullClosed():
            return _advance(settings, state, scope_of(settings, event.branch, event.fork), now)
    return []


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
    return list(islice(changes, MAX_CHANGES))
