"""An issue's label and closure, worked out from the newest result of every job and branch where it was seen."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from cimend.config.settings import Settings
from cimend.events.catalogue import IssueClosed, IssueLabelled
from cimend.events.ci import Job
from cimend.events.enums import Closure, Label, Standing
from cimend_detector.matching import fails_alike
from cimend_detector.state import EVERY_LEG, Ending, RunPosition, Sighting, State, TrackedIssue, result_key

_WHY = {
    Label.PENDING_MERGE: "its job passed in a later run",
    Label.FIX_PENDING: "on a later commit its step ran without this failure, in every leg that had it",
    Label.FLAKY: "its job passed on the very commit on which it had failed",
    None: "the failure came back",
    Closure.PASSED: "its job passed, and there is no pull request to wait for",
    Closure.MERGED: "its pull request was merged",
    Closure.ABANDONED: "its pull request was closed without a merge",
    Closure.BRANCH_DELETED: "its branch was deleted",
}


def later_pass(state: State, job: Job, seen: Sighting) -> RunPosition | None:
    # A pass of the whole job also answers for a leg that has left the matrix since.
    passes = (state.passes.get(result_key(seen.head, seen.workflow, job.name, leg)) for leg in (seen.leg, EVERY_LEG))
    # Once its pull request has ended, what the branch does next says nothing about it.
    ending = ending_of(state, seen)
    later = (position for position in passes if position and position.order > seen.position.order)
    return next((position for position in later if not ending or _precedes(position, ending)), None)


def is_gone(settings: Settings, state: State, job: Job, seen: Sighting) -> bool:
    """The job still fails on a later commit, but its step ran without this failure."""
    latest = state.failures.get(result_key(seen.head, seen.workflow, job.name, seen.leg))
    if not latest or not latest[0].follows(seen.position):
        return False
    if (ending := ending_of(state, seen)) and not _precedes(latest[0], ending):
        return False
    now = latest[1]
    if now.failed_step == job.failed_step:
        return not fails_alike(settings, state, now, job) and not state.tests.may_hide(settings, now, job)
    return job.failed_step in now.passed_steps


def ending_of(state: State, seen: Sighting) -> Ending | None:
    # Deleting a branch closes its pull request too, and only that event says whether it was merged.
    endings = state.endings.get(seen.head), None if seen.position.pull else state.deletions.get(seen.head)
    return next((ending for ending in endings if ending and _precedes(seen.position, ending)), None)


def _precedes(position: RunPosition, ending: Ending) -> bool:
    # A run created after the end belongs to a reopened pull request, or to the branch's next one.
    return position.order[0] <= ending.at or (ending.closure is Closure.MERGED and position.pull == ending.pull)


def is_over(settings: Settings, state: State, job: Job, seen: Sighting) -> bool:
    return bool(later_pass(state, job, seen) or ending_of(state, seen) or is_gone(settings, state, job, seen))


def label_for(settings: Settings, state: State, issue: TrackedIssue) -> Label | None:
    # A branch that has ended is left out while the failure is still on another.
    sightings = [seen for seen in issue.sightings if not ending_of(state, seen)] or issue.sightings
    failing = [seen for seen in sightings if not later_pass(state, issue.job, seen)]
    if not failing:
        return Label.FLAKY if is_flaky(state, issue, sightings) else Label.PENDING_MERGE
    if all(is_gone(settings, state, issue.job, seen) for seen in failing):
        return Label.FIX_PENDING
    return None


def is_flaky(state: State, issue: TrackedIssue, sightings: Sequence[Sighting]) -> bool:
    """A pass after a broken base or an outage proves no flake, since those change a commit's result too."""
    if issue.label is Label.FLAKY or (issue.suppression and issue.suppression.standing is not Standing.FLAKY):
        return issue.label is Label.FLAKY
    return any((passed := later_pass(state, issue.job, seen)) and passed.repeats(seen.position) for seen in sightings)


def closure_for(state: State, issue: TrackedIssue, now: datetime) -> tuple[Closure, datetime] | None:
    endings = []
    for seen in issue.sightings:
        if ending := ending_of(state, seen):
            endings.append(ending)
        elif not (passed := later_pass(state, issue.job, seen)) or passed.pull or seen.position.pull:
            return None
    if not endings:
        return Closure.PASSED, now
    closures = {ending.closure for ending in endings}
    closure = next(each for each in (Closure.MERGED, Closure.ABANDONED, Closure.BRANCH_DELETED) if each in closures)
    return closure, max(ending.at for ending in endings)


def advance(
    settings: Settings, state: State, issue: TrackedIssue, now: datetime, *, seen_again: bool
) -> Iterator[IssueLabelled | IssueClosed]:
    label = label_for(settings, state, issue)
    # A run that stops before the step proves nothing, so only the failure's return takes a label away.
    if label is not issue.label and (label or seen_again):
        yield IssueLabelled(issue.number, label, _WHY[label])
    if not issue.closed_at and (closing := closure_for(state, issue, now)):
        closure, at = closing
        yield IssueClosed(issue.number, closure, at, _WHY[closure])
