"""The repository's own way to fix what a check finds: its `fix` command, or a task like `lint:fix` beside `lint`."""

import json
import posixpath
import re
import shlex
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress

from cimend.commands import kinds
from cimend.commands.process import Process, shown
from cimend.events.ci import Check
from cimend.events.enums import Category
from cimend_fixer.remedies.candidate import Candidate, Context

MAX_TWINS = 4
CHECKING = frozenset({"check", "checks", "verify", "validate", "test", "ci", "diff", "is"})
FIXING = frozenset({"fix", "autofix", "write", "apply", "update"})
FORMATTING = frozenset({"format", "fmt", "reformat", "autoformat", "prettier", "prettify", "black", "isort", "gofmt"})
LINTING = frozenset({"lint", "style", "codestyle", "flake8", "eslint", "ruff"})
GENERATING = frozenset({"generate", "generated", "gen", "codegen", "tidy"})
# Where each task runner's tasks are defined, and the pattern of a definition. package.json is read as JSON.
TASK_FILES = {
    "npm run": (("package.json",), ""),
    "make": (("GNUmakefile", "makefile", "Makefile"), r"(?m)^(\w[\w./-]*) *:(?![:=]?=)"),
    "just": (("justfile", "Justfile", ".justfile"), r"(?m)^@?(\w[\w-]*)[^:\n]*:(?!=)"),
    "tox -e": (("tox.ini", "tox.toml", "pyproject.toml"), r"(?m)^\[(?:testenv:|(?:tool\.tox\.)?env\.)([\w-]+)\]"),
    "nox -s": (("noxfile.py",), r"(?m)^@nox\.session.*\n(?:@.*\n)*def (\w+)"),
}


async def fix_commands(context: Context) -> AsyncGenerator[Candidate]:
    failed, settings = context.failed, context.checks.plan.settings
    if not any(commands.fix for commands in (settings, *settings.checks)):
        return
    files = [*failed.mentions(await context.worktree.files()), *(f"{d}/." for d in failed.directories)]
    for check in context.checks.plan.fix_commands(files):
        if (name := f"`{check.command}`") not in context.banned:
            yield await context.try_command(name, check)


async def fix_tasks(context: Context) -> AsyncGenerator[Candidate]:
    failed, found = context.failed, dict[tuple[str, str], Check | Process]()
    is_lint = failed.reading.category is Category.LINT
    for process in reversed(failed.processes):
        if process.may_have_failed and len(asked := kinds.tasks(process.call)) == 1:
            runner = "npm run" if process.call.program in kinds.PACKAGE_MANAGERS else _runner(process.call.program)
            # In a workspace, or after `make -C`, the task is defined where its own commands ran.
            for directory in failed.directories:
                for fix_task in matching_fix_tasks(asked[0], await _tasks(context, runner, directory), is_lint):
                    found.setdefault(
                        (f"`{_shown(process, runner)} {fix_task}`", directory), _call(process, asked[0], fix_task)
                    )
    if is_lint and not found:
        for runner in ("npm run", "make", "just"):
            for fix_task in matching_fix_tasks("lint", await _tasks(context, runner, failed.check.directory), is_lint):
                check = Check(f"{runner} {shlex.quote(fix_task)}", failed.check.directory, failed.check.environment)
                found[f"`{runner} {fix_task}`", check.directory] = check
    for name, command in list({name: command for (name, _), command in found.items()}.items())[:MAX_TWINS]:
        if name not in context.banned:
            yield await context.try_command(name, command)


async def without_check_option(context: Context) -> AsyncGenerator[Candidate]:
    """Most generators and formatters write what they would otherwise compare, once `--check` is taken away."""
    if not context.checks.ports.runner.is_sandboxed or context.is_failing_test:
        return  # an unknown program could then do anything
    failed = [process for process in context.failed.processes if process.may_have_failed]
    if process := next((p for p in reversed(failed) if "--check" in p.call.arguments and not p.call.checker), None):
        command = process.with_arguments([word for word in process.call.arguments if word != "--check"])
        if (name := f"`{shown(command)[:100]}`") not in context.banned:
            yield await context.try_command(name, command)


def matching_fix_tasks(task: str, defined: Iterable[str], is_lint: bool) -> list[str]:
    """Returns the tasks that fix what this one checks, closest first, judging only by their names."""
    subject = set(kinds.words_of(task)) - CHECKING
    is_style = is_lint or bool(subject & (FORMATTING | LINTING))
    ranked: list[tuple[int, str]] = []
    for name in defined:
        words = set(kinds.words_of(name))
        if name == task or not words or words & (CHECKING | kinds.RELEASE_WORDS):
            continue
        says_fix = bool(words & FIXING) and ("update" not in words or bool(words & GENERATING))
        if subject and words - FIXING == subject and (says_fix or subject & (FORMATTING | GENERATING)):
            ranked.append((0, name))
        elif subject & GENERATING and words <= GENERATING:
            ranked.append((1, name))
        elif is_style and words <= FIXING | FORMATTING | LINTING and (says_fix or words <= FORMATTING):
            ranked.append((1 + len(words), name))
    return [name for _, name in sorted(ranked)]


def _runner(program: str) -> str:
    return next(runner for runner in TASK_FILES if runner.startswith(program))


def _shown(process: Process, runner: str) -> str:
    return f"{process.call.program} run" if runner == "npm run" else runner


def _call(process: Process, task: str, fix_task: str) -> Check | Process:
    """Returns the same call with the fixing task instead. Arguments after `--` were for the old task, so they go."""
    arguments = list(process.call.arguments)
    if "--" in arguments and task not in arguments[arguments.index("--") :]:
        del arguments[arguments.index("--") :]
    if process.call.program in kinds.PACKAGE_MANAGERS and not {"run", "run-script"} & set(arguments):
        arguments.insert(arguments.index(task), "run")
    return process.with_arguments([re.sub(rf"^(-[es])?{re.escape(task)}$", rf"\g<1>{fix_task}", w) for w in arguments])


async def _tasks(context: Context, runner: str, directory: str) -> list[str]:
    worktree, (names, pattern) = context.worktree, TASK_FILES[runner]
    paths = [posixpath.normpath(posixpath.join(directory, name)) for name in names]
    text = "\n".join([await worktree.read(path) for path in paths])
    if pattern:
        return re.findall(pattern, text.replace("\r", ""))
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        return [name for name in json.loads(text)["scripts"] if re.fullmatch(r"\w[\w:.-]*", name)]
    return []
