"""What is to be shown next."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from cimend.bus.contracts import Task, Verdict, Wait
from cimend.events.catalogue import CommentShown, IssueShown
from cimend.events.ci import Repository
from cimend.policy import Branches
from cimend.settings import Settings
from cimend_reporter.state import Case, State


@dataclass(frozen=True)
class ShowIssue:
    repository: Repository
    revision: int
    case: Case
    numbers: Mapping[int, int]  # GitHub's, by ours


@dataclass(frozen=True)
class ShowComment:
    repository: Repository
    revision: int
    pull: int
    cases: tuple[Case, ...]
    numbers: Mapping[int, int]


Work = ShowIssue | ShowComment


def due(settings: Settings, state: State, now: datetime) -> Iterator[Task[Work] | Verdict[Work] | Wait]:
    """Issues go first, since a comment links to them. One lease serves all: GitHub wants writes in turn."""
    repository = state.repository
    if not repository or not settings.allows(repository.name):
        return
    burst = timedelta(seconds=settings.burst_seconds)
    coming: set[int] = set()
    for issue, unshown in sorted(state.unshown_issues.items()):
        case = state.cases[issue]
        work: Work = ShowIssue(repository, unshown.revision, case, state.forge_numbers)
        if case.opening and not case.story and not case.closure:
            continue  # its diagnosis will bring it up again
        if issue not in state.forge_numbers and not _deserves_issue(state, case):
            yield Verdict(unshown.cause, work, partial(IssueShown, issue, unshown.revision))
            continue
        if issue not in state.forge_numbers:
            coming.update(case.pulls)
        yield Task(unshown.cause, "github", work) if now >= unshown.since + burst else Wait(unshown.since + burst)

    for pull, unshown in sorted(state.unshown_pulls.items()):
        listed = (state.cases.get(issue) for issue in state.pulls.get(pull, ()))
        work = ShowComment(
            repository, unshown.revision, pull, tuple(c for c in listed if c and c.story), state.forge_numbers
        )
        if not state.wishes.comments or not work.cases:
            yield Verdict(unshown.cause, work, partial(CommentShown, pull, unshown.revision))
        elif pull not in coming:
            yield Task(unshown.cause, "github", work) if now >= unshown.since + burst else Wait(unshown.since + burst)


def _deserves_issue(state: State, case: Case) -> bool:
    if not case.opening or not case.story or case.closure:
        return False  # nobody needs to hear of what is over
    failure = case.story.failure
    if failure.run.head == failure.repository.default_branch:
        return Branches.DEFAULT in state.wishes.issues
    return (Branches.FEATURE if case.opening.feature_id else Branches.OTHER) in state.wishes.issues


def give_up(work: Work, why: str) -> IssueShown | CommentShown:
    if isinstance(work, ShowComment):
        return CommentShown(work.pull, work.revision, problem=why)
    return IssueShown(work.case.issue, work.revision, problem=why)
