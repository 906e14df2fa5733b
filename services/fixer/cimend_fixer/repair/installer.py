"""Everything that a repair does with the network: set-up, priming (filling package caches) and renewing lockfiles.

None of it sees code that a model wrote. It runs on the base, with only the manifests and lockfiles of a change.
"""

import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from cimend.commands import kinds
from cimend.commands.lockfiles import Lockfile
from cimend.commands.process import Process, shown
from cimend.commands.script import commands_of
from cimend.events.ci import Check
from cimend_fixer.guard import manifests
from cimend_fixer.repair.execute import execute
from cimend_fixer.repair.plan import TOOLCHAIN_VIRTUALENV, Plan
from cimend_fixer.repair.ports import Cache, Ports, Provided
from cimend_fixer.repair.request import Installation
from cimend_fixer.repair.runs import Run

MAX_PRIMINGS = 8


@dataclass
class Installer:
    ports: Ports
    plan: Plan
    state: Installation
    broken_steps: dict[str, str] = field(default_factory=dict)  # the job's steps that fail here, with their errors
    toolchains: list[Provided] | None = None
    failed_priming: Run | None = None
    _primings: int = 0

    async def network_tree(self, tree: str) -> str:
        """Returns the tree for commands with the network: the base, plus this tree's manifests and lockfiles."""
        worktree = self.ports.worktree
        changed = [path for path in await worktree.changed(worktree.base, tree) if manifests.lists_packages(path)]
        if changed and self.state.has_model_edits:
            # A model's code can rewrite a manifest as a check runs, before the guard has seen that.
            changes = await worktree.changes(worktree.base, await worktree.graft(worktree.base, tree, changed))
            changed = [
                each.path for each in changes if manifests.is_lockfile(each.path) or not manifests.oversteps(each)
            ]
        return await worktree.graft(worktree.base, tree, changed)

    async def set_up(self, tree: str, files: Sequence[str] = ()) -> Run | None:
        """Installs what this tree needs, unless it is installed. Returns the run of the command that failed, if any."""
        worktree, state = self.ports.worktree, self.state
        await self._select_toolchains()
        if self.ports.cache and not state.revision and not state.tree:
            await self._restore(self.ports.cache)
        if worktree.lends_dependencies or not ((setups := self.plan.setups(files)) or self.plan.is_installing):
            return None
        if (view := await self.network_tree(tree)) != state.tree:
            await self._uninstall()
            state.tree = view
        for setup in setups:
            if (key := _key(setup)) not in state.set_up:
                run = await self.install(setup, view)
                if not run.passed and self.plan.has_own_setup:
                    return run
                if not run.passed:  # such as one that needs root; the check may do without
                    self.broken_steps[setup.command] = run.complaint
                state.set_up.add(key)
        return None

    async def _select_toolchains(self) -> None:
        if not (toolchains := self.ports.toolchains) or self.toolchains is not None:
            return
        before = dict(toolchains.versions)
        self.toolchains = [await toolchains.select(each) for each in self.plan.reported.toolchains]
        for step in (*self.plan.setups(), self.plan.failing):
            for process in commands_of(step):
                await toolchains.supply(process.argv[0] if process.argv else "")
        if before.items() - toolchains.versions.items():  # an earlier job of this run had another version
            await self._uninstall()

    async def _uninstall(self) -> None:
        await self.ports.worktree.uninstall()
        state = self.state
        state.tree, state.set_up, state.primed, state.cached = "", set(), set(), set()
        state.revision += bool(state.revision)

    async def _restore(self, cache: Cache) -> None:
        versions = sorted(self.ports.toolchains.versions.items()) if self.ports.toolchains else []
        inputs = [f"{_key(step)} {_variables(step)}" for step in self.plan.setups()]
        if (steps := await cache.restore([*inputs, str(versions)])) is not None:
            self.state.set_up, self.state.cached = set(steps), set(steps)
        self.state.tree = self.ports.worktree.base

    async def save(self) -> None:
        """Caches what is installed, before a model can have added to it."""
        state = self.state
        if self.ports.cache and state.revision and state.tree == self.ports.worktree.base and not state.has_model_edits:
            done = (step for step in self.plan.setups() if step.command not in self.broken_steps)
            await self.ports.cache.save([_key(step) for step in done if _only_installs(step)])

    def discard_cached(self) -> bool:
        """Lets the steps that a cache stood in for run after all. Returns False if there are none."""
        cached, self.state.cached = self.state.cached, set()
        self.state.set_up -= cached
        return bool(cached)

    async def set_up_own_dependencies(self) -> bool:
        """Switches from the checkout's dependencies to the repository's `setup`. False if that is not possible."""
        if not (self.ports.worktree.lends_dependencies and self.plan.has_own_setup and self.plan.setups()):
            return False
        await self.ports.worktree.unmount_dependencies()
        self.state.revision += 1
        return True

    async def install(self, command: Check | Process, view: str) -> Run:
        await self.ports.worktree.check_out(view)
        run = await execute(self.ports, self.plan, command, network=True)
        await self.ports.worktree.keep_untracked()
        self.state.revision += 1
        return run

    async def prime(self, failed: Run) -> bool:
        """Lets one program that the check started download what it needs. Returns False if none is left to try."""
        if not self.ports.runner.is_sandboxed or self._primings >= MAX_PRIMINGS:
            return False
        manifests_only = await self.network_tree(failed.tree)
        for command in self._primers(failed):
            # A chained check reaches its later commands only on a tree that passes the earlier ones.
            view = failed.tree if command is failed.check and not self.state.has_model_edits else manifests_only
            # A renewed lockfile has other packages to download.
            if (key := f"{view} {_key(command)}") not in self.state.primed:
                self.state.primed.add(key)
                self._primings += 1
                run = await self.install(command, view)
                self.failed_priming = self.failed_priming or (run if run.could_not_fetch else None)
                return True
        return False

    def _primers(self, failed: Run) -> list[Check | Process]:
        """Returns the commands to prime. The whole script might publish, so it is included only if named as a check."""
        # A process that ran outside the tree is a tool's helper, in a temporary folder that no longer exists.
        suspects = [p for p in failed.processes if p.may_have_failed and not posixpath.isabs(p.directory)]
        fetchers = [(p, argv) for p in suspects if (argv := kinds.priming_argv(p))]
        # A wrapper such as tox runs its own installer, so the innermost wrapper comes first.
        wrappers = [(process, argv) for process, argv in reversed(fetchers) if not kinds.installs(process.call)]
        inside = {process for process, _ in fetchers}
        installers = [(p, argv) for p, argv in fetchers if kinds.installs(p.call) and inside.isdisjoint(p.ancestors())]
        primers = [process.with_argv(argv) for process, argv in (*wrappers, *installers)]
        return [*primers, failed.check] if self.plan.is_named_check(failed.check) else primers

    async def renew(self, tree: str, lockfiles: Iterable[tuple[Lockfile, str]], *, tidy: bool) -> tuple[str, list[Run]]:
        """Returns the tree with these lockfiles renewed, and the commands' runs. It stops at the first that fails."""
        worktree, runs = self.ports.worktree, []
        for lockfile, directory in dict.fromkeys(lockfiles):
            view = await self.network_tree(tree)
            await worktree.check_out(view)
            command = Check((tidy and lockfile.tidy) or lockfile.renew, directory, self.plan.failing.environment)
            runs.append(run := await execute(self.ports, self.plan, command, network=True))
            self.state.revision += 1
            if not run.passed:
                break
            names = (lockfile.name, lockfile.manifest) if lockfile.tidy else (lockfile.name,)
            paths = [posixpath.normpath(posixpath.join(directory, name)) for name in names]
            tree = await worktree.graft(tree, await worktree.snapshot(new_files=True), paths)
        return tree, runs


def _key(command: Check | Process) -> str:
    return f"{command.directory} {shown(command)}"


def _variables(step: Check) -> list[tuple[str, str]]:
    """Leaves out those that differ with each commit or branch."""
    return sorted((name, value) for name, value in step.environment.items() if not name.startswith("GITHUB_"))


def _only_installs(step: Check) -> bool:
    """Whether what it does depends on the lockfiles alone, and not on the source."""
    calls = [process.call for process in commands_of(step) if not process.call.is_any(*kinds.HARMLESS, "command")]
    return step.command == TOOLCHAIN_VIRTUALENV or (
        bool(calls) and "GITHUB_" not in step.command and all(kinds.installs(c) and not kinds.builds(c) for c in calls)
    )
