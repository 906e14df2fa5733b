"""Which commands set a repository up, and which must pass on a change."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import PurePosixPath

from msgspec.structs import replace
from pathspec import GitIgnoreSpec

from cimend.commands import kinds
from cimend.commands.calls import Call
from cimend.commands.script import commands_of
from cimend.events.ci import Check
from cimend.events.repository_settings import Commands, Part, RepositorySettings

FAILING = "failing check"
SETUP_WORDS = frozenset({"install", "setup", "bootstrap", "deps", "dependencies", "venv", "corepack", "command"})
CHECKS = ("lint", "typecheck", "test")  # the quick ones before the slow
# A toolchain is read-only, so packages go into a virtualenv. It borrows the toolchain's pip, which saves seconds.
TOOLCHAIN_VIRTUALENV = r"""python3 -m venv --system-site-packages --without-pip "$HOME/.venv" && cd "$HOME/.venv/bin"
printf '#!/bin/sh\nexec "%s" -m pip "$@"\n' "$PWD/python" | tee pip > pip3 && chmod +x pip pip3"""


@dataclass(frozen=True)
class Plan:
    reported: Check
    job_names: tuple[str, ...] = ()
    settings: RepositorySettings = RepositorySettings()
    only_failing: bool = False  # with no sandbox, nothing else of the repository's may run on a person's machine
    is_understood: bool = True  # False if nothing is known of the failure, so that its job may be of any kind
    is_in_job: bool = False  # everything is set up already, and every command has the job's secrets and network

    @cached_property
    def failing(self) -> Check:
        part = self._part_of_job()
        environment = {**self.settings.environment, **(part.environment if part else {})}
        command, directory = self.reported.command, self.reported.directory
        return Check(command, directory, {**self.reported.environment, **environment}, pipefail=self.reported.pipefail)

    @cached_property
    def is_installing(self) -> bool:
        """Whether what failed is the set-up itself, which needs the network."""
        calls = _calls(self.reported)
        return self._is_given(self.reported, "setup") or (bool(calls) and all(map(kinds.installs, calls)))

    @property
    def is_only_a_check(self) -> bool:
        """Whether the failing command is safe to run again where nothing keeps it from the network."""
        calls = [call for call in _calls(self.reported) if not call.is_any(*kinds.HARMLESS)]
        return self.is_named_check(self.reported) or all(map(kinds.is_check, calls))

    @property
    def may_release(self) -> bool:
        """Whether the failing command, once its first part passes, may go on to publish or deploy."""
        calls = [call for call in _calls(self.reported) if not call.checker]  # its operands are files
        return any(words & kinds.RELEASE_WORDS for words in _names_of(calls))

    @property
    def has_own_setup(self) -> bool:
        return any(commands.setup for commands in self._all_commands)

    @property
    def earlier_checks(self) -> list[Check]:
        """Steps of the job that ran before the failing one and are checks themselves, which a fix must not break."""
        steps = () if self.has_own_setup or self.only_failing else self.reported.setup
        return [step for step in steps if _has_check(step) and not _installs(step) and not self._is_failing(step)]

    @cached_property
    def further_checks(self) -> list[Check]:
        """The job's later steps and the other jobs' checks. They never get the network, since one may publish."""
        if self.only_failing or any(getattr(each, name) for each in self._all_commands for name in CHECKS):
            return []
        later = (step for step in self.reported.later if _may_check(step))
        seen = {(step.command, step.directory) for step in (self.reported, *self.reported.setup)}
        further: dict[tuple[str, str], Check] = {}
        for step in (*later, *filter(_has_check, self.reported.others)):
            if (key := (step.command, step.directory)) not in {*seen, *further}:
                further[key] = replace(step, environment={**step.environment, **self.settings.environment})
        return list(further.values())

    def is_named_check(self, check: Check) -> bool:
        return any(self._is_given(check, name) for name in CHECKS)

    def setups(self, files: Sequence[str] = ()) -> list[Check]:
        if self.only_failing or self.is_in_job:
            return []
        given = [self._check(commands, commands.setup) for commands in self._covering(files) if commands.setup]
        derived = (step for step in self.reported.setup if self._may_set_up(step) and not _only_checks(step))
        steps = [step for step in (given if self.has_own_setup else derived) if not self._is_failing(step)]
        processes = [process for step in (*steps, self.reported) for process in commands_of(step)]
        uses_pip = any(each.call.is_any("pip install") and "/" not in each.argv[0] for each in processes)
        if any(toolchain.name == "python" for toolchain in self.reported.toolchains):
            return [Check(TOOLCHAIN_VIRTUALENV), *steps]
        if uses_pip and "PATH" not in self.reported.environment:
            return [Check('python3 -m venv "$HOME/.venv"'), *steps]
        return steps

    def _may_set_up(self, step: Check) -> bool:
        """An earlier step of the job gets the network, so one that may publish something is left out."""
        names = _names_of(_calls(step))
        if any(words & kinds.RELEASE_WORDS for words in names):
            return False
        return self.is_understood or all(words & SETUP_WORDS for words in names)

    def validations(self, files: Sequence[str]) -> list[tuple[str, Check]]:
        return self._all_checks(files)[: 1 if self.only_failing else None]

    def not_run(self, files: Sequence[str]) -> list[Check]:
        return [check for _, check in self._all_checks(files)[len(self.validations(files)) :]]

    def _all_checks(self, files: Sequence[str]) -> list[tuple[str, Check]]:
        checks = [(FAILING, self.failing)]
        for name in CHECKS:
            for commands in self._covering(files):
                if command := getattr(commands, name):
                    check = self._check(commands, command)
                    if all(
                        _words(check) != _words(other) or check.environment != other.environment for _, other in checks
                    ):
                        checks.append((name, check))
        return checks

    def fix_commands(self, files: Sequence[str]) -> list[Check]:
        """Returns the `fix` commands of the parts that contain these files, then the repository's."""
        return [self._check(commands, commands.fix) for commands in reversed(self._covering(files)) if commands.fix]

    @property
    def _all_commands(self) -> tuple[Commands, ...]:
        return (self.settings, *self.settings.checks)

    def _is_given(self, check: Check, name: str) -> bool:
        """Returns whether the settings give this command as `name`. Compares words, as `cimend run` requotes them."""
        given = (self._check(each, command) for each in self._all_commands if (command := getattr(each, name)))
        return any(each.command == check.command or _words(each) == (_words(check) or None) for each in given)

    def _is_failing(self, check: Check) -> bool:
        return (check.command, check.directory) == (self.reported.command, self.reported.directory)

    def _part_of_job(self) -> Part | None:
        parts, names = self.settings.checks, self.job_names
        return next((part for part in parts if part.job and any(fnmatchcase(name, part.job) for name in names)), None)

    def _covering(self, files: Sequence[str]) -> list[Commands]:
        own = self._part_of_job()
        return [self.settings, *(part for part in self.settings.checks if part is own or _covers(part, files))]

    def _check(self, commands: Commands, command: str) -> Check:
        directory = str(PurePosixPath(commands.directory)) if isinstance(commands, Part) else "."
        environment = {**self.reported.environment, **self.settings.environment, **commands.environment}
        return Check(command, directory, environment)


def _names_of(calls: Sequence[Call]) -> list[set[str]]:
    """The words that name each command, other than those that install or are harmless."""
    others = [call for call in calls if not kinds.installs(call) and not call.is_any(*kinds.HARMLESS)]
    return [set(kinds.words_of(" ".join([call.program, *call.operands[:2]]))) for call in others]


def _has_check(step: Check) -> bool:
    return any(map(kinds.is_check, _calls(step)))


def _installs(step: Check) -> bool:
    return any(map(kinds.installs, _calls(step)))


def _only_checks(step: Check) -> bool:
    calls = [call for call in _calls(step) if not call.is_any(*kinds.HARMLESS, "source", ".")]
    return bool(calls) and all(kinds.is_check(call) and not kinds.builds(call) for call in calls)


def _may_check(step: Check) -> bool:
    """Any command can fail on a bad change, except one that only installs or prints."""
    calls = _calls(step)
    if _has_check(step) or any(call.is_any("git diff", "diff", "test", "[") for call in calls):
        return True
    return not _installs(step) and not all(call.is_any(*kinds.HARMLESS) for call in calls)


def _words(check: Check) -> list[tuple[str, ...]]:
    return [(process.directory, *process.argv) for process in commands_of(check)]


def _calls(check: Check) -> list[Call]:
    return [process.call for process in commands_of(check)]


def _covers(part: Part, files: Sequence[str]) -> bool:
    if part.paths:
        return any(map(GitIgnoreSpec.from_lines(part.paths).match_file, files))
    return any(PurePosixPath(file).is_relative_to(part.directory) for file in files)
