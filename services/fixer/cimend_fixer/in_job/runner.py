"""Running a repair's commands as the job runs its own: with its variables and its network, and no sandbox."""

import asyncio
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from cimend.commands.process import Process
from cimend.events.ci import Check
from cimend_fixer.in_job.commands import Commands, Finished
from cimend_fixer.repair.runs import Execution
from cimend_fixer.tracing.records import read_processes

# Later steps read these files, and must find only what the check's first run wrote to them.
STEP_FILES = ("GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")


@dataclass(frozen=True)
class JobRunner:
    commands: Commands
    root: Path
    environment: Mapping[str, str]
    failing: Check
    argv: Sequence[str]  # the failing check, as it was given
    around_remedy: Callable[[], AbstractContextManager[None]] = nullcontext
    is_sandboxed = False

    async def run(self, command: Check | Process, *, network: bool = False) -> Execution:
        if isinstance(command, Process):
            argv, environment = command.argv, command.environment
        elif command == self.failing:
            argv, environment = tuple(self.argv), self.environment
        else:
            shell = "bash" if shutil.which("bash", path=self.environment.get("PATH")) else "sh"
            argv, environment = (shell, "-ec", command.command), self._environment(command)
        unread = {name: str(self.commands.scratch / name) for name in STEP_FILES if name in environment}
        with nullcontext() if command == self.failing else self.around_remedy():
            finished = await self.commands.run(argv, self.root / command.directory, {**environment, **unread})
        return await self.execution(finished)

    async def execution(self, latest: Finished) -> Execution:
        traced = await asyncio.to_thread(read_processes, self.commands.records, self.root)
        return Execution(latest.status, latest.output, self.root.as_posix(), traced)

    def _environment(self, check: Check) -> dict[str, str]:
        """A tool that the check started through a task may be installed in the project alone."""
        variables = {**self.environment, **check.environment}
        folders = (f"{check.directory}/node_modules/.bin", "node_modules/.bin", ".venv/bin", ".venv/Scripts")
        path = [variables.get("PATH", os.defpath), *(str(self.root / folder) for folder in folders)]
        return variables | {"PATH": os.pathsep.join(path)}
