"""Running one command through the runner, and reading its output."""

import asyncio
import posixpath
import time

from cimend.commands.process import Process, shown
from cimend.events.ci import Check
from cimend.logs import reader, text
from cimend_fixer.repair.plan import Plan
from cimend_fixer.repair.ports import Ports
from cimend_fixer.repair.runs import Execution, Run


async def execute(ports: Ports, plan: Plan, command: Check | Process, *, network: bool = False) -> Run:
    """Run a command on the files as they are, and read its output. A missing toolchain is installed."""
    run = await _execute(ports, plan, command, network)
    while not run.passed and command not in plan.further_checks and await _supply(ports, run):
        run = await _execute(ports, plan, command, network)
    return run


async def _supply(ports: Ports, run: Run) -> bool:
    failed = (process.call.program for process in run.processes if process.may_have_failed)
    for program in dict.fromkeys(filter(None, (run.missing_program, *failed))):
        if ports.toolchains and await ports.toolchains.supply(program):
            return True
    return False


async def _execute(ports: Ports, plan: Plan, command: Check | Process, network: bool) -> Run:
    started = time.monotonic()
    execution = await ports.runner.run(command, network=network)
    check = command if isinstance(command, Check) else Check(shown(command), command.directory)
    return await read(plan, check, execution, time.monotonic() - started)


async def read(plan: Plan, check: Check, execution: Execution, seconds: float) -> Run:
    def as_run() -> Run:
        log = text.clean(execution.output, posixpath.normpath(posixpath.join(execution.root, check.directory)))
        reading = reader.read(log, reader.Known(check.command, rules=plan.settings.rules))
        return Run(check, execution, log, reading, round(seconds, 3))

    return await asyncio.to_thread(as_run)
