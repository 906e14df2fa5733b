"""What a repository has asked cimend to leave alone."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from cimend.events.catalogue import FailureDetected
from cimend.policy import Ignore


def left_out(ignore: Ignore, failure: FailureDetected) -> str | None:
    """Why, if it is."""
    pull, job = failure.run.pull, failure.job
    reasons = {
        "branches": _matches(ignore.branches, [failure.run.branch]),
        "jobs": _matches(ignore.jobs, [job.name, job.title]),
        "authors": pull and _matches(ignore.authors, [pull.author or ""]),
        "labels": pull and _matches(ignore.labels, pull.labels),
        "drafts": pull and ignore.drafts and pull.draft,
    }
    return next((f"`ignore.{key}` in .cimend.toml leaves it out." for key, holds in reasons.items() if holds), None)


def _matches(patterns: Iterable[str], names: Iterable[str]) -> bool:
    # Brackets stand for themselves, as in "renovate[bot]".
    return any(fnmatchcase(name.lower(), each.lower().replace("[", "[[]")) for each in patterns for name in names)
