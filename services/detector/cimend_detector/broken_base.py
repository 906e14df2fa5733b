"""A failure that the base branch has too is not a pull request's fault."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from cimend.config.settings import Settings
from cimend.events.catalogue import FailureDetected, IssueSuppressed
from cimend.events.ci import Job
from cimend.events.enums import Label, Standing
from cimend.events.findings import Suppression
from cimend_detector.lifecycle import later_pass
from cimend_detector.matching import scope_of
from cimend_detector.state import Sighting, State, TrackedIssue, lineage, position_of, sighting_of

MAX_ALIKE = 400


def suppression_for(
    settings: Settings, state: State, failure: FailureDetected, own: TrackedIssue | None
) -> Suppression | None:
    base = sighting_of(failure).base
    if not base or failure.reading.passing:  # a fault of the network is nobody's commit
        return None
    # The legs of one commit are suppressed together or not at all.
    run, legs = failure.run, own.sightings if own else ()
    here = [
        sighting_of(failure),
        *(seen for seen in legs if (seen.head, seen.position.commit) == (run.head, run.commit)),
    ]
    for issue in (*_alike(state, failure.job), *_fixed_since(settings, state, failure, base)):
        if issue != own and _can_explain(issue) and _covers(issue, base, here) and _is_same(issue, failure):
            return _suppression_by(issue, base)
    for issue in _alike_but_for_flakes(settings, state, failure.job, state.active_in(scope_of(settings, base, None))):
        if issue != own and _can_explain(issue) and _covers(issue, base, ()):
            return _suppression_by(issue, base)
    if not (own and own.suppression and own.suppressed_as is Standing.BASE_BROKEN):
        return None
    # The base may have been fixed since, and this branch not updated.
    blamed = state.issues.get(own.suppression.issue)
    is_fixed = blamed and blamed.label in (Label.PENDING_MERGE, Label.FIX_PENDING)
    return own.suppression if blamed and is_fixed and _covers(blamed, own.suppression.base, here) else None


def suppress_dependants(
    settings: Settings, state: State, failure: FailureDetected, own: TrackedIssue
) -> Iterator[IssueSuppressed]:
    """Suppresses the issues of branches that failed in this way before their base's failure arrived."""
    run, fixed = failure.run, later_pass(state, failure.job, sighting_of(failure))
    was_flake = fixed and fixed.repeats(position_of(run))
    if failure.reading.passing or run.uncommitted or not _can_explain(own) or was_flake:
        return
    head = run.head
    built_on_it = (each for each in state.issues.open.values() if each.sightings and each.sightings[0].base == head)
    twins = {issue.number: issue for issue in _alike_but_for_flakes(settings, state, failure.job, built_on_it)}
    for issue in ({issue.number: issue for issue in _alike(state, failure.job)} | twins).values():
        is_built_on_it = {seen.base for seen in issue.sightings} == {run.head}
        is_in_time = not fixed or all(seen.position.order < fixed.order for seen in issue.sightings)
        is_new = issue.number != own.number and issue.suppressed_as is not Standing.BASE_BROKEN
        is_all = issue.number in twins or (_is_same(issue, failure) and _covers(own, run.head, issue.sightings))
        if is_built_on_it and is_in_time and is_new and is_all:
            yield IssueSuppressed(issue.number, _suppression_by(own, run.head))


def _can_explain(issue: TrackedIssue) -> bool:
    return issue.suppressed_as is not Standing.FLAKY and not issue.left_out


def _alike(state: State, job: Job) -> list[TrackedIssue]:
    return [issue for number in state.alike.get(job.fingerprint, ()) if not (issue := state.issues[number]).label]


def _alike_but_for_flakes(
    settings: Settings, state: State, job: Job, issues: Iterable[TrackedIssue]
) -> list[TrackedIssue]:
    """The same tests really fail in these, so their errors need not be counted."""
    if not state.tests.can_compare(job):
        return []
    unresolved = (issue for issue in issues if not issue.label and not issue.closed_at)
    alike = (issue for issue in unresolved if state.tests.differ_only_in_flakes(settings, job, issue.job))
    return sorted(alike, key=lambda issue: issue.number)


def _fixed_since(settings: Settings, state: State, failure: FailureDetected, base: str) -> list[TrackedIssue]:
    """Returns the base's issues that were fixed only after this run began."""
    numbers = state.closed.get(lineage(scope_of(settings, base, None), failure.job, on_default_branch=True), ())
    fixed = [issue for number in numbers if (issue := state.issues[number]).label is Label.PENDING_MERGE]
    return [issue for issue in fixed if issue.closed_at and issue.closed_at > failure.run.created]


def _covers(issue: TrackedIssue, base: str, others: Iterable[Sighting]) -> bool:
    """Whether the base has at least as many errors. A fingerprint does not count them, so a branch may add some."""
    most = max((seen.errors or 0 for seen in others), default=0)
    there = (seen for seen in issue.sightings if seen.head == base and not seen.uncommitted)
    return any(seen.errors is None or seen.errors >= most for seen in there)


def _is_same(issue: TrackedIssue, failure: FailureDetected) -> bool:
    job = failure.job
    return failure.reading.has_headline or (issue.job.name, issue.job.failed_step) == (job.name, job.failed_step)


def _suppression_by(issue: TrackedIssue, base: str) -> Suppression:
    if issue.suppression and issue.suppressed_as is Standing.BASE_BROKEN:  # a stack of pull requests
        return issue.suppression
    return Suppression(
        Standing.BASE_BROKEN, f"It fails in the same way on {base}.", issue.number, issue.state.forge_number, base
    )


def note(state: State, issue: TrackedIssue) -> State:
    """Updates the index by fingerprint, after the issue was opened or closed."""
    if not (fingerprint := issue.job.fingerprint):
        return state
    numbers = [number for number in state.alike.get(fingerprint, ()) if number != issue.number]
    if not issue.closed_at:
        # The default branch's goes first, so that it is found first and dropped last.
        numbers.insert(0 if issue.on_default_branch else len(numbers), issue.number)
    if len(numbers) > MAX_ALIKE:
        del numbers[MAX_ALIKE // 2]
    alike = state.alike.set(fingerprint, tuple(numbers))
    return replace(state, alike=alike if numbers else alike.delete(fingerprint))
