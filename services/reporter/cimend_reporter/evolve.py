"""How each event changes what the reporter has to write."""

from functools import reduce

from msgspec.structs import replace

from cimend.bus.contracts import Fold
from cimend.events import catalogue as ev
from cimend.events.ci import OnGitHub
from cimend.events.entry import Entry
from cimend.events.enums import Closure, Label, Verb
from cimend.events.ids import ForgeNumber, IssueNumber
from cimend.forge import issue_format
from cimend.projections import failure_history, issue_fold
from cimend.projections.failure_history import FailureHistory
from cimend.projections.issue_state import Issue
from cimend_reporter import pending_tasks, revisions
from cimend_reporter.state import Request, State, TrackedIssue

CREATIONS = 500  # the most that `issues_an_hour` may be


def evolve(state: State, entry: Entry) -> State:
    match event := entry.event:
        case ev.SettingsRead():
            return replace(state, repository_settings=event.settings)
        case ev.FailureDetected() if isinstance(event.repository.location, OnGitHub):
            state = replace(state, repository=event.repository)
        case ev.IssueAdopted(found=found):
            state = _numbered(replace(state, repository=found.repository), event.issue, found.forge_number)
        case ev.CommandAnswered():
            state = replace(state, repository=event.command.repository)
        case ev.ShowRequested():
            numbers = (event.issue,) if event.issue else state.pulls.get(event.pull, ()) if event.pull else ()
            issues = [state.issues[number] for number in numbers if number in state.issues]
            return reduce(lambda state, issue: revisions.changed(state, issue, entry), issues, state)
        case ev.IssueHeldBack() if issue := state.issues.get(event.issue):
            return revisions.changed(state, replace(issue, held_back=True), entry)
        case ev.IssueShown():
            return _issue_shown(state, event, entry)
        case ev.CommentShown():
            state = replace(
                state, unshown_pulls=revisions.shown(state, state.unshown_pulls, event.pull, event.revision)
            )
            return _drop_closed(state, state.pulls.get(event.pull, ()))
    if not state.repository:
        return state  # a local checkout has nothing on GitHub
    state, history = _evolve_history(pending_tasks.evolve(state, entry), entry)
    return _evolve_issue(state, history, entry)


def _evolve_history(state: State, entry: Entry) -> tuple[State, FailureHistory | None]:
    """A failure's history is kept until it ends. From then on, only its issue may keep it."""
    if not (id := failure_history.failure_id_of(entry)):
        return state, None
    if not (history := failure_history.evolve(state.histories.get(id), entry)):
        return state, None
    return replace(
        state, histories=state.histories.delete(id) if history.ended else state.histories.set(id, history)
    ), history


def _evolve_issue(state: State, history: FailureHistory | None, entry: Entry) -> State:
    event = entry.event
    if not (number := issue_fold.issue_of(event)):
        return state
    before = state.issues.get(number)
    if not (issue := before or _opened(state, number, history, entry)):
        return state
    was, now = issue.state, issue_fold.evolve(issue.state, event)
    issue = replace(issue, state=now)
    if isinstance(event, ev.IssueAdopted):  # GitHub shows it as it is already
        return state if now.closure else replace(state, issues=state.issues.set(number, issue))
    if isinstance(event, ev.AnalysisRestarted):
        request = Request(event.verb, event.by) if event.verb else None
        issue = replace(issue, request=request, requests=issue.requests + (event.verb is Verb.FIX))
    if isinstance(event, ev.RetryEvaluated | ev.IssueSuppressed):
        state = _count_in_incident(state, event, entry)
    if isinstance(event, ev.RetryEvaluated) and history:
        state, issue = _seen(state, issue, history)
    elif before and _looks_the_same(was, now) and before.request_under_way == issue.request_under_way:
        return state if issue == before else replace(state, issues=state.issues.set(number, issue))
    if now.outcome is not was.outcome:
        issue = _with_history(issue, history, entry)
    if now.phase != was.phase:
        is_closed_there = now.closure is Closure.BY_PERSON or (issue.shown_closed and now.closure is not None)
        issue = replace(issue, shown_closed=is_closed_there, notified_for=None)
    return pending_tasks.notify(revisions.changed(state, issue, entry), issue, entry)


def _looks_the_same(was: Issue, now: Issue) -> bool:
    """An outcome that was decided again is a change even if it is equal, since it has another history."""
    return now.outcome is was.outcome and replace(now, handling=was.handling, requested=was.requested) == was


def _opened(state: State, number: IssueNumber, history: FailureHistory | None, entry: Entry) -> TrackedIssue | None:
    issue = Issue(number, forge_number=state.forge_numbers.get(number))
    match event := entry.event:
        case ev.RetryEvaluated() if event.opens_issue and history:
            return TrackedIssue(issue, event, history.detected_at)
        case ev.IncidentOpened():
            return TrackedIssue(issue, None, entry.time, FailureHistory(event.example, entry.time), incident=event)
        case ev.IssueAdopted(found=found):
            return TrackedIssue(issue, shown_labels=(found.label,) if found.label else ())
        case ev.IssueReopened():
            return TrackedIssue(issue, shown_labels=(*Label, issue_format.NEEDS_HUMAN))  # it may have any of them
    return None


def _seen(state: State, issue: TrackedIssue, history: FailureHistory) -> tuple[State, TrackedIssue]:
    pull = history.failure.run.pull
    if pull and pull.number not in issue.pulls:
        issue = replace(issue, pulls=(*issue.pulls, pull.number))
        listed = dict.fromkeys((*state.pulls.get(pull.number, ()), issue.number))  # a reopened issue may be there
        state = replace(state, pulls=state.pulls.set(pull.number, tuple(listed)))
    return state, replace(issue, count=issue.count + 1)


def _with_history(issue: TrackedIssue, history: FailureHistory | None, entry: Entry) -> TrackedIssue:
    """An issue shows the failure that gave it its outcome."""
    if isinstance(entry.event, ev.AnalysisCompleted | ev.AnalysisSkipped | ev.FixFinished):
        return replace(issue, history=history or issue.history)
    if isinstance(entry.event, ev.RerunRequested | ev.RerunCancelled):
        return replace(issue, history=failure_history.evolve(issue.history, entry))
    return issue


def _count_in_incident(state: State, event: ev.RetryEvaluated | ev.IssueSuppressed, entry: Entry) -> State:
    cause = state.issues.get(event.suppression.issue) if event.suppression and event.suppression.issue else None
    return revisions.changed(state, replace(cause, count=cause.count + 1), entry) if cause and cause.incident else state


def _numbered(state: State, issue: IssueNumber, forge_number: ForgeNumber) -> State:
    return replace(state, forge_numbers=state.forge_numbers.set(issue, forge_number))


def _issue_shown(state: State, shown: ev.IssueShown, entry: Entry) -> State:
    state = replace(state, unshown_issues=revisions.shown(state, state.unshown_issues, shown.issue, shown.revision))
    if not (issue := state.issues.get(shown.issue)):
        return state
    issue = replace(issue, state=issue_fold.evolve(issue.state, shown), is_stuck=shown.problem is not None)
    is_new = shown.forge_number and shown.issue not in state.forge_numbers
    if shown.forge_number:
        issue = replace(issue, shown_labels=shown.labels, shown_closed=shown.closed and issue.state.closure is not None)
        state = _numbered(state, shown.issue, shown.forge_number)
    state = replace(state, issues=state.issues.set(shown.issue, issue))
    if is_new and not issue.incident:
        state = replace(state, creations=(*state.creations[1 - CREATIONS :], entry.time))
    # The comments of an issue that was held back still say so, and an earlier release may have given other labels.
    has_other_labels = shown.forge_number and shown.labels and shown.labels != issue.labels and issue.state.is_open
    if (is_new and issue.held_back) or has_other_labels:
        state = revisions.changed(state, replace(issue, held_back=False), entry)
    return _drop_closed(state, (shown.issue,))


def _drop_closed(state: State, numbers: tuple[IssueNumber, ...]) -> State:
    """Only the GitHub number of a closed issue is kept, once every comment that lists it is finished too."""

    def is_finished(number: IssueNumber) -> bool:
        issue = state.issues.get(number)
        # Retrying the dead letter of a write that failed needs the issue.
        return not issue or (bool(issue.state.closure) and number not in state.unshown_issues and not issue.is_stuck)

    pulls = state.pulls
    for issue in [state.issues[number] for number in numbers if number in state.issues]:
        listed = [other for pull in issue.pulls for other in state.pulls.get(pull, ())]
        has_ended = issue.state.closure is not Closure.BY_PERSON or not issue.pulls
        is_shown = not any(pull in state.unshown_pulls for pull in issue.pulls)
        if has_ended and is_shown and all(map(is_finished, (issue.number, *listed))):
            state = replace(state, issues=state.issues.delete(issue.number))
            for pull in (pull for pull in issue.pulls if pull in pulls):
                pulls = pulls.delete(pull) if not any(n in state.issues for n in pulls[pull]) else pulls
    return replace(state, pulls=pulls)


FOLD = Fold(
    service="reporter",
    family="report",
    reads=(
        *(ev.SettingsRead, ev.FailureDetected, ev.FailureDropped, ev.ShowRequested),
        *(ev.CommandAnswered, ev.FixAttempted, *issue_fold.EVENTS),
    ),
    initial=State(),
    evolve=evolve,
)
