"""A report of `cimend run`, as a build of one job."""

import re
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import PurePosixPath

from msgspec.structs import replace

from cimend.api.reports import Report
from cimend.core.errors import Problem
from cimend.core.values import derive_id
from cimend.events.ci import Check, Job, Pull, Result, Run
from cimend.events.ids import ForgeNumber
from cimend.evidence.cleaning import Cleaner
from cimend.evidence.found import Evidence
from cimend.logs.redact import redact_text
from cimend_ingest.records import Build, Failed, SentFix

NAME_CHARACTERS = 200
ENVIRONMENT_CHARACTERS = 100_000


def build_of(report: Report, run: Run, *, is_local: bool) -> Build:
    # A job's variables describe a machine that the fixer is not on.
    check = _check(report) if is_local else replace(_check(report), environment={})
    if (leg := _name(report.leg or "")) and not report.job:
        raise Problem("leg: give the job's name too, which is the same for all of its legs")
    # Legs that fail alike share an issue, though each may give the command arguments of its own.
    command = _without_arguments(report.command) if leg else report.command
    step = _name(command if report.directory == "." else f"{command} in {report.directory}")
    name = _name(report.job) if report.job else step
    if report.passed:
        flaky = Cleaner()(Evidence(report.evidence.flaky)).tests
        return Build(run, others=[Job(name, Result.PASSED, leg, (step,), flaky_tests=flaky)], is_whole=False)
    job, directory = (
        Job(name, Result.FAILED, leg, failed_step=step),
        str(PurePosixPath(report.path or "/", report.directory)),
    )
    fix = SentFix(report.fix.patch, report.fix.proof, is_reported=True) if report.fix and not is_local else None
    failed = Failed(
        report.run_id,
        job,
        report.log.encode(),
        report.command,
        directory,
        check=lambda *_: check,
        fix=fix,
        evidence=report.evidence,
        step_wrote_reports=True,
    )
    return Build(run, [failed], is_whole=False)


def run_of(report: Report) -> Run:
    now = datetime.now(UTC)
    return Run(
        provider="command",
        id=report.run_id,
        workflow=_name(report.workflow),
        branch=report.branch,
        commit=report.commit,
        created=min(report.started or now, now),  # a clock that runs ahead would outdate every later run
        uncommitted=report.uncommitted,
        pull=Pull(ForgeNumber(report.pull)) if report.pull else None,
        url=report.url and redact_text(report.url),
    )


def _check(report: Report) -> Check:
    directory = PurePosixPath(report.directory)
    if directory.is_absolute() or ".." in directory.parts:
        raise Problem("directory: must be relative, and inside the repository")
    if sum(len(name) + len(value) for name, value in report.environment.items()) > ENVIRONMENT_CHARACTERS:
        raise Problem(f"environment: larger than {ENVIRONMENT_CHARACTERS} characters")
    harmless = {
        name: value for name, value in report.environment.items() if redact_text(f"{name}={value}") == f"{name}={value}"
    }
    return Check(redact_text(report.command), str(directory), harmless)


def _without_arguments(command: str) -> str:
    """The program and the plain words after it, such as "ruff check", "npm run lint" or "python -m pytest"."""
    program, *words = command.split() or [""]
    return " ".join([program, *takewhile(re.compile(r"[A-Za-z][A-Za-z:_-]*|-m").fullmatch, words[:2])])


def _name(text: str) -> str:
    name = " ".join(redact_text(text).split())
    return name if len(name) <= NAME_CHARACTERS else f"{name[: NAME_CHARACTERS - 10]}… {derive_id(name)[:8]}"
