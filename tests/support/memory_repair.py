"""`repair` with ports that live in memory: files are a dictionary, and programs are functions of it."""

import difflib
import shlex
from dataclasses import dataclass, field

from cimend.commands.process import Process
from cimend.config import policy
from cimend.core.values import derive_id
from cimend.events.ci import Check
from cimend.events.findings import Usage
from cimend.logs import reader, text
from cimend_fixer.guard.changes import Change
from cimend_fixer.repair.memory import MemoryBlobs
from cimend_fixer.repair.plan import Plan
from cimend_fixer.repair.ports import AgentReport, Ports
from cimend_fixer.repair.repair import repair
from cimend_fixer.repair.request import Fixed, Request
from cimend_fixer.repair.runs import Execution
from tests.support.repairs import Repaired


class MemoryWorktree:
    lent = lent_copies_of_project = ()
    lends_dependencies = False

    def __init__(self, files):
        self.trees, self.disk = {}, dict(files)
        self.base = self.head = self._index = self._store(files)

    def _store(self, files):
        self.trees[id := derive_id(sorted(files.items()))] = dict(files)
        return id

    async def check_out(self, tree):
        self.disk, self._index = dict(self.trees[tree]), tree

    async def snapshot(self, *, new_files=False):
        tracked = self.trees[self._index]
        self._index = self._store({path: text for path, text in self.disk.items() if new_files or path in tracked})
        return self._index

    async def keep_untracked(self):
        pass

    async def uninstall(self):
        pass

    async def files(self):
        return self.trees[self.head].keys()

    async def read(self, path):
        return self.trees[self.head].get(path, "")

    async def changed(self, old, new):
        return [change.path for change in await self.changes(old, new)]

    async def changes(self, old, new):
        old, new = self.trees[old], self.trees[new]
        return [Change(p, old.get(p), new.get(p), lines=2) for p in sorted({*old, *new}) if old.get(p) != new.get(p)]

    async def patch(self, old, new):
        sides = (
            ((c.before or "").splitlines(), (c.after or "").splitlines(), c.path) for c in await self.changes(old, new)
        )
        return "\n".join(line for a, b, path in sides for line in difflib.unified_diff(a, b, path, path)).encode()

    async def write(self, tree, texts):
        return self._store(self.trees[tree] | texts)

    async def graft(self, onto, source, paths):
        kept = {path: text for path, text in self.trees[onto].items() if path not in paths}
        return self._store(kept | {path: text for path, text in self.trees[source].items() if path in paths})


@dataclass
class MemoryRunner:
    """It knows `a && b`. A program takes the files and its arguments, and gives its complaint, if it has one.

    It may instead give its status and its output.
    """

    worktree: MemoryWorktree
    programs: dict
    commands: list
    is_sandboxed: bool = True

    async def run(self, command, *, network=False):
        line = command.command if isinstance(command, Check) else shlex.join(command.argv)
        self.commands.append((line, network))
        return self.execute(line)

    def execute(self, line):
        processes, output = [], ""
        for argv in map(shlex.split, line.split(" && ")):
            program = self.programs.get(argv[0])
            said = program(self.worktree.disk, *argv[1:]) if program else (127, f"sh: {argv[0]}: command not found")
            status, said = said if isinstance(said, tuple) else (bool(said), said or "")
            processes.append(Process(tuple(argv), status=int(status)))
            output += f"{said}\n"
            if status:
                break
        return Execution(processes[-1].status, output.lstrip("\n").encode(), "/project", tuple(processes))


@dataclass
class ScriptedAgent:
    edits: list  # for each try, the files that it writes
    name: str = "Claude"
    worktree: MemoryWorktree = None
    tasks: list = field(default_factory=list)

    async def edit(self, task):
        self.tasks.append(task)
        self.worktree.disk |= self.edits[len(self.tasks) - 1]
        return AgentReport("edit the files", "Claude changed nothing", Usage("a-model", 1, 1, 0.0, 0), "a prompt")


async def repair_files(
    files, command, programs, *, agent=None, settings="", setup=(), commands=None, report=None, ci_log=None, **more
):
    worktree, repaired = MemoryWorktree(files), Repaired(commands=[] if commands is None else commands)
    runner = MemoryRunner(worktree, programs, repaired.commands)
    reported = reader.read(
        text.clean(report.encode() if report else runner.execute(command).output), reader.Known(command)
    )
    plan = Plan(Check(command, setup=setup), settings=policy.parse(settings.encode()))
    limits = policy.tighten(policy.Policy(), plan.settings, reported.category)
    if agent:
        agent.worktree = worktree

    async def record(event):
        repaired.events.append(event)

    ports = Ports(worktree, runner, MemoryBlobs({"ci": (ci_log or "").encode()}), record, agent)
    result = repaired.result = await repair(Request("f", plan, reported, limits, ci_log=ci_log and "ci", **more), ports)
    if tree := result.tree if isinstance(result, Fixed) else result.partial_tree:
        repaired.changed = {each.path: each.after for each in await worktree.changes(worktree.head, tree)}
    return repaired


def formatter(wrong, right):
    """Like black: with --check it names the files that have `wrong`, and without it rewrites them."""

    def run(files, *arguments):
        found = [path for path, text in files.items() if wrong in text]
        if "--check" in arguments:
            return "\n".join(f"would reformat {path}" for path in found)
        return files.update({path: files[path].replace(wrong, right) for path in found})

    return run


def linter(files, *arguments):
    """Like ruff: it can fix "unused", and can only report "undefined"."""
    if "--fix" in arguments:
        files.update({path: text.replace("unused", "") for path, text in files.items()})
    codes = {"unused": "F401 [*] `os` imported but unused", "undefined": "F821 Undefined name `x`"}
    return "\n".join(
        f"{path}:1:1: {said}" for path, text in files.items() for word, said in codes.items() if word in text
    )
