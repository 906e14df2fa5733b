"""The two comparisons: with open issues for a duplicate, then with closed ones for a retry."""

import re
from datetime import datetime

from cimend.config.settings import DuplicateKey, Settings
from cimend.events.catalogue import FailureDetected
from cimend.events.ci import Job, head_of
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
    # Other automation's issues have no fingerprint, so for them the job and the step must do.
    unknown = settings.duplicate_key is DuplicateKey.FINGERPRINT and not all(keys)
    return same_step and (keys[0] == keys[1] or unknown or state.tests.differ_only_in_flakes(settings, one, other))


def open_issues(state: State, scope: str) -> list[TrackedIssue]:
    return [issue for issue in state.active_in(scope) if not issue.closed_at]


def earlier_attempts(state: State, scope: str, failure: FailureDetected, now: datetime) -> list[TrackedIssue]:
    """Closed issues of the same job and step, the one closed last at the end."""
    on_default_branch = is_on_default_branch(failure)
    issues = [state.issues[n] for n in state.closed.get(lineage(scope, failure.job, on_default_branch), ())]
    if on_default_branch:
        issues = [issue for issue in issues if now - (issue.closed_at or now) <= DEFAULT_BRANCH_MEMORY]
    return sorted(issues, key=lambda issue: (issue.closed_at or now, issue.number))
