"""Which of a repository's stored failures a later one may still be compared with."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from cimend.events import catalogue as ev
from cimend.events.entry import Entry
from cimend.events.enums import Action, Label, Verb
from cimend.events.ids import FailureId, IssueNumber

FLAKE_LIFE, REJECTION_LIFE = timedelta(days=90), timedelta(days=30)  # the longest that either is remembered
KINDS = (
    *(ev.FailureDetected, ev.RetryEvaluated, ev.IssueLabelled, ev.IssueClosed, ev.IssueReopened),
    *(ev.AnalysisCompleted, ev.FailureSteered, ev.FixReverted),
)


@dataclass(slots=True)
class Candidate:
    failure_id: FailureId
    sequences: tuple[int, ...]  # of the failure, and of its issue's newest, whose log may have outlived its own
    issue: IssueNumber | None  # that it stands for
    is_in_use: bool  # the rest matter only if a failure returns, an issue is reopened or a fix is reverted


@dataclass(slots=True)
class _Failure:
    sequence: int
    issue: IssueNumber | None = None
    may_have_fix: bool = False
    is_in_use: bool = False


@dataclass(slots=True)
class _Issue:
    subject: FailureId  # its first failure, or the one that proved to be a flake
    newest: FailureId
    is_open: bool = True


@dataclass
class Remembered:
    """Takes a repository's events of `KINDS`, in order."""

    now: datetime
    _failures: dict[FailureId, _Failure] = field(default_factory=dict)
    _issues: dict[IssueNumber, _Issue] = field(default_factory=dict)

    def add(self, sequence: int, entry: Entry) -> None:
        age = self.now - entry.time
        match event := entry.event:
            case ev.FailureDetected():
                self._failures.setdefault(event.failure_id, _Failure(sequence))
            case ev.RetryEvaluated(failure_id=id) if failure := self._failures.get(id):
                failure.issue = event.issue
                self._issues.setdefault(event.issue, _Issue(id, id)).newest = id
            case ev.IssueLabelled(label=Label.FLAKY) if issue := self._issues.get(event.issue):
                issue.subject = issue.newest
                self._failures[issue.subject].is_in_use |= age < FLAKE_LIFE
            case ev.IssueClosed() | ev.IssueReopened() if issue := self._issues.get(event.issue):
                issue.is_open = isinstance(event, ev.IssueReopened)
            case ev.AnalysisCompleted() if failure := self._failures.get(event.failure_id):
                failure.may_have_fix |= event.route.action is Action.FIX
            case ev.FailureSteered(verb=Verb.REJECT) | ev.FixReverted() if event.failure_id in self._failures:
                self._failures[event.failure_id].is_in_use |= age < REJECTION_LIFE

    def candidates(self) -> list[Candidate]:
        """Those that are in use come first, and then the newest."""
        found = []
        for id, failure in self._failures.items():
            issue = self._issues[failure.issue] if failure.issue else None
            is_subject = issue is not None and issue.subject == id
            # One that is not filed yet may be about to open an issue.
            is_in_use = failure.is_in_use or not issue or (issue.is_open and (is_subject or failure.may_have_fix))
            if is_in_use or is_subject or failure.may_have_fix:
                newest = self._failures[issue.newest if issue else id]
                sequences = tuple(dict.fromkeys((failure.sequence, newest.sequence)))
                found.append(Candidate(id, sequences, failure.issue if is_subject else None, is_in_use))
        return sorted(found, key=lambda each: (each.is_in_use, each.sequences[-1]), reverse=True)
