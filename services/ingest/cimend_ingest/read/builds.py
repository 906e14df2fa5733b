"""A build as events: one for each failure, one for the jobs that passed, and one for a cancelled re-run."""

import dataclasses
import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from cimend.api import reports
from cimend.checkers import versions
from cimend.core.errors import Problem
from cimend.core.values import derive_id
from cimend.events.catalogue import FailureDetected, JobsCancelled, JobsPassed
from cimend.events.ci import Job, Result
from cimend.events.findings import Reading
from cimend.events.ids import FailureId
from cimend.events.test_results import MAX_TESTS
from cimend.evidence import merge
from cimend.evidence.cleaning import Cleaner
from cimend.evidence.found import Evidence
from cimend.logs import reader, steps, text
from cimend.logs.redact import redact_text
from cimend_ingest.read import job_fixes
from cimend_ingest.records import Build, Fact, Failed, Source

MAX_LISTED_JOBS = 300


@dataclass(frozen=True)
class ReadBuild:
    facts: list[Fact]
    blobs: list[bytes]  # redacted logs and patches; the failures name them by digest


class _ReadLog(NamedTuple):
    failed: Failed
    reading: Reading
    log: bytes  # cleaned, as the baseline is
    baseline: bytes


def read(source: Source, build: Build) -> ReadBuild:
    """Every log is read first, so that each failure can say how the rest of its run went."""
    readings = [_read_log(source, failed) for failed in job_fixes.where_legs_agree(build.failed)]
    # A job that only gathers the results of others has nothing of its own to say.
    own = [each for each in readings if each.reading.errors or not each.failed.follows_failure]
    jobs = [_job(each.failed, each.reading) for each in own]
    finished = [job for job in (*jobs, *build.others) if job.result is not Result.NOT_RUN]
    facts, blobs = [], [each.log for each in own]
    for job, (failed, reading, log, baseline) in zip(jobs, own, strict=True):
        id, digest = FailureId(derive_id(source.key, failed.identity)), hashlib.sha256(log).hexdigest()
        rest = tuple(replace(other, flaky_tests=()) for other in finished if other is not job)[:MAX_LISTED_JOBS]
        detected = FailureDetected(id, source.repository, build.run, job, reading, digest, jobs=rest)
        detected = _with_job_fix(_with_context(detected, failed, log.decode(errors="replace"), baseline), failed)
        facts.append(Fact(id, detected))
        blobs += [failed.fix.patch] if failed.fix and detected.job_fix else []
    return ReadBuild([*facts, *_passed(source, build), *_cancelled(source, build)], blobs)


def _with_job_fix(detected: FailureDetected, failed: Failed) -> FailureDetected:
    if not failed.fix:
        return replace(detected, why_no_job_fix=redact_text(failed.why_no_fix))
    try:
        fix = job_fixes.checked(failed.fix, detected.run)
    except Problem as problem:
        return replace(detected, why_no_job_fix=str(problem))
    return replace(detected, job_fix=fix, merge=detected.merge or job_fixes.merge_of(fix.proof, detected.run))


def _with_context(detected: FailureDetected, failed: Failed, log: str, baseline: bytes) -> FailureDetected:
    """Adds how to run the check again, and what is known of where the failure comes from."""
    reading = detected.reading
    try:
        detected = replace(detected, check=failed.check(redact_text(failed.command) or reading.command, log))
    except Problem as problem:
        detected = replace(detected, why_no_check=redact_text(str(problem)))
    is_isolated = bool(reading.files) and all(_is_among(name, failed.suspects) for name in reading.files)
    upgrade = versions.upgrade(baseline.decode(errors="replace"), log, reading.tools) if baseline else ""
    return replace(detected, merge=failed.merge(log), is_isolated=is_isolated, checker_upgrade=upgrade)


def _is_among(name: str, paths: Collection[str]) -> bool:
    """A log names a file relative to its tool's folder, or by its absolute path."""
    return any(f"/{path}".endswith(f"/{name.removeprefix('./')}") or name.endswith(f"/{path}") for path in paths)


def _read_log(source: Source, failed: Failed) -> _ReadLog:
    log = text.clean(failed.log, failed.directory)
    baseline = text.clean(failed.baseline) if failed.baseline else None
    known = reader.Known(failed.command, failed.failing_line, baseline, source.settings.settings.rules)
    reading = merge.read(log, known, _evidence(log, known, failed))
    if run_id := _reported_as(log, failed, reading):
        failed = dataclasses.replace(failed, identity=run_id)
    return _ReadLog(failed, reading, log.data, baseline.data if baseline else b"")


def _evidence(log: text.Log, known: reader.Known, failed: Failed) -> Evidence:
    evidence = Cleaner(failed.directory)(failed.evidence)
    return merge.of_step(evidence, log, known) if evidence.findings and not failed.step_wrote_reports else evidence


def _reported_as(log: text.Log, failed: Failed, reading: Reading) -> str | None:
    """If `cimend run` has reported this very error, the failure takes the report's id, and so is not filed again."""
    if not reports.announced_in(log.data):
        return None
    step = steps.lay_out(log, failed.failing_line).failing
    first = max(step.first, reading.headline.number if reading.headline else 0)
    return reports.announced_in(b"\n".join(map(log.line, range(first, step.last + 1))))


def _job(failed: Failed, reading: Reading) -> Job:
    step = failed.job.failed_step or reading.step
    return replace(failed.job, failed_step=step, fingerprint=reading.fingerprint, log_lines=reading.log_lines)


def _passed(source: Source, build: Build) -> list[Fact]:
    passed = tuple(job for job in build.others if job.result is Result.PASSED)
    passed = _with_bounded_tests(passed)
    partly = {
        job.name for job in (*(each.job for each in build.failed), *build.others) if job.result is not Result.PASSED
    }
    whole = tuple(sorted({job.name for job in passed} - partly)) if build.is_whole else ()
    return (
        [Fact(_id(source, build, "passed"), JobsPassed(source.repository, build.run, passed, whole))] if passed else []
    )


def _with_bounded_tests(jobs: Sequence[Job]) -> tuple[Job, ...]:
    """All of a run's passed jobs go into one event, which must fit into one message."""
    share = max(MAX_TESTS // (sum(bool(job.flaky_tests) for job in jobs) or 1), 1)
    return tuple(replace(job, flaky_tests=job.flaky_tests[:share]) for job in jobs)


def _cancelled(source: Source, build: Build) -> list[Fact]:
    """Only a re-run matters, since a failure may be waiting for its result."""
    not_run = tuple(job for job in build.others if job.result is Result.NOT_RUN)
    if not build.run.is_rerun or (not not_run and (build.failed or build.others)):
        return []
    return [Fact(_id(source, build, "cancelled"), JobsCancelled(source.repository, build.run, not_run))]


def _id(source: Source, build: Build, what: str) -> str:
    return derive_id(source.key, build.run.provider, build.run.id, build.run.attempt, what)
