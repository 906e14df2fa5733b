"""Moving issues, flakes and outages to the fingerprints of a newer log reader.

It goes by issue and not by fingerprint, since failures that shared an old one may each get their own.
"""

from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from cimend.events.catalogue import FailuresReread
from cimend.events.ci import Job
from cimend.events.ids import IssueNumber
from cimend_detector import broken_base, flakes
from cimend_detector.flaky_tests import key_of
from cimend_detector.state import Flake, State, TrackedIssue


def after_rereading(state: State, event: FailuresReread) -> State:
    rereads = [each for each in event.failures if each.fingerprint]
    # Ingest could not know the issue of a failure that was still waiting to be filed.
    opened_by = {issue.first_failure_id: number for number, issue in state.issues.open.items()}
    by_issue = {opened_by[each.failure_id]: each for each in rereads if each.failure_id in opened_by}
    by_issue |= {each.issue: each for each in rereads if each.issue}
    jobs: dict[IssueNumber, Job] = {}
    for number, reread in sorted(by_issue.items()):
        if issue := state.issues.get(number):
            jobs[number] = replace(issue.job, fingerprint=reread.fingerprint, log_lines=reread.log_lines)
            # The new reader may count more errors in the same log, and a base must still cover its branches.
            counted = (
                s if s.errors is None else replace(s, errors=max(s.errors, reread.errors)) for s in issue.sightings
            )
            state = with_job(state, replace(issue, sightings=tuple(counted)), jobs[number])
    for key, flake in sorted(state.flakes.items()):
        state = _move_flake(state, key, flake, jobs)
    return state


def with_job(state: State, issue: TrackedIssue, job: Job) -> State:
    """Gives the issue's job another fingerprint, in the issue and in everything that is indexed by it."""
    moved, was, number = replace(issue, job=job), issue.job.fingerprint, issue.number
    alike, closed, tests, outage = state.alike, state.closed, state.tests, state.outage
    if number in (numbers := alike.get(was, ())):
        rest = tuple(each for each in numbers if each != number)
        alike = alike.set(was, rest) if rest else alike.delete(was)
    if number in (numbers := closed.get(issue.lineage, ())) and moved.lineage != issue.lineage:
        closed = closed.set(issue.lineage, tuple(each for each in numbers if each != number))
        closed = closed.set(moved.lineage, (*closed.get(moved.lineage, ()), number))
    if (ids := tests.failed.get(key_of(issue.job))) is not None and key_of(job) not in tests.failed:
        tests = replace(tests, failed=tests.failed.set(key_of(job), ids, state.failures_in_use))
    if outage and outage.kind == was and issue.suppression and issue.suppression.issue == outage.issue:
        outage = replace(outage, kind=job.fingerprint)
    recent = tuple(
        replace(each, kind=job.fingerprint) if (each.issue, each.kind) == (number, was) else each
        for each in state.recent
    )
    state = replace(state, alike=alike, closed=closed, tests=tests, outage=outage, recent=recent)
    return broken_base.note(replace(state, issues=state.issues.put(moved)), moved)


def _move_flake(state: State, old_key: str, flake: Flake, jobs: Mapping[IssueNumber, Job]) -> State:
    """A flake follows the issues that proved it. Its tracker, and proofs whose logs are gone, go with the newest."""
    proofs = [(number, flakes.key_of(jobs[number])) for number in flake.issues if number in jobs]
    if not proofs:
        return state
    newest, counts = jobs[proofs[-1][0]], Counter(key for _, key in proofs)
    counts[flakes.key_of(newest)] += flake.times - len(proofs)
    known, trackers = state.flakes.delete(old_key), state.trackers
    for key, times in counts.items():
        same = known.get(key) or Flake(flake.last, 0)
        tracker = same.tracker or (flake.tracker if key == flakes.key_of(newest) else None)
        issues = sorted({*same.issues, *(number for number, each in proofs if each == key)})[-flakes.PROOFS_KEPT :]
        last, outline = max(same.last, flake.last), state.issues[issues[-1]].outline
        known = known.set(key, Flake(last, same.times + times, tracker, tuple(issues), outline))
    if flake.tracker:
        trackers = trackers.set(flake.tracker, flakes.key_of(newest))
        state = with_job(state, state.issues[flake.tracker], newest)
    return replace(state, flakes=known, trackers=trackers)
