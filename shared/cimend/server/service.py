"""The shape that every service has: `start(context)` runs it until the block ends."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from litestar import Request, Response
from litestar.types import ControllerRouterHandler

from cimend.bus.connection import Bus
from cimend.config.command_line import CommandLine
from cimend.config.settings import Settings
from cimend.core import disk


@dataclass(frozen=True)
class Context:
    settings: Settings
    bus: Bus
    local: bool = False  # all services run here for one person, so a path on this disk may be a repository
    bubblewrap: Path | None = None
    transient: bool = False  # it serves one command, and stops when that is done
    folders: Sequence[Path] = ()  # of the servers that this process runs itself

    @property
    def command(self) -> CommandLine:
        """Writes the commands that reach this server."""
        return CommandLine.local(self.settings) if self.local else CommandLine.deployed(self.settings)

    @property
    def storage_trouble(self) -> str | None:
        return disk.shortage(*self.folders) or self.bus.jetstream.trouble

    @property
    def grace_seconds(self) -> float:
        """How long work in progress may take to finish when the service is stopped."""
        return 0.2 if self.transient else 10


async def _always() -> bool:
    return True


@dataclass(frozen=True)
class Service:
    name: str
    queue_depth: Callable[[], Awaitable[int]]
    routes: Sequence[ControllerRouterHandler] = ()
    ready: Callable[[], Awaitable[bool]] = _always
    error_page: Callable[[Request[Any, Any, Any], Exception], Response[str]] | None = None  # for what no route takes


Start = Callable[[Context], AbstractAsyncContextManager[Service]]
