"""A job that fails and then passes in attempts of one run is flaky. Its failure is remembered for a while."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from immutables import Map
from msgspec.structs import replace

from cimend.config import scope
from cimend.config.settings import Settings
from cimend.events import catalogue as ev
from cimend.events.ci import Job
from cimend.events.enums import Closure, Standing
from cimend.events.findings import SetAside, Suppression
from cimend.events.fingerprints import is_older
from cimend.events.ids import IssueNumber
from cimend_detector.lifecycle import later_pass
from cimend_detector.state import Flake, Outline, State, TrackedIssue, outline_of, position_of, result_key, run_group

RETURNING = 2  # once it has been proved flaky so often, its next appearance opens an issue
LONGEST_MEMORY = timedelta(days=90)  # the most that `flake_days` may be
PROOFS_KEPT = 20


def suppression_for(
    settings: Settings, state: State, failure: ev.FailureDetected, now: datetime
) -> tuple[Suppression | None, list[ev.AnyEvent]]:
    """Also returns the event that opens the flake's incident, if that is due."""
    if scope.ignore_reason(state.ignore, failure):
        return None, []
    if not (flake := _known(settings, state, failure, now)):
        if _is_all(count := len(state.tests.among(settings, failure)), failure):
            which = (
                "The test that failed is a known flake" if count == 1 else f"All {count} failed tests are known flakes"
            )
            return Suppression(Standing.FLAKY, f"{which}."), []
        same_commit = Suppression(Standing.FLAKY, "The job has passed on this very commit.")
        return same_commit if passed_in_same_run(state, failure) else None, []
    why = f"It is a known flake: it has failed like this and then passed on the same commit {_times(flake.times)}."
    if flake.tracker:
        return Suppression(Standing.FLAKY, why, flake.tracker, state.issues[flake.tracker].state.forge_number), []
    if flake.times < RETURNING:
        return Suppression(Standing.FLAKY, why), []
    number = state.next_number
    return Suppression(Standing.FLAKY, why, number), [ev.IncidentOpened(number, Standing.FLAKY, failure, why)]


def set_aside(settings: Settings, state: State, failure: ev.FailureDetected) -> tuple[SetAside, ...]:
    """The known flakes that failed beside other tests or errors. With no others, the whole failure is a flake."""
    known = state.tests.among(settings, failure)
    return () if _is_all(len(known), failure) else known


def _is_all(flakes: int, failure: ev.FailureDetected) -> bool:
    return 0 < flakes == len(failure.reading.failed_tests) and not failure.reading.has_other_errors


def suppress_others(settings: Settings, state: State, proved: Sequence[IssueNumber]) -> Iterator[ev.IssueSuppressed]:
    """Suppresses the issues of branches that failed in this way before it was known to be a flake."""
    for flake in (state.issues[number] for number in proved if settings.flake_days):
        for other in (state.issues[n] for n in state.alike.get(flake.job.fingerprint, ()) if n not in proved):
            is_its_dependant = other.suppression and other.suppression.issue == flake.number
            is_twin = not other.suppression and flake.has_headline and key_of(other.job) == key_of(flake.job)
            if not other.label and (is_its_dependant or is_twin):
                why = "It is a known flake: it has failed like this and then passed on the same commit."
                yield ev.IssueSuppressed(other.number, Suppression(Standing.FLAKY, why))


def passed_in_same_run(state: State, failure: ev.FailureDetected) -> bool:
    run, job = failure.run, failure.job
    passed = state.passes.get(result_key(run.head, run_group(run), job.name, job.leg))
    return passed is not None and passed.repeats(position_of(run))


def _known(settings: Settings, state: State, failure: ev.FailureDetected, now: datetime) -> Flake | None:
    flake = state.flakes.get(_stored_key(state, failure.job, outline_of(failure.reading)))
    return flake if flake and now - flake.last < timedelta(days=settings.flake_days) else None


def expire(settings: Settings, state: State, now: datetime) -> Iterator[ev.IssueClosed]:
    for tracker, key in sorted(state.trackers.items()):
        if key not in state.flakes or now - state.flakes[key].last >= timedelta(days=settings.flake_days):
            yield ev.IssueClosed(tracker, Closure.CLEARED, now, f"it has not flaked for {settings.flake_days} days")


def key_of(job: Job) -> str:
    return "\n".join((job.name, job.failed_step, job.fingerprint))


def _stored_key(state: State, job: Job, outline: Outline) -> str:
    """A flake whose log could not be read again after an upgrade goes by its step and outline, until proved anew."""
    if (own := key_of(job)) in state.flakes:
        return own
    step = own.removesuffix(job.fingerprint)
    older = (key for key in state.flakes if key.startswith(step) and is_older(key[len(step) :], job.fingerprint))
    fitting = (key for key in older if state.flakes[key].outline.fits(outline))
    return max(fitting, key=lambda key: (state.flakes[key].last, key), default=own)


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"


def note(state: State, issue: TrackedIssue, now: datetime) -> State:
    """Only a proved flake extends the memory, so a real break that looks the same is noticed in the end."""
    passes = ((seen, later_pass(state, issue.job, seen)) for seen in issue.sightings)
    tests = {id for seen, passed in passes if passed and passed.repeats(seen.position) for id in seen.tests}
    state = replace(state, tests=state.tests.prove(sorted(tests), now))
    if not issue.has_headline:
        return state
    kept = {key: flake for key, flake in state.flakes.items() if flake.tracker or now - flake.last < LONGEST_MEMORY}
    key, flake = key_of(issue.job), kept.pop(_stored_key(state, issue.job, issue.outline), None) or Flake(now, 0)
    proofs = (*flake.issues[1 - PROOFS_KEPT :], issue.number)
    kept[key] = Flake(now, flake.times + 1, flake.tracker, proofs, issue.outline)
    trackers = state.trackers.set(flake.tracker, key) if flake.tracker else state.trackers
    return replace(state, flakes=Map(kept), trackers=trackers)


def track(state: State, opened: ev.IncidentOpened) -> State:
    key = _stored_key(state, opened.example.job, outline_of(opened.example.reading))
    flakes = state.flakes.set(key, replace(state.flakes[key], tracker=opened.issue))
    return replace(state, flakes=flakes, trackers=state.trackers.set(opened.issue, key))


def untrack(state: State, issue: IssueNumber) -> State:
    """Whoever closed its issue has dealt with it, so the same failure is a real one from now on."""
    if issue not in state.trackers:
        return state
    if state.issues[issue].state.closure is Closure.BY_PERSON:
        state = replace(state, tests=state.tests.forget(state.issues[issue].job))
    key = state.trackers[issue]  # which two trackers share, if a newer reader has found their flakes to be one
    known = state.flakes.delete(key) if key in state.flakes else state.flakes
    return replace(state, flakes=known, trackers=state.trackers.delete(issue))
