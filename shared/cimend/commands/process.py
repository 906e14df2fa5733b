"""A program that a check started."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from cimend.commands.calls import FETCHING_LAUNCHERS, Call, resolve
from cimend.events.ci import Check


@dataclass(frozen=True, eq=False)
class Process:
    """A process that the tracer recorded or, where tracing is not possible, that was parsed from the script."""

    argv: tuple[str, ...]
    directory: str = "."  # relative to the root of the tree; absolute if it is outside
    environment: Mapping[str, str] = field(default_factory=dict)
    status: int | None = None  # None if it is not known
    parent: "Process | None" = None
    # Only for a process parsed from a script: each word as it was written, with its quotes, globs and variables.
    written: Mapping[str, str] | None = None

    @cached_property
    def call(self) -> Call:
        return resolve(self.argv)

    @property
    def may_have_failed(self) -> bool:
        return self.status != 0

    def ancestors(self) -> Iterator["Process"]:
        process = self.parent
        while process:
            yield process
            process = process.parent

    def with_argv(self, argv: Sequence[str]) -> "Process | Check":
        """Returns a different command that runs in the same directory and environment."""
        if self.written is None:
            return replace(self, argv=tuple(argv), status=None)
        words = (self.written.get(word) or shlex.quote(word) for word in argv)
        return Check(" ".join(words), self.directory, dict(self.environment))

    def with_arguments(self, arguments: Sequence[str]) -> "Process | Check":
        """Returns the same program, started through the same launchers, with other arguments."""
        return self.with_argv([*self.argv[: self.call.position + 1], *arguments])


def shown(command: Process | Check) -> str:
    """Formats a command as a user would type it: with the launcher that fetches it, but no folders or interpreters."""
    if isinstance(command, Check):
        return command.command
    call = command.call
    launchers = (launcher for launcher in call.launchers if launcher in FETCHING_LAUNCHERS)
    return " ".join([*launchers, shlex.join([call.program, *call.arguments])])


def shown_from_top(command: Process | Check) -> str:
    text = shown(command).strip()
    return text if command.directory == "." else f"(cd {shlex.quote(command.directory)} && {text})"
