"""The reporter's tasks."""

from collections.abc import Mapping
from dataclasses import dataclass

from cimend.events import catalogue as ev
from cimend.events.ci import Repository, Run
from cimend.settings import Channel
from cimend_reporter.memory import Case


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


@dataclass(frozen=True)
class RunAgain:
    repository: Repository
    failure_id: str
    issue: int
    run: Run


@dataclass(frozen=True)
class Acknowledge:
    repository: Repository
    answer: ev.CommandAnswered


@dataclass(frozen=True)
class CallPeople:
    repository: Repository
    channel: Channel
    through: int
    cases: tuple[Case, ...]
    numbers: Mapping[int, int]


Work = ShowIssue | ShowComment | RunAgain | Acknowledge | CallPeople


def ending(work: Work, problem: str | None = None) -> ev.AnyEvent:
    """The event that ends it, when there is no more to say than whether it went wrong."""
    match work:
        case ShowIssue():
            return ev.IssueShown(work.case.issue, work.revision, problem=problem)
        case ShowComment():
            return ev.CommentShown(work.pull, work.revision, problem=problem)
        case RunAgain():
            return ev.RerunRequested(work.failure_id, work.issue, problem)
        case Acknowledge():
            return ev.CommandAcknowledged(work.answer.command.comment, problem)
        case CallPeople():
            return ev.PeopleCalled(work.channel.id, work.through, tuple(c.issue for c in work.cases), problem=problem)
