"""Filing one failure: its issue and its standing."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from cimend.config.settings import Settings
from cimend.events.catalogue import FailureDetected, RetryEvaluated
from cimend.events.enums import Label, Standing
from cimend_detector import flakes, lifecycle, matching
from cimend_detector.state import State, TrackedIssue, sighting_of


def evaluate(settings: Settings, state: State, failure: FailureDetected, now: datetime) -> RetryEvaluated:
    run, job = failure.run, failure.job
    scope = matching.scope_of(settings, run.branch, run.fork)
    outdated = lifecycle.is_over(settings, state, job, sighting_of(failure))
    filing = partial(
        RetryEvaluated,
        failure_id=failure.failure_id,
        scope=scope,
        feature_id=matching.feature_id(settings, run.branch, run.fork),
        outdated=outdated,
        set_aside=flakes.set_aside(settings, state, failure),
    )
    still_open = matching.open_issues(state, scope)
    earlier = matching.earlier_attempts(state, scope, failure, now)
    compared = (
        f"compared job {job.title!r}, step {job.failed_step!r} and {settings.duplicate_key} "
        f"{matching.failure_key(settings, job)} with {len(still_open)} open in {scope}"
    )

    # A late failure of a run that is over belongs to the issue that it had then, not to a new attempt.
    candidates = [*still_open, *reversed(earlier)] if outdated else still_open
    # The pull request of a fix is on a branch of its own, and so in another scope.
    claimed = [state.issues[claim.issue] for claim in state.claims if claim.commit == run.commit and not outdated]
    candidates = [*candidates, *(issue for issue in claimed if issue.fix_commit == run.commit and not issue.closed_at)]
    if duplicate := matching.duplicate_among(settings, state, candidates, job):
        fix_failed = run.commit == duplicate.fix_commit and not outdated
        return filing(
            issue=duplicate.number,
            forge_number=duplicate.state.forge_number,
            first_failure_id=duplicate.first_failure_id,
            standing=Standing.FIX_FAILED if fix_failed else Standing.DUPLICATE,
            why=f"{compared}: issue {duplicate.number} is the same"
            + (", and this is the commit that claimed to fix it" if fix_failed else ""),
        )

    resolved = [issue for issue in earlier if issue.label in (Label.PENDING_MERGE, Label.FIX_PENDING)]
    return filing(
        issue=state.next_number,
        first_failure_id=failure.failure_id,
        standing=Standing.RETRY if resolved else Standing.NEW,
        retry_of_issue=resolved[-1].number if resolved else None,
        retry_of_forge_number=resolved[-1].state.forge_number if resolved else None,
        attempt_count=1 + len(earlier) if resolved else 1,
        why=f"{compared}: none is the same; {_history(earlier, resolved)}",
    )


def _history(earlier: Sequence[TrackedIssue], resolved: Sequence[TrackedIssue]) -> str:
    if not earlier:
        return "no closed issue matches"
    if not resolved:
        return f"{len(earlier)} closed match, but none was labelled as resolved"
    return f"{len(earlier)} closed match, and issue {resolved[-1].number} was closed as {resolved[-1].label}"
