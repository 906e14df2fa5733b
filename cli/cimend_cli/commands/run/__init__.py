import os
import re
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from cimend.core.errors import UsageError
from cimend_cli.commands.options import Config, DataDir, Files, Flag, Format


def run(
    *command: str,
    format: Format = "text",
    apply: Flag = False,
    repair: Flag = False,
    wait: bool | None = None,
    job: str | None = None,
    leg: str | None = None,
    repo: str | None = None,
    report: Files = None,
    timeout: Annotated[float, Parameter(validator=validators.Number(gt=0))] = 1800,
    data_dir: DataDir = None,
    config: Config = None,
) -> int:
    """Run a check in a git checkout, and have a failure filed, diagnosed and fixed.

    It exits with the command's status: trouble in cimend only warns. Example: cimend run -- ruff check .

    Parameters
    ----------
    command
        The check, after "--".
    apply
        Apply a validated fix to the working tree.
    repair
        In a CI job, first fix it here as `cimend repair` does, and send that fix with the report.
    wait
        Wait for the outcome. This is the default, except in CI, where it returns once the failure is filed.
    job
        The job's name, instead of the command or CI's name for it.
    leg
        The leg of the job's matrix, such as "3.12, ubuntu". Legs that fail alike share one issue and one fix.
    repo
        Report for this repository on GitHub (owner/name), from any CI.
    report
        A glob, in quotes, of the JUnit XML or SARIF files that the check writes. It may be given several times.
    timeout
        Seconds to wait for the outcome.
    """
    if not command:
        raise UsageError("give the check after --, as in: cimend run -- ruff check .")
    if repo and not re.fullmatch(r"[\w.-]+/[\w.-]+", repo):
        raise UsageError("--repo: write it as owner/name")
    if repair and apply:
        raise UsageError("--repair sends its fix to the server; to keep one here, use: cimend repair --apply")

    import asyncio
    from contextlib import AbstractAsyncContextManager

    from cimend.config.command_line import CommandLine
    from cimend_cli.commands import config as settings
    from cimend_cli.commands.run import runner
    from cimend_cli.embedded.data_dir import Address
    from cimend_cli.server import discovery
    from cimend_cli.terminal.output import Output

    output = Output(format == "json")
    invocation = runner.Invocation(
        command, Path.cwd(), dict(os.environ), job, wait, apply, timeout, repo, repair, config, leg, report or ()
    )

    def find_server() -> AbstractAsyncContextManager[Address]:
        chosen = settings.load(config, trust_checkout=False, data_dir=data_dir)
        output.command = CommandLine.in_this_shell(chosen, config)
        return discovery.find_or_start(chosen)

    status, result = asyncio.run(runner.run(invocation, find_server, output))
    output.result(result)
    return status
