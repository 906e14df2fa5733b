"""The interfaces through which a repair reaches the outside world."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from cimend.commands.process import Process
from cimend.events.catalogue import FixAttempted, FixReproduced
from cimend.events.ci import Check, Toolchain
from cimend.events.enums import Reason
from cimend.events.findings import Usage
from cimend_fixer.guard.changes import Change
from cimend_fixer.repair.runs import Execution, Run


class Worktree(Protocol):
    """The files that commands see. Each state of them is a git tree, identified by its id."""

    @property
    def base(self) -> str:
        """The tree of the failed commit, without any fix."""

    @property
    def head(self) -> str:
        """The tree that a change builds on: the base, or an earlier fix of the same run."""

    @property
    def lent(self) -> Collection[str]:
        """The paths that are borrowed from a local checkout. No change to them is kept."""

    @property
    def lends_dependencies(self) -> bool: ...

    @property
    def lent_copies_of_project(self) -> Collection[str]:
        """The borrowed environments in which the project is installed as a copy, rather than as an editable link."""

    async def unmount_dependencies(self) -> None: ...

    async def check_out(self, tree: str) -> None:
        """Resets the files to exactly this tree, keeping only what is installed or borrowed."""

    async def snapshot(self, *, new_files: bool = False) -> str:
        """Returns the tree of the files as they are now. Ignored files are never part of it."""

    async def keep_untracked(self) -> None:
        """Count the untracked files as installed, so that they survive a checkout."""

    async def uninstall(self) -> None: ...

    async def files(self) -> Collection[str]:
        """Returns the paths of the files in the head."""

    async def read(self, path: str) -> str:
        """Returns a file's text in the head, or "" if there is no such file."""

    async def changed(self, old: str, new: str) -> list[str]: ...

    async def changes(self, old: str, new: str) -> list[Change]: ...

    async def patch(self, old: str, new: str) -> bytes: ...

    async def apply(self, patch: bytes, *, reverse: bool = False) -> bool:
        """Applies a patch to the files, completely or not at all, and returns whether it applied."""

    async def write(self, tree: str, texts: Mapping[str, str]) -> str:
        """Returns `tree` with these files' texts replaced. The files on disk do not change."""

    async def graft(self, onto: str, source: str, paths: Collection[str]) -> str:
        """Returns `onto` with these paths taken from `source`. The files on disk do not change."""


class Runner(Protocol):
    """Runs a command on the worktree's files."""

    @property
    def is_sandboxed(self) -> bool: ...

    async def run(self, command: Check | Process, *, network: bool = False) -> Execution: ...


@dataclass(frozen=True)
class Provided:
    remark: str = ""  # how it differs from CI's, or why it is missing
    is_missing: bool = False
    is_other_checker: bool = False  # the difference can change a check's verdict

    @property
    def is_only_near(self) -> bool:
        return bool(self.remark) and not self.is_missing and not self.is_other_checker


class Toolchains(Protocol):
    """Puts toolchains on the PATH of the commands that follow."""

    @property
    def versions(self) -> Mapping[str, str]: ...

    async def select(self, toolchain: Toolchain) -> Provided: ...

    async def supply(self, program: str) -> bool:
        """Adds a program that CI's runners have and this machine lacks. Returns whether it did."""


class Cache(Protocol):
    async def restore(self, inputs: Sequence[str]) -> Collection[str] | None:
        """Restores what was installed with these inputs, if anything, and returns the steps that need not run."""

    async def save(self, steps: Collection[str]) -> None: ...


class Blobs(Protocol):
    async def put(self, data: bytes) -> str: ...

    async def get(self, digest: str) -> bytes | None: ...


@dataclass(frozen=True)
class Attempt:
    event: FixAttempted
    tree: str
    failed: Run | None = None  # the run of the check that failed


@dataclass(frozen=True)
class AgentTask:
    failure: Run
    earlier: Sequence[Attempt]  # the agent's own earlier attempts
    tools_applied: str  # the names of the tools whose changes are in the files already
    run_checks: Callable[[], Awaitable[Run | str]]  # returns the failing run, or else a message for the agent
    run_test: Callable[[str], Awaitable[Run | str]]  # the same, for one test by its name
    set_aside: Sequence[str] = ()  # known flaky tests


@dataclass(frozen=True)
class AgentReport:
    summary: str
    why_unchanged: str  # the explanation to use if the agent changed nothing
    usage: Usage
    prompt: str


class AgentUnavailable(Exception):
    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


class Agent(Protocol):
    @property
    def name(self) -> str: ...

    async def edit(self, task: AgentTask) -> AgentReport:
        """Edits the worktree's files. The edits so far must also be in them whenever it asks for a check to be run."""


@dataclass(frozen=True)
class Ports:
    worktree: Worktree
    runner: Runner
    blobs: Blobs
    record: Callable[[FixReproduced | FixAttempted], Awaitable[None]]
    agent: Agent | None = None
    toolchains: Toolchains | None = None  # a local check has its user's own
    cache: Cache | None = None
