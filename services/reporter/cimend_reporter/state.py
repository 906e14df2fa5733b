"""What the reporter remembers: each issue as the log has it, and how much of that GitHub shows."""

from datetime import datetime
from functools import reduce

from immutables import Map
from msgspec.structs import replace

from cimend import story
from cimend.bus.contracts import Fold
from cimend.events import catalogue as ev
from cimend.events.ci import Repository
from cimend.events.entry import Cause, Entry
from cimend.events.vocabulary import Closure, Label
from cimend.policy import RepositorySettings
from cimend.story import Status, Story
from cimend.values import Value


class Unshown(Value):
    """Changes that GitHub does not show yet."""

    cause: Cause  # the first of them
    since: datetime
    revision: int  # of the last


class Case(Value):
    """An issue."""

    issue: int
    opening: ev.RetryEvaluated | None = None  # None if it was adopted
    opened_at: datetime | None = None
    story: Story | None = None  # of the failure that was routed last
    count: int = 0
    pulls: tuple[int, ...] = ()
    label: Label | None = None
    closure: Closure | None = None
    shown_labels: tuple[str, ...] = ()
    shown_closed: bool = False
    is_stuck: bool = False  # the last write failed


class State(Value):
    repository: Repository | None = None
    wishes: RepositorySettings = RepositorySettings()
    revision: int = 0
    stories: Map[str, Story] = Map()  # by failure id, until they end
    cases: Map[int, Case] = Map()  # until they are closed, and shown so
    forge_numbers: Map[int, int] = Map()
    pulls: Map[int, tuple[int, ...]] = Map()  # the issues of each
    unshown_issues: Map[int, Unshown] = Map()
    unshown_pulls: Map[int, Unshown] = Map()


def evolve(state: State, entry: Entry) -> State:
    match event := entry.event:
        case ev.SettingsRead():
            return replace(state, wishes=event.settings)
        case ev.FailureDetected() if not event.repository.path:
            return replace(
                state,
                repository=event.repository,
                stories=state.stories.set(event.failure_id, Story(event, entry.time)),
            )
        case ev.AnalysisRestarted() if not event.failure.repository.path and (told := story.tell(None, entry)):
            return replace(state, stories=state.stories.set(event.failure_id, told))
        case ev.ShowRequested():
            issues = (event.issue,) if event.issue else state.pulls.get(event.pull or 0, ())
            cases = [state.cases[issue] for issue in issues if issue in state.cases]
            return reduce(lambda state, case: _change(state, case, entry), cases, state)
        case ev.IssueAdopted(found=found) if not found.closed:
            case = Case(event.issue, label=found.label, shown_labels=(found.label,) if found.label else ())
            return _numbered(
                replace(state, repository=found.repository, cases=state.cases.set(case.issue, case)),
                event.issue,
                found.forge_number,
            )
        case ev.IssueAdopted(found=found):
            return _numbered(replace(state, repository=found.repository), event.issue, found.forge_number)
        case ev.IssueLabelled() if event.issue in state.cases:
            return _change(state, replace(state.cases[event.issue], label=event.label), entry)
        case ev.IssueClosed() if event.issue in state.cases:
            case = state.cases[event.issue]
            return _change(
                state, replace(case, closure=event.closure, shown_closed=event.closure is Closure.BY_PERSON), entry
            )
        case ev.IssueReopened():
            case = state.cases.get(event.issue) or Case(event.issue, shown_labels=tuple(Label))
            return _change(state, replace(case, closure=None, shown_closed=False), entry)
        case ev.IssueShown():
            return _issue_shown(state, event)
        case ev.CommentShown():
            state = replace(state, unshown_pulls=_shown(state.unshown_pulls, event.pull, event.revision))
            return _forget(state, state.pulls.get(event.pull, ()))
    id = story.failure_id_of(entry)
    return _tell(state, id, entry) if id in state.stories and id else state


def _tell(state: State, id: str, entry: Entry) -> State:
    told = story.tell(state.stories[id], entry)
    assert told
    state = replace(state, stories=state.stories.delete(id) if told.ended else state.stories.set(id, told))
    if not (filing := told.filing):
        return state
    case = state.cases.get(filing.issue)
    if isinstance(entry.event, ev.RetryEvaluated):
        if filing.opens_issue:
            case = Case(filing.issue, filing, told.detected_at)
        if not case:
            return state  # late news of an issue that is over
        pull = told.failure.run.pull
        if pull and pull.number not in case.pulls:
            case = replace(case, pulls=(*case.pulls, pull.number))
            state = replace(state, pulls=state.pulls.set(pull.number, (*state.pulls.get(pull.number, ()), case.issue)))
        return _change(state, replace(case, count=case.count + 1), entry)
    return _change(state, replace(case, story=told), entry) if case and _is_news(told, case.story) else state


def _is_news(told: Story, shown: Story | None) -> bool:
    if told.restart and shown and shown.ended:
        # What people have been told stands, until there is something better to say.
        return told.ended and told.status is not Status.SUPERSEDED
    return told.status is not Status.DUPLICATE and bool(told.analysis or not shown)


def _change(state: State, case: Case, entry: Entry) -> State:
    revision = state.revision + 1

    def touched(unshown: Map[int, Unshown], key: int) -> Map[int, Unshown]:
        first = unshown.get(key) or Unshown(entry.as_cause, entry.time, revision)
        return unshown.set(key, replace(first, revision=revision))

    pulls = state.unshown_pulls
    for pull in case.pulls:
        pulls = touched(pulls, pull)
    issues = touched(state.unshown_issues, case.issue)
    return replace(
        state, revision=revision, cases=state.cases.set(case.issue, case), unshown_issues=issues, unshown_pulls=pulls
    )


def _shown(unshown: Map[int, Unshown], key: int, revision: int) -> Map[int, Unshown]:
    return unshown.delete(key) if key in unshown and unshown[key].revision <= revision else unshown


def _numbered(state: State, issue: int, forge_number: int) -> State:
    return replace(state, forge_numbers=state.forge_numbers.set(issue, forge_number))


def _issue_shown(state: State, shown: ev.IssueShown) -> State:
    state = replace(state, unshown_issues=_shown(state.unshown_issues, shown.issue, shown.revision))
    if case := state.cases.get(shown.issue):
        state = replace(state, cases=state.cases.set(case.issue, replace(case, is_stuck=shown.problem is not None)))
    if shown.forge_number and (case := state.cases.get(shown.issue)):
        case = replace(case, shown_labels=shown.labels, shown_closed=shown.closed and case.closure is not None)
        state = _numbered(replace(state, cases=state.cases.set(case.issue, case)), shown.issue, shown.forge_number)
    return _forget(state, (shown.issue,))


def _forget(state: State, issues: tuple[int, ...]) -> State:
    """Of a case that is over only its number is kept, once every comment that lists it is over too."""

    def is_over(issue: int) -> bool:
        case = state.cases.get(issue)
        is_stuck = case and case.is_stuck  # a dead letter's retry needs it
        return not case or (case.closure is not None and issue not in state.unshown_issues and not is_stuck)

    pulls = state.pulls
    for case in [state.cases[issue] for issue in issues if issue in state.cases]:
        listed = [other for pull in case.pulls for other in state.pulls.get(pull, ())]
        ended = case.closure is not Closure.BY_PERSON or not case.pulls
        if ended and all(map(is_over, (case.issue, *listed))) and not set(case.pulls) & set(state.unshown_pulls):
            state = replace(state, cases=state.cases.delete(case.issue))
            for pull in (pull for pull in case.pulls if pull in pulls):
                pulls = pulls.delete(pull) if not any(n in state.cases for n in pulls[pull]) else pulls
    return replace(state, pulls=pulls)


FOLD = Fold(
    service="reporter",
    family="report",
    reads=(
        *(ev.SettingsRead, ev.FailureDetected, ev.RetryEvaluated, ev.FailureDropped),
        *(ev.IssueAdopted, ev.IssueLabelled, ev.IssueClosed, ev.IssueReopened),
        *(ev.AnalysisRestarted, ev.ShowRequested),
        *(ev.AnalysisCompleted, ev.AnalysisSkipped, ev.FixAttempted, ev.FixFinished),
    ),
    initial=State(),
    evolve=evolve,
)
