"""Reports and settings files as events. Everything that a person typed is redacted on the way."""

from datetime import datetime
from pathlib import PurePosixPath

from cimend import policy
from cimend.errors import Problem
from cimend.events.catalogue import FailureDetected, JobsPassed, SettingsRead
from cimend.events.ci import Check, Job, Pull, Repository, Result, Run
from cimend.events.findings import Reading
from cimend.logs.reader import check_rules
from cimend.logs.redact import credentials, redact_text
from cimend.reports import Report
from cimend.values import derive_id

NAME_CHARACTERS = 200
ENVIRONMENT_CHARACTERS = 100_000


def run_of(report: Report, now: datetime) -> Run:
    return Run(
        provider="command",
        id=report.run_id,
        workflow=_name(report.workflow),
        branch=report.branch,
        commit=report.commit,
        created=min(report.started or now, now),  # a clock that runs ahead would outdate every later run
        uncommitted=report.uncommitted,
        pull=Pull(report.pull) if report.pull else None,
        url=report.url and redact_text(report.url),
    )


def passed(report: Report, repository: Repository, run: Run) -> JobsPassed:
    job, step = _job_and_step(report)
    return JobsPassed(repository, run, (Job(job, Result.PASSED, passed_steps=(step,)),))


def failed(
    report: Report, id: str, repository: Repository, run: Run, reading: Reading, log: str
) -> FailureDetected:
    name, step = _job_and_step(report)
    job = Job(
        name, Result.FAILED, failed_step=step, fingerprint=reading.fingerprint, log_lines=reading.log_lines
    )
    return FailureDetected(id, repository, run, job, reading, log, _check(report))


def settings_read(data: bytes | None) -> SettingsRead:
    try:
        settings = policy.parse(data or b"")
        check_rules(settings.rules, policy.FILE)
        if credentials((data or b"").decode(errors="ignore")):
            raise Problem(f"{policy.FILE}: it holds a credential, which cimend will not store; take it out")
    except Problem as problem:
        return SettingsRead(policy.RepositorySettings(), redact_text(str(problem))[:1000])
    return SettingsRead(settings)


def _check(report: Report) -> Check:
    directory = PurePosixPath(report.directory)
    if directory.is_absolute() or ".." in directory.parts:
        raise Problem("directory: must be relative, and inside the repository")
    if sum(len(name) + len(value) for name, value in report.environment.items()) > ENVIRONMENT_CHARACTERS:
        raise Problem(f"environment: larger than {ENVIRONMENT_CHARACTERS} characters")
    harmless = {
        name: value
        for name, value in report.environment.items()
        if redact_text(f"{name}={value}") == f"{name}={value}"
    }
    return Check(redact_text(report.command), str(directory), harmless)


def _job_and_step(report: Report) -> tuple[str, str]:
    step = _name(report.command if report.directory == "." else f"{report.command} in {report.directory}")
    return _name(report.job) if report.job else step, step


def _name(text: str) -> str:
    name = " ".join(redact_text(text).split())
    return name if len(name) <= NAME_CHARACTERS else f"{name[: NAME_CHARACTERS - 10]}… {derive_id(name)[:8]}"
