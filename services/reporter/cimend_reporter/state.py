"""How each event changes what the reporter has to show."""

from functools import reduce

from immutables import Map
from msgspec.structs import replace

from cimend import story
from cimend.bus.contracts import Fold
from cimend.events import catalogue as ev
from cimend.events.entry import Entry
from cimend.events.findings import Excuse
from cimend.events.vocabulary import Closure, Label, Reason, Verb
from cimend.story import Status, Story
from cimend_reporter import errands
from cimend_reporter.memory import Case, State, Unshown

CREATIONS = 500  # the most that `issues_an_hour` may be


def evolve(state: State, entry: Entry) -> State:
    state = errands.evolve(state, entry)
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
        case ev.WiderIssueOpened(example=example) if not example.repository.path:
            case = Case(event.issue, opened_at=entry.time, story=Story(example, entry.time), wider=event)
            return errands.call(_change(state, case, entry), case, Reason(event.standing), entry)
        case ev.IssueExcused() if event.issue in state.cases:
            return _change(
                _count_under(state, event.excuse, entry), replace(state.cases[event.issue], excuse=event.excuse), entry
            )
        case ev.FailureSteered(verb=Verb.IGNORE | Verb.REJECT) if event.issue in state.cases:
            if event.verb is Verb.REJECT:
                state = _withdraw(state, state.cases[event.issue].fix_pull, entry)
            return _change(state, replace(state.cases[event.issue], dismissal=event), entry)
        case ev.IssueHeldBack() if event.issue in state.cases:
            return _change(state, replace(state.cases[event.issue], held_back=True), entry)
        case ev.IssueLabelled() if event.issue in state.cases:
            return _change(state, replace(state.cases[event.issue], label=event.label, called_for=None), entry)
        case ev.IssueClosed() if event.issue in state.cases:
            case = state.cases[event.issue]
            return _change(
                state, replace(case, closure=event.closure, shown_closed=event.closure is Closure.BY_PERSON), entry
            )
        case ev.IssueReopened():
            case = state.cases.get(event.issue) or Case(event.issue, shown_labels=tuple(Label))
            return _change(state, replace(case, closure=None, shown_closed=False), entry)
        case ev.IssueShown():
            return _issue_shown(state, event, entry)
        case ev.CommentShown():
            state = replace(state, unshown_pulls=_shown(state.unshown_pulls, event.pull, event.revision))
            return _forget(state, state.pulls.get(event.pull, ()))
    id = story.failure_id_of(entry)
    return _tell(state, id, entry) if id in state.stories and id else state


def _tell(state: State, id: str, entry: Entry) -> State:
    told = story.tell(state.stories[id], entry)
    assert told
    is_done = told.ended and id not in state.reruns  # a re-run may yet be refused
    state = replace(state, stories=state.stories.delete(id) if is_done else state.stories.set(id, told))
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
        excuse = case.excuse if filing.outdated and not filing.opens_issue else filing.excuse
        return _change(
            _count_under(state, filing.excuse, entry), replace(case, count=case.count + 1, excuse=excuse), entry
        )
    if not case or told == case.story or not _is_news(told, case.story):
        return state
    is_new_look = told.restart or isinstance(entry.event, ev.AnalysisCompleted)
    case = replace(case, story=told, dismissal=None if is_new_look else case.dismissal)
    if told.restart and told.restart.verb:  # a person has overruled it
        case = replace(case, excuse=None)
    return errands.call(_change(state, case, entry), case, told.reason or Reason.PASSING_FAULT, entry)


def _withdraw(state: State, pull: int | None, entry: Entry) -> State:
    sharers = [case for case in state.cases.values() if pull and case.fix_pull == pull]
    return reduce(lambda state, case: _change(state, replace(case, withdrawn=pull), entry), sharers, state)


def _count_under(state: State, excuse: Excuse | None, entry: Entry) -> State:
    wider = state.cases.get(excuse.issue or 0) if excuse else None
    return _change(state, replace(wider, count=wider.count + 1), entry) if wider and wider.wider else state


def _is_news(told: Story, shown: Story | None) -> bool:
    """What people have been told stands, until there is something better to say."""
    if told.restart and shown and shown.ended:
        return told.ended and told.status not in (Status.SUPERSEDED, Status.IGNORED)
    if told.status is Status.EXCUSED:  # the case shows the excuse for as long as it holds
        return not (shown and shown.analysis)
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


def _issue_shown(state: State, shown: ev.IssueShown, entry: Entry) -> State:
    is_new = shown.forge_number and shown.issue not in state.forge_numbers
    state = replace(state, unshown_issues=_shown(state.unshown_issues, shown.issue, shown.revision))
    if case := state.cases.get(shown.issue):
        state = replace(state, cases=state.cases.set(case.issue, replace(case, is_stuck=shown.problem is not None)))
    if shown.forge_number and (case := state.cases.get(shown.issue)):
        case = replace(case, shown_labels=shown.labels, shown_closed=shown.closed and case.closure is not None)
        state = _numbered(replace(state, cases=state.cases.set(case.issue, case)), shown.issue, shown.forge_number)
        if is_new and not case.wider:
            state = replace(state, creations=(*state.creations[1 - CREATIONS :], entry.time))
        if is_new and case.held_back:  # its comments say so
            state = _change(state, replace(case, held_back=False), entry)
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
        *(ev.IssueExcused, ev.WiderIssueOpened, ev.ShowRequested),
        *(ev.AnalysisRestarted, ev.FailureSteered, ev.CommandAnswered),
        *(ev.AnalysisCompleted, ev.AnalysisSkipped, ev.FixAttempted, ev.FixFinished),
    ),
    initial=State(),
    evolve=evolve,
)
