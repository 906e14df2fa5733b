"""The two comparisons: with open issues for a duplicate, then with closed ones for a retry."""

import re
from collections.abc import Iterable
from datetime import datetime

from cimend.config.settings import DuplicateKey, Settings
from cimend.events.catalogue import FailureDetected
from cimend.events.ci import Job, head_of
from cimend.events.fingerprints import are_comparable
from cimend_detector.state import DEFAULT_BRANCH_MEMORY, State, TrackedIssue, is_on_default_branch, lineage


def feature_id(settings: Settings, branch: str, fork: str | None) -> str | None:
    # Anyone can name a fork's branch after one of our features.
    found = None if fork else re.search(settings.feature_pattern, branch)
    return found[1] if found else None


def scope_of(settings: Settings, branch: str, fork: str | None) -> str:
    feature = feature_id(settings, branch, fork)
    return f"feature {feature}" if feature else f"branch {head_of(branch, fork)}"


def failure_key(settings: Settings, job: Job) -> str:
    return job.log_lines if settings.duplicate_key is DuplicateKey.LOG_LINES else job.fingerprint


def fails_alike(settings: Settings, state: State, one: Job, other: Job) -> bool:
    same_step = (one.name, one.failed_step) == (other.name, other.failed_step)
    keys = failure_key(settings, one), failure_key(settings, other)
    # Other automation's issues have no fingerprint, and an expired log has an old one, so the job and step must do.
    unknown = settings.duplicate_key is DuplicateKey.FINGERPRINT and not are_comparable(*keys)
    return same_step and (keys[0] == keys[1] or unknown or state.tests.differ_only_in_flakes(settings, one, other))


def duplicate_among(settings: Settings, state: State, issues: Iterable[TrackedIssue], job: Job) -> TrackedIssue | None:
    """A match by job and step alone is the last resort, above all for an issue that is resolved."""
    alike = [issue for issue in issues if fails_alike(settings, state, issue.job, job)]
    certain = (issue for issue in alike if are_comparable(issue.job.fingerprint, job.fingerprint))
    return next(certain, None) or min(alike, key=lambda issue: issue.label is not None, default=None)


def open_issues(state: State, scope: str) -> list[TrackedIssue]:
    return [issue for issue in state.active_in(scope) if not issue.closed_at]


def earlier_attempts(state: State, scope: str, failure: FailureDetected, now: datetime) -> list[TrackedIssue]:
    """Closed issues of the same job and step, the one closed last at the end."""
    on_default_branch = is_on_default_branch(failure)
    issues = [state.issues[n] for n in state.closed.get(lineage(scope, failure.job, on_default_branch), ())]
    if on_default_branch:
        issues = [issue for issue in issues if now - (issue.closed_at or now) <= DEFAULT_BRANCH_MEMORY]
    return sorted(issues, key=lambda issue: (issue.closed_at or now, issue.number))
