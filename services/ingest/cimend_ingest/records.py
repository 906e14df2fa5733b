"""What ingest's steps hand to each other."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from cimend.core.errors import Problem, Unavailable
from cimend.events.catalogue import AnyEvent, SettingsRead
from cimend.events.ci import Check, Job, Merge, Repository, Run
from cimend.events.job_fix import JobProof
from cimend.evidence.found import NOTHING, Evidence

HISTORY_DEPTH = 50  # commits in which reverts are looked for


@dataclass(frozen=True)
class Source:
    """A repository, as far as the log needs to know it."""

    key: str
    repository: Repository
    settings: SettingsRead


def plain_check(command: str, log: str, *, pipefail: bool = False) -> Check:
    if not command:
        raise Problem("The failed step runs no command that cimend can repeat.")
    return Check(command, pipefail=pipefail)


@dataclass(frozen=True)
class SentFix:
    """A job's own fix, before anything about it has been checked."""

    patch: bytes
    proof: JobProof
    is_reported: bool = False


@dataclass(frozen=True)
class Failed:
    identity: str  # the same for every announcement of this failure
    job: Job
    log: bytes
    command: str = ""
    directory: str = ""  # where it ran, on the machine that it ran on
    failing_line: int | None = None
    baseline: bytes | None = None
    # Given the command that the log shows, and the cleaned log. It raises Problem, with the reason, if there is none.
    check: Callable[[str, str], Check] = plain_check
    merge: Callable[[str], Merge | None] = lambda log: None
    suspects: Collection[str] = ()  # the pull request's files, if the job passes on its base
    follows_failure: bool = False  # it needs a job that failed, or was cancelled
    fix: SentFix | None = None
    why_no_fix: str = ""  # the job has made one, which cannot be had
    evidence: Evidence = NOTHING  # from its reports, and not yet cleaned
    step_wrote_reports: bool = False  # as opposed to any step of the job


@dataclass
class Build:
    """A finished run, as any provider describes it."""

    run: Run
    failed: list[Failed] = field(default_factory=list)
    others: list[Job] = field(default_factory=list)
    is_whole: bool = True  # it lists every leg of its jobs


@dataclass(frozen=True)
class Fact:
    """An event, with an id that is the same however often and by whichever way it is heard of."""

    id: str
    event: AnyEvent


class LogIsLate(Unavailable):
    pass
