"""Commands for a person to paste: the one that failed, and the one that fixes what it found."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence

from cimend import checkers
from cimend.commands import lockfiles
from cimend.commands.script import commands_of
from cimend.events.ci import Check
from cimend.events.enums import Category
from cimend.events.findings import Reading
from cimend.events.repository_settings import RepositorySettings
from cimend.logs.redact import MASK

MAX_FILES, MAX_LINES, MAX_CHARACTERS = 10, 15, 2000
# A job has many variables. Besides those that the command names, these decide what it checks.
SELECTING = frozenset(
    {"TOXENV", "NOXSESSION", "PYTHONPATH", "PYTEST_ADDOPTS", "DJANGO_SETTINGS_MODULE", "RUSTFLAGS", "GOFLAGS", "SKIP"}
)
_NEVER_STARTED = re.compile(r"(?:command |: )not found|No module named|is not recognized as|Missing script")
_CHANGES_SHELL = re.compile(r"(?:^|[;&|(] *)(?:cd|pushd|exit|exec|set|unset|export|source|\.|trap)(?!\S)")


def pasteable(check: Check) -> str:
    """The check as it runs from the top of the repository. It leaves the person's shell as it was."""
    script = check.command.strip()
    exports = [
        f"export {name}={shlex.quote(value)}"
        for name, value in check.environment.items()
        if (name in SELECTING and not value.startswith("/"))
        or (name.isidentifier() and re.search(rf"\$\{{?{name}\b", script))
    ]
    before = [*([f"cd {shlex.quote(check.directory)}"] if check.directory != "." else []), *exports]
    if re.search("[\n#;]", script):
        return "\n".join(["(", "set -e", *before, script, ")"])
    return f"({' && '.join([*before, script])})" if before or _CHANGES_SHELL.search(script) else script


def is_whole(command: str) -> bool:
    """A command that would have to be cut, or that has lost a secret, is better not offered."""
    return command.count("\n") < MAX_LINES and len(command) <= MAX_CHARACTERS and MASK not in command


def fix_command(check: Check | None, reading: Reading, settings: RepositorySettings) -> str:
    """What would fix the failure, as far as the script, the log and the settings tell without running anything."""
    check = check or Check(reading.command)
    if _NEVER_STARTED.search(reading.summary):
        return ""
    fixes = next(filter(None, (list(way(check, reading, settings)) for way in _WAYS)), [])
    command = "\n".join(dict.fromkeys(map(pasteable, fixes)))
    return command if is_whole(command) else ""


def _own_tools(check: Check, reading: Reading, settings: RepositorySettings) -> Iterator[Check]:
    for tool in checkers.own_tools(reading, check.command, settings.tools):
        yield Check(
            tool.fix.replace("{files}", _as_arguments(reading.files, check.directory)),
            check.directory,
            check.environment,
        )


def _renewed_lockfiles(check: Check, reading: Reading, settings: RepositorySettings) -> Iterator[Check]:
    for lockfile in lockfiles.called_stale("\n".join(line.text for line in reading.evidence)):
        yield Check(lockfile.tidy or lockfile.renew, check.directory)


def _fix_modes(check: Check, reading: Reading, settings: RepositorySettings) -> Iterator[Check]:
    if reading.category not in (Category.LINT, Category.UNKNOWN):
        return  # a formatter that cannot parse a file cannot mend it either
    for process in commands_of(check):
        call = process.call
        if call.program in checkers.REWRITING:
            fixing = process.with_arguments(call.arguments)
        elif call.checker and (arguments := call.fixing_arguments) is not None:
            is_another_tools_failure = reading.tools and set(reading.tools) <= checkers.known().keys() - {
                call.checker.name
            }
            if is_another_tools_failure:
                continue
            fixing = process.with_arguments(arguments)
        else:
            continue
        if isinstance(fixing, Check):
            yield fixing


def _fix_setting(check: Check, reading: Reading, settings: RepositorySettings) -> Iterator[Check]:
    if settings.fix and reading.category in (Category.LINT, Category.UNKNOWN):
        yield Check(settings.fix)


def _tools_in_the_log(check: Check, reading: Reading, settings: RepositorySettings) -> Iterator[Check]:
    """The script runs them through a task, such as `npm run lint`."""
    for checker in filter(None, map(checkers.known().get, reading.tools)):
        if checker.fix and reading.category is Category.LINT and reading.files:
            yield Check(
                checker.fix_files.replace("{files}", _as_arguments(reading.files, check.directory)), check.directory
            )
    if "pre-commit" in reading.tools:
        yield Check("pre-commit run --all-files")


def _as_arguments(files: Sequence[str], directory: str) -> str:
    """The names come from a log, so one that leaves the check's folder is not used, and none can pass for an option."""
    names = [posixpath.normpath(file).removeprefix(f"{directory}/") for file in files]
    if not 0 < len(names) <= MAX_FILES or any(re.match(r"/|\w:|\.\./|~", name) for name in names):
        return "."
    return shlex.join(f"./{name}" if name.startswith("-") else name for name in names)


_WAYS = (_own_tools, _renewed_lockfiles, _fix_modes, _fix_setting, _tools_in_the_log)
