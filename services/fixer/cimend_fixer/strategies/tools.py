"""The first strategy: the fix mode of the tool that complained. It is free, and takes seconds."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from cimend import fix_modes
from cimend.events.ci import Check
from cimend.fix_modes import FixMode
from cimend.policy import Tool
from cimend_fixer.attempt import Changed, Judge
from cimend_fixer.checks import NOT_FOUND, Ran
from cimend_fixer.workspace import Workspace


@dataclass(frozen=True)
class Step:
    mode: FixMode
    check: Check  # the one in which its tool complained
    files: frozenset[str] | None  # None when a repository's own tool names no file that the rules can read

    def covers(self, other: "Step") -> bool:
        has_files = self.files is None or (other.files is not None and other.files <= self.files)
        return (self.mode, self.check) == (other.mode, other.check) and has_files


@dataclass
class ToolFix:
    steps: Sequence[Step]
    tools: Sequence[Tool]

    @classmethod
    async def first(cls, workspace: Workspace, failed: Ran, tools: Sequence[Tool]) -> Self | None:
        return await cls((), tools).widened(workspace, failed)

    async def widened(self, workspace: Workspace, failed: Ran) -> Self | None:
        """This fix and then one for `failed`, as when a linter's fix leaves work for the formatter."""
        named = await workspace.find(failed.reading.files, failed.check.directory)
        own = {tool.name for tool in self.tools}
        steps = list(self.steps)
        for mode in fix_modes.applicable(failed.reading, failed.check.command, self.tools):
            if not named and mode.name in own:
                step = Step(mode, failed.check, await _mentioned(workspace, failed) or None)
            else:
                step = Step(mode, failed.check, frozenset(named))
            if step.files != frozenset() and not any(done.covers(step) for done in steps):
                steps.append(step)
        return type(self)(steps, self.tools) if len(steps) > len(self.steps) else None

    @property
    def name(self) -> str:
        return " and ".join(dict.fromkeys(step.mode.name for step in self.steps))

    @property
    def files(self) -> frozenset[str] | None:
        """What it may change. A tool may write more, and that is dropped."""
        if any(step.files is None for step in self.steps):
            return None
        return frozenset().union(*(step.files or () for step in self.steps))

    async def change(self, judge: Judge) -> Changed:
        checks, excuse = judge.checks, f"The fix mode of {self.name} changes nothing here."
        # Their exit status is no verdict: most fail when anything is left that they cannot mend.
        for step in self.steps:
            command = fixing_command(step.mode, step.check, sorted(step.files or ()))
            ran = await checks.run(Check(command, step.check.directory, step.check.environment))
            if ran.status == NOT_FOUND:
                excuse = f"`{command}` cannot start: {ran.complaint}"
        files = sorted(self.files or ())
        where = files[0] if len(files) == 1 else f"{len(files)} files" if files else "the repository"
        tree = await checks.workspace.capture(self.files or set(await checks.workspace.git.paths("ls-files")))
        return Changed(tree, f"apply {self.name} to {where}", excuse)


async def _mentioned(workspace: Workspace, failed: Ran) -> frozenset[str]:
    words = set(re.findall(r"[\w./-]+\.\w+", failed.log.data[:1_000_000].decode(errors="ignore")))
    return frozenset(await workspace.find(sorted(words)[:1000], failed.check.directory))


def fixing_command(mode: FixMode, check: Check, files: Sequence[str]) -> str:
    if direct := _from_direct_call(mode, check.command):
        return direct
    # With "./", no file's name can pass for an option.
    names = shlex.join(f"./{posixpath.relpath(file, check.directory)}" for file in files)
    return mode.fix.replace("{files}", names or ".")


def _from_direct_call(mode: FixMode, command: str) -> str | None:
    if mode.fixing is None or re.search(r"[|&;<>`\n]|\$\(", command):
        return None
    words = re.findall(r"""(?:[^\s'"]|'[^']*'|"[^"]*")+""", command)  # quotes and globs stay as they were
    program, *subcommand = (mode.when or mode.name).split()
    for position, word in enumerate(words):
        rest = words[position + 1 :]
        if posixpath.basename(word.strip("'\"")).partition("@")[0] == program and rest[: len(subcommand)] == subcommand:
            options = [word for word in rest[len(subcommand) :] if word not in mode.checking]
            return " ".join([*words[: position + 1], *subcommand, *mode.fixing, *options])
    return None
