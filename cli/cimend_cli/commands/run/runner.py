"""What `cimend run` does: run a check, report it, and follow its failure to an outcome."""

import asyncio
import sys
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import Any

from cimend.api import reports
from cimend.api.reports import Receipt, Report, ReportedFix
from cimend.core import processes
from cimend.core.errors import Problem, describe
from cimend.core.git import Git, as_text
from cimend.events.enums import Reason
from cimend.evidence.found import Evidence
from cimend.logs import encoding
from cimend.logs.clip import Clip
from cimend.logs.redact import redact_command, redact_text, redact_values
from cimend.projections import failure_history
from cimend.projections.failure_history import FailureHistory, Status
from cimend_cli.commands.inherited import inherited
from cimend_cli.commands.repair import REPAIR_SECONDS
from cimend_cli.commands.repair.first_run import Options, first_run
from cimend_cli.commands.run import check_environment, ci_variables
from cimend_cli.commands.run.checkout import Checkout
from cimend_cli.commands.run.report_files import ReportFiles
from cimend_cli.embedded.data_dir import Address
from cimend_cli.server import client
from cimend_cli.server.client import Client
from cimend_cli.terminal.console import notes
from cimend_cli.terminal.job_output import say
from cimend_cli.terminal.output import QUIET, Output

LOG_BYTES = 10 << 20
FILING_SECONDS = 60
NOT_EXECUTABLE, NOT_FOUND = 126, 127


@dataclass(frozen=True)
class Invocation:
    command: Sequence[str]
    directory: Path
    environment: Mapping[str, str]
    job: str | None = None
    wait: bool | None = None  # None means wait, except in CI
    apply: bool = False
    timeout: float = 1800
    repository: str | None = None
    repairs: bool = False
    config: Path | None = None
    leg: str | None = None
    reports: Sequence[str] = ()  # globs


@dataclass(frozen=True)
class _Ran:
    status: int
    log: bytes
    evidence: Evidence
    fix: ReportedFix | None = None


async def run(
    invocation: Invocation, server: Callable[[], AbstractAsyncContextManager[Address]], output: Output
) -> tuple[int, dict[str, Any]]:
    """Returns the command's exit status and the result for `--format json`. An error in cimend is only a warning."""
    checkout: Checkout | Exception
    preparing = asyncio.create_task(asyncio.to_thread(_prepare_to_report, invocation.environment))
    try:
        git = Git(invocation.directory, inherited(invocation.environment))  # it may run hooks
        # Before the command, which may change files.
        checkout = await Checkout.capture(git)
    except (Problem, OSError) as problem:
        checkout = problem
    root = None if isinstance(checkout, Exception) else checkout.git.directory
    files = ReportFiles.before_check(invocation.directory, invocation.reports, root)
    started = datetime.now(UTC)
    try:
        ran = await (_execute_and_repair if invocation.repairs else _execute)(invocation, files, output)
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        hint = "; for a line of shell, use sh -c '…'" if " " in invocation.command[0] else ""
        program = redact_text(redact_values(invocation.command[0], invocation.environment))
        return _warn(
            NOT_FOUND if missing else NOT_EXECUTABLE,
            {"passed": False},
            f"{program}: {'command not found' if missing else error.strerror}{hint}",
        )

    status = ran.status
    result: dict[str, Any] = {"passed": status == 0}
    if isinstance(checkout, Exception):
        return _warn(status, result, f"{checkout}, so the check was not reported")
    try:
        checkout = await checkout.after_check() if status else checkout
        environment = await preparing
        async with server() as address, client.connect(address) as api:
            if api.reports_for and not invocation.repository and not _repository_of_build(invocation.environment):
                invocation = replace(invocation, repository=api.reports_for)
            report = _report(invocation, checkout, environment, started, ran)
            receipt = await api.report(report)
            if receipt.failure_id and report.repository:
                say(reports.announcement(report.run_id))
            for warning in receipt.warnings:
                notes.warn(warning)
            if receipt.failure_id:
                result["failure_id"] = receipt.failure_id
                history = await _follow_failure(invocation, checkout, api, receipt, output, result)
                if history and (named := invocation.repository) and not history.on_github:
                    notes.warn(f"the server watches no repository, so this went to the checkout and not to {named}")
                if history and address.transient and not history.ended:
                    notes.warn("no server is running, so the rest waits until cimend next starts; or give --wait")
    except Exception as error:
        return _warn(status, result, describe(error))
    return status, result


def _prepare_to_report(environment: Mapping[str, str]) -> dict[str, str]:
    """Does the slow imports and compiles the patterns while the check runs. Returns the variables for the report."""
    for module in ("httpcore", "anyio._backends._asyncio"):
        with suppress(ImportError):
            import_module(module)
    return check_environment.passed_on(environment)


def _warn(status: int, result: dict[str, Any], message: str) -> tuple[int, dict[str, Any]]:
    notes.warn(message)
    return status, {**result, "error": message}


async def _execute(invocation: Invocation, files: ReportFiles, output: Output) -> _Ran:
    process, pipe = await processes.start_merged(
        invocation.command, cwd=invocation.directory, env=inherited(invocation.environment)
    )
    log, screen = Clip(LOG_BYTES), sys.stderr if output.as_json else sys.stdout
    transcode = encoding.Transcoder()  # before it is clipped, which goes by UTF-8's line breaks

    def tee(chunk: bytes) -> None:
        log.add(transcode(chunk))
        with suppress(BrokenPipeError):
            screen.buffer.write(chunk)
            screen.buffer.flush()

    status = await processes.pump(process, pipe, tee)
    log.add(transcode(b"", final=True))
    return _Ran(status, log.contents(), files.read(invocation.environment))


async def _execute_and_repair(invocation: Invocation, files: ReportFiles, output: Output) -> _Ran:
    given = invocation.command, invocation.directory, invocation.environment, output.as_json
    async with first_run(options := Options(*given, False, REPAIR_SECONDS, config=invocation.config)) as first:
        fix, evidence = None, files.read(invocation.environment)  # before a repair runs the check again
        try:
            if first.finished.status:
                from cimend_cli.commands.repair import in_place, results

                results.describe(outcome := await in_place.repair_after(first, options))
                fix = ReportedFix(outcome.patch, outcome.proof) if outcome.proof else None
        except Exception as error:
            notes.warn(describe(error))
    return _Ran(first.finished.status, first.finished.output, evidence, fix)


def _repository_of_build(environment: Mapping[str, str]) -> str | None:
    """Returns CI's repository name, but only for a remote server: a local one works on the checkout itself."""
    build = ci_variables.current_build(environment)
    return build.repository if build and environment.get("CIMEND_URL") else None


def _report(
    invocation: Invocation, checkout: Checkout, environment: dict[str, str], started: datetime, ran: _Ran
) -> Report:
    environ = invocation.environment
    build = ci_variables.current_build(environ) or ci_variables.Build()
    repository = invocation.repository or _repository_of_build(environ)
    return Report(
        run_id=uuid.uuid4().hex,
        path=str(checkout.git.directory),
        branch=build.branch or checkout.branch or "HEAD",
        repository=repository,
        commit=(build.commit or checkout.head) if repository else checkout.commit,
        uncommitted=checkout.uncommitted,
        command=redact_command(invocation.command, environ),
        directory=checkout.directory,
        environment=environment,
        started=started,
        passed=ran.status == 0,
        log=redact_values(encoding.decode(ran.log), environ) if ran.status else "",
        workflow=build.workflow or "cimend run",
        job=as_text(invocation.job or build.job or "") or None,
        leg=as_text(invocation.leg or build.leg or "") or None,
        pull=build.pull,
        url=build.url,
        fix=ran.fix,
        evidence=ran.evidence if ran.status else Evidence(ran.evidence.flaky),
    )


async def _follow_failure(
    invocation: Invocation,
    checkout: Checkout,
    api: Client,
    receipt: Receipt,
    output: Output,
    result: dict[str, Any],
) -> FailureHistory | None:
    """Follows the failure's progress, updating `result` as it goes so that it is printed even after an error."""
    in_ci = bool(invocation.repository or ci_variables.current_build(invocation.environment))
    wait = invocation.apply or (not in_ci if invocation.wait is None else invocation.wait)
    loop = asyncio.get_running_loop()
    deadline, history = loop.time() + invocation.timeout, None
    try:
        with output.stages() as show:
            async with (
                asyncio.timeout(min(FILING_SECONDS, invocation.timeout)) as limit,
                aclosing(api.follow(receipt)) as updates,
            ):
                async for history in updates:
                    show(history)
                    result.update(failure_history.summarise(history))
                    if history.filing and not wait:
                        break
                    if history.filing:
                        limit.reschedule(deadline)
    except TimeoutError:
        raise Problem(f"stopped waiting; the failure is stored, as {receipt.failure_id}") from None
    finally:
        if history:
            ci_variables.write_outputs(invocation.environment, history)
    if history and history.ended:
        await _show_outcome(history, invocation.apply, checkout, api, output, result)
    return history


async def _show_outcome(
    history: FailureHistory, apply: bool, checkout: Checkout, api: Client, output: Output, result: dict[str, Any]
) -> None:
    fix = result["fix"]
    if history.answered_as:
        if earlier := await api.ended_failure(history.answered_as):
            result["earlier"] = {key: earlier[key] for key in ("failure_id", "status", "route", "fix")}
            fix = earlier["fix"]
        output.duplicate(history, earlier)
    else:
        output.findings(history)
    if fix and fix["commit"] and not history.on_github:
        if history.status is not Status.DUPLICATE:
            output.patch(await checkout.patch(fix["commit"]) or b"")
        if apply:
            await checkout.apply(fix["commit"])
            result["applied"] = True
            output.applied()
        else:
            output.offer(await checkout.command_to_apply(fix["branch"], fix["commit"]))
    elif fix and (partial := fix["partial"]) and partial["patch_file"]:
        output.partial(partial, await checkout.command_to_apply_partial(Path(partial["patch_file"])))
    if history.status is Status.ESCALATED:
        output.hand_over(history)
    if history.status is Status.ESCALATED and not history.on_github:
        output.row("dismiss it", output.command("dismiss", history.failure.failure_id), QUIET)
    if apply and not result.get("applied"):
        is_dry = fix and fix["reason"] == Reason.DRY_RUN
        notes.warn("this is a dry run, so nothing was applied" if is_dry else "there is no proved fix to apply")
