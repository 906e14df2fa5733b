"""What becomes of a fix after it is delivered. One pull request may hold the fixes of several issues."""

from datetime import datetime

from immutables import Map
from msgspec.structs import replace

from cimend.events import catalogue as ev
from cimend.events.entry import Entry
from cimend.events.vocabulary import Verb
from cimend_analyzer import second_looks
from cimend_analyzer.memory import REJECTION_LIFE, State


def closed(state: State, pull: ev.PullClosed, entry: Entry) -> State:
    if pull.merged or not _offering(state, pull.number):
        return _without(state, pull.number)
    # Closing the pull request of a fix says no as plainly as the command does.
    no = ev.CommandGiven(pull.repository, pull.number, 0, f"whoever closed #{pull.number}", pull.at, Verb.REJECT)
    return replace(state, commands=(*state.commands, (entry.as_cause, no)))


def withdraw(state: State, rejected: int, entry: Entry) -> State:
    """cimend closes its pull request now. That is nobody's no to the other fixes in it, so they are made again."""
    issue = state.issues.get(rejected)
    state = state.with_issue(rejected, fix=None).with_work(rejected, awaits_run=False)
    if issue and issue.fix and (pull := issue.fix.pull):
        for other in _offering(state, pull):
            state = second_looks.ask(state.with_work(other, awaits_run=True), other, entry)
        state = _without(state, pull)
    return replace(state, replays=Map({id: r for id, r in state.replays.items() if r[1].filing.issue != rejected}))


def turn_down(state: State, fingerprint: str, now: datetime) -> State:
    kept = {key: at for key, at in state.rejections.items() if now - at < REJECTION_LIFE}
    return replace(state, rejections=Map({**kept, fingerprint: now}))


def _offering(state: State, pull: int) -> list[int]:
    return sorted(number for number, issue in state.issues.items() if issue.offers(pull))


def _without(state: State, pull: int) -> State:
    for number, issue in state.issues.items():
        if issue.fix and issue.offers(pull):
            state = state.with_issue(number, fix=replace(issue.fix, pull=None))
    return state
