"""git, as a subprocess."""

import asyncio
import errno
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cimend.core.disk import NO_ROOM
from cimend.core.errors import Problem, TransientError

TIMEOUT_SECONDS = 600
CIMEND = "cimend <cimend@cimend.invalid>"


def identity(author: str) -> dict[str, str]:
    """The variables that make `Name <address>` the author and the committer."""
    name, _, address = author.removesuffix(">").partition(" <")
    parts = {"NAME": name, "EMAIL": address}
    return {f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER") for part, value in parts.items()}


AUTHOR = identity(CIMEND)


class GitError(Problem):
    pass


def as_text(name: str) -> str:
    """Escapes the bytes of git's output that are not UTF-8. No ref's name has a backslash, so names stay distinct."""
    return os.fsencode(name).decode(errors="backslashreplace")


class CheckoutMoved(GitError):
    def __init__(self, checkout: Path) -> None:
        super().__init__(f"the checkout is no longer at {checkout}")


@dataclass(frozen=True)
class Git:
    directory: Path
    environment: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))

    def with_environment(self, **more: str) -> "Git":
        return Git(self.directory, {**self.environment, **more})

    def with_settings(self, settings: Mapping[str, str]) -> "Git":
        first = int(self.environment.get("GIT_CONFIG_COUNT") or 0)
        variables = {"GIT_CONFIG_COUNT": str(first + len(settings))}
        for number, (name, value) in enumerate(settings.items(), first):
            variables |= {f"GIT_CONFIG_KEY_{number}": name, f"GIT_CONFIG_VALUE_{number}": value}
        return self.with_environment(**variables)

    async def raw(self, *arguments: str, stdin: bytes = b"") -> bytes:
        try:
            process = await asyncio.create_subprocess_exec(
                *("git", "-C", str(self.directory), *arguments),
                env={**self.environment, "LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0"},
                # uvloop raises on a write, even of nothing, to a git that has exited already.
                stdin=asyncio.subprocess.PIPE if stdin else asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
            )
        except FileNotFoundError:
            raise Problem("git is not installed, or not on PATH") from None
        try:
            output, errors = await asyncio.wait_for(process.communicate(stdin or None), TIMEOUT_SECONDS)
        except TimeoutError:
            raise TransientError(f"git {arguments[0]} took over {TIMEOUT_SECONDS} s") from None
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
        if process.returncode:
            if not self.directory.exists():
                raise CheckoutMoved(self.directory)
            if NO_ROOM.search(errors.decode(errors="replace")):  # which `ask` must not take for a "no"
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self.directory))
            said = " ".join((errors or output).decode(errors="replace").split())
            raise GitError(f"git {arguments[0]}: {said}")
        return output

    async def __call__(self, *arguments: str, stdin: bytes = b"") -> str:
        return os.fsdecode(await self.raw(*arguments, stdin=stdin)).rstrip("\n")

    async def ask(self, *arguments: str) -> str | None:
        """Returns git's output, or None if it fails. For commands that answer "no" with their exit status."""
        try:
            return await self(*arguments)
        except GitError:
            return None

    async def paths(self, command: str, *arguments: str) -> list[str]:
        return [os.fsdecode(path) for path in (await self.raw(command, "-z", *arguments)).split(b"\0") if path]
