"""Which commands set a repository up, and which must pass on a change."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from cimend.events.ci import Check
from cimend.policy import Commands, Part, RepositorySettings
from cimend_fixer import manifests

_CHECKER = re.compile(r"\b(?:ruff|flake8|black|isort|mypy|pyright|pytest|eslint|prettier|tsc|lint|typecheck|test)\b")
_SCRIPT = re.compile(r"(?:(?:^|[;&|]\s*)\./|\b(?:ba)?sh )([\w./-]+)")


@dataclass(frozen=True)
class Plan:
    reported: Check
    job: str
    wishes: RepositorySettings

    @property
    def failing(self) -> Check:
        part = self._part_of_job()
        environment = {**self.wishes.environment, **(part.environment if part else {})}
        return Check(self.reported.command, self.reported.directory, {**self.reported.environment, **environment})

    @property
    def is_installing(self) -> bool:
        """Whether what failed is the set-up itself, which needs the network."""
        given = [commands.setup for commands in (self.wishes, *self.wishes.checks)]
        return self.reported.command in given or manifests.is_install(self.reported.command)

    @property
    def is_derived(self) -> bool:
        return not any(commands.setup for commands in (self.wishes, *self.wishes.checks))

    @property
    def scripts(self) -> set[str]:
        """The files that the checks' commands run, by name. A fix may not rewrite its own judge."""
        parts = (self.wishes, *self.wishes.checks)
        commands = [
            self.reported.command,
            *(getattr(part, name) or "" for part in parts for name in ("lint", "typecheck", "test", "setup")),
        ]
        return {PurePosixPath(found).name for command in commands for found in _SCRIPT.findall(command)}

    @property
    def earlier_checks(self) -> list[Check]:
        """Steps of the job that ran before the failing one and are checks themselves, which a fix must not break."""
        steps = self.reported.setup if self.is_derived else ()
        return [step for step in steps if _CHECKER.search(step.command) and "install" not in step.command]

    def setups(self, files: Sequence[str] = ()) -> list[Check]:
        given = [self._check(commands, commands.setup) for commands in self._covering(files) if commands.setup]
        steps = [step for step in (self.reported.setup if self.is_derived else given) if not self._is_failing(step)]
        commands = [step.command for step in steps] + [self.reported.command] * self.is_installing
        if "PATH" not in self.reported.environment and any(re.search(r"(?<![/\w])pip3? install", c) for c in commands):
            return [Check('python3 -m venv "$HOME/.venv"'), *steps]
        return steps

    def _is_failing(self, check: Check) -> bool:
        return (check.command, check.directory) == (self.reported.command, self.reported.directory)

    def validations(self, files: Sequence[str]) -> list[tuple[str, Check]]:
        """The failing check first, then the quick ones before the slow."""
        checks = [("failing check", self.failing)]
        for name in ("lint", "typecheck", "test"):
            for commands in self._covering(files):
                if command := getattr(commands, name):
                    check = self._check(commands, command)
                    if all(check != other for _, other in checks):
                        checks.append((name, check))
        return checks

    def _part_of_job(self) -> Part | None:
        return next((part for part in self.wishes.checks if part.job and fnmatchcase(self.job, part.job)), None)

    def _covering(self, files: Sequence[str]) -> list[Commands]:
        own = self._part_of_job()
        return [self.wishes, *(part for part in self.wishes.checks if part is own or _covers(part, files))]

    def _check(self, commands: Commands, command: str) -> Check:
        directory = str(PurePosixPath(commands.directory)) if isinstance(commands, Part) else "."
        environment = {**self.reported.environment, **self.wishes.environment, **commands.environment}
        return Check(command, directory, environment)


def _covers(part: Part, files: Sequence[str]) -> bool:
    if part.paths:
        return any(map(GitIgnoreSpec.from_lines(part.paths).match_file, files))
    return any(PurePosixPath(file).is_relative_to(part.directory) for file in files)
