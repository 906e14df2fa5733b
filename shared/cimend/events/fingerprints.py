"""Fingerprints across versions of the log reader. Two of different versions say nothing about each other."""

from cimend.core.values import Value, derive_id
from cimend.events.ci import Job
from cimend.events.ids import FailureId, IssueNumber


class Reread(Value):
    """What a newer reader makes of a stored failure. It has no fingerprint if its log could not be read again."""

    failure_id: FailureId
    step: str  # as `step_of` gives it
    issue: IssueNumber | None = None  # that it stands for
    fingerprint: str = ""
    log_lines: str = ""
    errors: int = 0


def version_of(fingerprint: str) -> int:
    """It is 0 if there is none. An issue on GitHub or a commit's trailer may give any text."""
    version, colon, _ = fingerprint[:9].partition(":")
    return int(version) if colon and version.isdecimal() else 0


def is_older(fingerprint: str, other: str) -> bool:
    return version_of(fingerprint) < version_of(other)


def are_comparable(one: str, other: str) -> bool:
    return bool(one and other) and version_of(one) == version_of(other)


def step_of(job: Job) -> str:
    """A hash of the names of the job and its failed step, which may be long."""
    return derive_id(job.name, job.failed_step)
