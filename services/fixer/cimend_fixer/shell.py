"""Running one command of a repository, within limits on time, memory and output."""

import asyncio
import os
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cimend import processes
from cimend.events.ci import Check
from cimend.logs.clip import Clip
from cimend.settings import Settings

KEPT_BYTES = 16 << 20
MAX_OUTPUT_BYTES = 512 << 20
TIMED_OUT = 124
# `setup` cannot download through a company's proxy without these.
NETWORK_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "PIP_CERT", "REQUESTS_CA_BUNDLE")


@dataclass(frozen=True)
class Shell:
    settings: Settings
    root: Path  # the clone, as a command sees it
    environment: Mapping[str, str]  # what a check gets beyond its own variables
    tool_folders: Sequence[Path]  # added to PATH, for a fix mode whose tool only a wrapper could find
    translate: Callable[[str], str]  # from the checkout's paths to the clone's
    enclose: Callable[[bool], list[str]] = lambda network: []

    async def run(self, check: Check, *, network: bool = False) -> tuple[int, bytes]:
        # The data limit, unlike the address-space one, spares runtimes that reserve far more than they use.
        script = 'ulimit -d "$1" 2>/dev/null; cd "$2" || exit; '
        script += 'command -v bash >/dev/null && exec bash -ec "$3"; exec sh -ec "$3"'
        limit, directory = str(self.settings.check_memory_mb * 1024), str(self.root / check.directory)
        variables = [f"{name}={value}" for name, value in self._environment(check, network).items()]
        # The variables are set inside: one such as LD_PRELOAD must not reach the sandbox's own program.
        command = ["/usr/bin/env", "-i", *variables, "/bin/sh", "-c", script, "sh", limit, directory]
        process, pipe = await processes.start_merged(
            [*self.enclose(network), *command, self.translate(check.command)],
            env={},
            stdin=asyncio.subprocess.DEVNULL,
            start_new_session=True,
        )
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

    def _environment(self, check: Check, network: bool) -> dict[str, str]:
        variables = {"LANG": "C.UTF-8", "NO_COLOR": "1", "PYTHONDONTWRITEBYTECODE": "1"}
        if network:
            variables |= {name: os.environ[name] for name in NETWORK_VARIABLES if name in os.environ}
        else:
            variables |= {"UV_NO_SYNC": "1", "UV_OFFLINE": "1", "npm_config_offline": "true"}
        variables |= {name: self.translate(value) for name, value in check.environment.items() if name.isidentifier()}
        for name, value in self.environment.items():
            is_list = name.endswith("PATH") and name in variables
            variables[name] = f"{variables[name]}{os.pathsep}{value}" if is_list else value
        tools = [self.root / check.directory / "node_modules/.bin", *self.tool_folders]
        path = variables.get("PATH") or os.environ.get("PATH", os.defpath)
        if "PATH" not in check.environment:
            # A CI job installs into its machine. Here the system is read-only, so that goes into the home.
            home = variables.get("HOME", "")
            path = os.pathsep.join([f"{home}/.venv/bin", f"{home}/.local/bin", path])
            variables |= {"npm_config_prefix": f"{home}/.local", "npm_config_update_notifier": "false", "CI": "true"}
            variables |= dict.fromkeys(
                ("GITHUB_ENV", "GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"), os.devnull
            )
        # A folder that is only passed through, as in project/../venv/bin, is not there in the sandbox.
        folders = [os.path.normpath(folder) for folder in (*path.split(os.pathsep), *map(str, tools))]
        return variables | {"PATH": os.pathsep.join(folders)}


def _stopped(why: str) -> bytes:
    return f"\nerror: cimend stopped the check: {why}\n".encode()
