"""What the check rewrote, and the fix modes of the tools that it ran."""

import posixpath
import shlex
from collections.abc import AsyncGenerator, Collection, Iterator

from cimend import checkers
from cimend.commands.process import Process, shown
from cimend.events.ci import Check
from cimend_fixer.guard.changes import Author
from cimend_fixer.remedies.candidate import Candidate, Context, Edit
from cimend_fixer.repair.explanations import Obstacle, quoted
from cimend_fixer.repair.runs import Run

OWN_CHANGES = "the check's own changes"
MAX_ARGUMENT_BYTES = 100_000  # a shell takes its script as one argument, of up to 128 kB


async def rewrites_and_fix_modes(context: Context) -> AsyncGenerator[Candidate]:
    """Yields the check's own changes and the fix modes' as one candidate, which saves a run of the check."""
    checks, failed, worktree = context.checks, context.failed, context.worktree
    hooks = next((p.call.program for p in failed.processes if p.call.program in checkers.REWRITING), None)
    tree, edits, error = failed.tree, [], None
    if failed.left != tree and (hooks or OWN_CHANGES) not in context.banned and not context.is_failing_test:
        tree, author = failed.left, Author.KNOWN_TOOL if hooks else Author.CHECK
        edits.append(Edit(hooks or OWN_CHANGES, author, await worktree.changed(failed.tree, tree), failed.check))
    left_out = {*(tool.name for tool in checks.plan.settings.tools), *context.banned}
    if commands := [(name, command) for name, command in _fix_commands(failed) if name not in left_out]:
        await checks.start_from(failed, tree)
    for name, command in commands:
        run = await checks.execute(command)  # most exit with an error if anything is left that they cannot fix
        before, tree = tree, await worktree.snapshot()
        edits.append(Edit(name, _author(name), await worktree.changed(before, tree), command))
        if not run.has_verdict:
            error = Obstacle(f"{quoted(shown(command))} cannot run: {quoted(run.complaint)}.")
    if edits:
        yield Candidate(tree, edits, error=error)


def _author(checker: str) -> Author:
    fix = checkers.known()[checker].fix
    return Author.FORMATTER if fix and fix.layout_only else Author.KNOWN_TOOL


def _fix_commands(failed: Run) -> Iterator[tuple[str, Check | Process]]:
    """Yields each known tool that failed, called as the check called it but with its fix mode's arguments."""
    known = {process for process in failed.processes if process.call.checker}
    # The outermost call of a tool is the one that can be repeated: `uvx` may delete what it ran the tool from.
    outermost = [process for process in failed.processes if process in known and known.isdisjoint(process.ancestors())]
    suspects = [process for process in outermost if process.may_have_failed]
    silent = [process for process in outermost if process.call.checker and process.call.checker.exits_zero]
    for process in suspects or silent:
        checker, arguments = process.call.checker, process.call.fixing_arguments
        if checker and arguments is not None and tuple(arguments) != process.call.arguments:
            yield checker.name, process.with_arguments(arguments)


async def own_tools(context: Context) -> AsyncGenerator[Candidate]:
    """Runs the matching `[[tools]]` of the repository's settings."""
    failed = context.failed
    commands = "\n".join([failed.check.command, *(shown(p) for p in failed.processes if p.may_have_failed)])
    for tool in checkers.own_tools(failed.reading, commands, context.checks.plan.settings.tools):
        if tool.name not in context.banned:
            command = tool.fix.replace("{files}", _as_arguments(await _named_files(context), failed.check.directory))
            check = Check(command, failed.check.directory, failed.check.environment)
            yield await context.try_command(tool.name, check)


async def unseen_tools(context: Context) -> AsyncGenerator[Candidate]:
    """Runs known tools whose output is in the log but that were not traced, such as one that ran as a library."""
    failed = context.failed
    seen = {process.call.checker.name for process in failed.processes if process.call.checker}
    replaced = {tool.name for tool in context.checks.plan.settings.tools}
    for checker in (checkers.known().get(name) for name in failed.reading.tools):
        if checker and checker.fix and checker.name not in {*seen, *replaced, *context.banned}:
            if not (files := await _named_files(context)) or (seen and failed.execution.processes is not None):
                return
            words = [checker.commands[0], *checker.fix.add, _as_arguments(files, failed.check.directory)]
            check = Check(" ".join(words), failed.check.directory, failed.check.environment)
            yield await context.try_command(checker.name, check, _author(checker.name))


async def _named_files(context: Context) -> set[str]:
    return context.failed.mentions(await context.worktree.files())


def _as_arguments(files: Collection[str], directory: str) -> str:
    # With "./", no file's name can pass for an option.
    words = shlex.join(f"./{posixpath.relpath(file, directory)}" for file in sorted(files))
    return words if 0 < len(words) < MAX_ARGUMENT_BYTES else "."
