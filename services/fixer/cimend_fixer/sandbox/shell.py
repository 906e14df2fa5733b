"""Running one command of a repository, traced, within limits on time, memory and output."""

import asyncio
import os
import re
import shlex
import signal
from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from cimend.commands.process import Process
from cimend.config.settings import Settings
from cimend.core import processes
from cimend.events.ci import SANDBOX_HOME, Check
from cimend.logs.clip import Clip
from cimend_fixer import tracing
from cimend_fixer.repair.runs import TIMED_OUT, Execution
from cimend_fixer.sandbox import job_environment, package_caches
from cimend_fixer.sandbox.network.gateway import Gateway
from cimend_fixer.sandbox.network.hosts import AllowList
from cimend_fixer.toolchains.selection import Selection
from cimend_fixer.tracing.records import read_processes
from cimend_fixer.workspace import ignored_files
from cimend_fixer.workspace.worktree import GitWorktree

KEPT_BYTES = 16 << 20
MAX_OUTPUT_BYTES = 512 << 20
SCRIPT, ENV = "command.sh", "/usr/bin/env"
# Nothing can be downloaded through a company's proxy without these.
NETWORK_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "REQUESTS_CA_BUNDLE")
# A check's own value for an offline variable is saved under this prefix, and restored for a process with the network.
ONLINE = "CIMEND_ONLINE_"
CANNOT_BE_TRACED = b"LeakSanitizer does not work under ptrace"


@dataclass(frozen=True)
class Shell:
    settings: Settings
    worktree: GitWorktree
    root: Path  # the clone, as a command sees it
    environment: Mapping[str, str]  # what a check gets beyond its own variables
    enclose: Callable[[bool], Awaitable[list[str]]] | None = None  # the sandbox's arguments, with or without network
    allowed: AllowList | None = None  # what a sandbox with the network may reach
    defaults: Mapping[str, str] = field(default_factory=dict)  # variables that the check's own can override
    toolchains: Selection | None = None
    traces: bool = True

    @property
    def is_sandboxed(self) -> bool:
        return self.enclose is not None

    async def run(self, command: Check | Process, *, network: bool = False) -> Execution:
        # The script is a file, since a hook's list of files may be longer than one argument can be.
        script, records = self.worktree.scratch / SCRIPT, self.worktree.scratch / "trace"
        gateway = Gateway(self.allowed) if network and self.allowed else None
        script.write_bytes(os.fsencode(self._script(command, network, gateway)))
        records.unlink(missing_ok=True)
        enclosed = [*(await self.enclose(network) if self.enclose else ()), "/bin/sh", str(script)]
        is_known = isinstance(command, Process) and command.call.checker  # a known checker needs no tracing
        tracer = tracing.prefix(records) if self.traces and not is_known else []
        status, output = await self._start([*tracer, *enclosed], gateway)
        if status and CANNOT_BE_TRACED in output:
            records.unlink(missing_ok=True)
            status, output = await self._start(enclosed, gateway)
        output += gateway.complaint if gateway else b""
        return Execution(
            status, output, str(self.root), await asyncio.to_thread(read_processes, records, self.root, ENV)
        )

    def _script(self, command: Check | Process, network: bool, gateway: Gateway | None) -> str:
        if isinstance(command, Check):
            variables = self._environment(command)
            text = package_caches.offline_command(command) if self.is_sandboxed and not network else command.command
            program = f'"$shell" {"-o pipefail " * command.pipefail}-ec {shlex.quote(self._relocated(text))}'
        else:
            variables, program = dict(command.environment), shlex.join(command.argv)
        offline = package_caches.offline(variables)
        if network:
            variables = {name: value for name, value in variables.items() if offline.get(name) != value}
            variables |= {name: variables[ONLINE + name] for name in offline if ONLINE + name in variables}
            variables |= {name: os.environ[name] for name in NETWORK_VARIABLES if name in os.environ}
            variables |= gateway.variables(variables) if gateway else {}
        elif self.is_sandboxed:
            own = {ONLINE + name: variables[name] for name in offline if name in variables}
            variables |= offline | (own if isinstance(command, Check) else {})
        # The variables are set last: one such as LD_PRELOAD must not reach the sandbox's own program.
        # The data limit, unlike the address-space one, spares runtimes that reserve far more than they use.
        return (
            f"{gateway.preamble if gateway else ''}"
            f"ulimit -d {self.settings.check_memory_mb * 1024} 2>/dev/null\n"
            f"cd {shlex.quote(str(self.root / command.directory))} || exit\n"
            f"PATH={shlex.quote(variables.get('PATH', os.defpath))}\n"
            "command -v bash >/dev/null && shell=bash || shell=sh\n"
            f"exec {ENV} -i {shlex.join(f'{name}={value}' for name, value in variables.items())} {program}\n"
        )

    async def _start(self, arguments: list[str], gateway: Gateway | None) -> tuple[int, bytes]:
        async with gateway.serving() if gateway else nullcontext(asyncio.subprocess.DEVNULL) as stdin:
            return await self._watch(
                *await processes.start_merged(arguments, env={}, stdin=stdin, start_new_session=True)
            )

    async def _watch(self, process: asyncio.subprocess.Process, pipe: int) -> tuple[int, bytes]:
        output = Clip(KEPT_BYTES)

        def kill() -> None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)

        def collect(chunk: bytes) -> None:
            output.add(chunk)
            if output.size > MAX_OUTPUT_BYTES:
                kill()

        try:
            status = await asyncio.wait_for(processes.pump(process, pipe, collect), self.settings.check_seconds)
        except TimeoutError:
            output.add(_stopped(f"timed out after {self.settings.check_seconds:g} s"))
            status = TIMED_OUT
        finally:
            kill()
            await process.wait()
        if output.size > MAX_OUTPUT_BYTES:
            output.add(_stopped(f"over {MAX_OUTPUT_BYTES >> 20} MB of output"))
        return status, output.contents()

    def _environment(self, check: Check) -> dict[str, str]:
        variables = {"LANG": "C.UTF-8", "NO_COLOR": "1", "PYTHONDONTWRITEBYTECODE": "1", **self.defaults}
        variables |= {name: self._relocated(value) for name, value in check.environment.items() if name.isidentifier()}
        for name, value in self.environment.items():
            is_list = name.endswith("PATH") and name in variables
            variables[name] = f"{variables[name]}{os.pathsep}{value}" if is_list else value
        path = variables.get("PATH") or os.environ.get("PATH", os.defpath)
        home = variables.setdefault("HOME", str(self.worktree.home))
        if "PATH" not in check.environment:
            variables |= job_environment.variables(self.worktree.home, home, self.root, self.toolchains, path)
            path = variables["PATH"]
        # Normalised, since a folder that a path only passes through, as in project/../venv/bin, is not mounted.
        folders = [
            os.path.normpath(folder) for folder in (*path.split(os.pathsep), *map(str, self._tool_folders(check)))
        ]
        return variables | {"PATH": os.pathsep.join(folders)}

    def _tool_folders(self, check: Check) -> list[Path]:
        """Returns the folders that go last on PATH, for a .cimend.toml command whose tool the project installs."""
        checkout = self.worktree.checkout
        lent = (path.relative_to(checkout) / "bin" for path in ignored_files.virtualenvs(checkout, self.worktree.lent))
        folders = (Path(check.directory, "node_modules/.bin"), *lent, Path(".venv/bin"), Path("node_modules/.bin"))
        return [self.root / folder for folder in dict.fromkeys(folders)]

    def _relocated(self, text: str) -> str:
        """Point every path that leads into the checkout, through symbolic links too, at the clone."""
        checkout = str(self.worktree.checkout)
        if self.toolchains and not self.is_sandboxed:  # a workflow's commands name the sandbox's home
            text = text.replace(SANDBOX_HOME, str(self.worktree.home))

        def relocated(found: re.Match[str]) -> str:
            path = Path(found[0])
            top = next((p for p in (*reversed(path.parents), path) if os.path.realpath(p) == checkout), None)
            return str(self.root) + found[0].removeprefix(str(top)) if top else found[0]

        return re.sub(rf"(?<![\w.*-])(?:{re.escape(checkout)}(?![\w.-])|/[^\s'\":;&|<>()\0]+)", relocated, text)


def _stopped(why: str) -> bytes:
    return f"\nerror: cimend stopped the check: {why}\n".encode()
