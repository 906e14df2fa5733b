"""Gaps that come from how the clone was set up: a step that failed, or something built before the fix."""

from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from cimend.commands import kinds
from cimend.commands.script import commands_of
from cimend.events.enums import Unproved
from cimend.events.findings import Gap
from cimend_fixer.repair.checks import Checks
from cimend_fixer.repair.runs import Run

COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "clang++", "cmake", "ninja", "meson")
COMPILED = (".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".pxd", ".rs", ".f90")


def failed_steps(checks: Checks, runs: Sequence[Run], *, is_layout: bool) -> Iterator[Gap]:
    if checks.request.lacks_merge:
        yield Gap(Unproved.SETUP, "CI tested the merge with the base, and cimend could check only the branch")
    started = {process.call.program for run in runs for process in run.processes}
    for step in checks.plan.setups():
        if step.command in checks.installer.broken_steps:
            calls = [p.call for p in commands_of(step) if not p.call.is_any(*kinds.HARMLESS, "ls")]
            if is_layout and calls and all(call.program in COMPILERS for call in calls):
                continue  # nothing that it would have built can tell one layout from another
            # A system package matters only if a check then started this machine's program of that name.
            is_system = all(call.program in kinds.SYSTEM_INSTALLERS for call in calls)
            if not is_system or any(started.intersection(call.arguments) for call in calls):
                yield Gap(Unproved.SETUP, f"the job's step `{step.command[:100]}` fails here, and was left out")


def stale_builds(checks: Checks, files: Sequence[str], runs: Sequence[Run]) -> Iterator[Gap]:
    """Yields a gap if the checks used a build from before the fix. Set-up has the network, so never sees the fix.

    `files` are the changed files that can alter behaviour.
    """
    worktree = checks.ports.worktree
    calls = [process.call for run in runs for process in run.processes]
    if not files or any(kinds.builds(call) for call in calls):
        return
    steps = () if worktree.lends_dependencies else checks.plan.setups(files)
    built = [f"`{step.command[:100]}`" for step in steps if any(kinds.builds(p.call) for p in commands_of(step))]
    if any(PurePosixPath(file).suffix in COMPILED for file in files):
        built += [path for path in worktree.lent if path.endswith(".so")]
    programs = [process.argv[0] for run in runs for process in run.processes if process.argv]
    built += [path for path in worktree.lent_copies_of_project if any(f"{path}/bin/" in each for each in programs)]
    if built:
        yield Gap(Unproved.STALE_BUILD, f"the checks used a build from before the fix, by {built[0]}")
