"""The checkers that cimend knows, and how each one is turned from checking to fixing. The data is in checkers.toml."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Literal

import msgspec
from msgspec import field

from cimend.core.values import Value
from cimend.events.findings import Reading
from cimend.events.repository_settings import Tool

# They, or their hooks, rewrite files while they check, so they need no fix mode.
REWRITING = ("pre-commit", "prek", "pyupgrade")
TAKE_MANY_TASKS = ("mvn", "mvnw", "gradle", "gradlew")


class FixMode(Value, forbid_unknown_fields=True):
    """How a checker's arguments change. The rest are kept, since they may select rules, files or settings."""

    remove: tuple[str, ...] = ()
    remove_with_value: tuple[str, ...] = ()  # as in --threads=2 and --threads 2
    replace: dict[str, str] = field(default_factory=dict)
    add: tuple[str, ...] = ()
    layout_only: bool = False  # so its changes cannot alter behaviour
    clustered: bool = False  # it reads -rd as -r -d

    def arguments(self, checking: Sequence[str], subcommand: str | None) -> list[str]:
        kept = [word for before, word in pairwise(["", *checking]) if before not in self.remove_with_value]
        words = [self.replace.get(word, word) for each in kept for word in self._without_removed(each)]
        position = words.index(self.replace.get(subcommand, subcommand)) + 1 if subcommand else 0
        return [*words[:position], *(word for word in self.add if word not in words), *words[position:]]

    def _without_removed(self, word: str) -> list[str]:
        if word.partition("=")[0] in (*self.remove, *self.remove_with_value):
            return []
        if self.clustered and re.fullmatch(r"-[a-z]{2,}", word):
            letters = "".join(letter for letter in word[1:] if f"-{letter}" not in self.remove)
            return [f"-{letters}"] if letters else []
        return [word]


class Checker(Value, forbid_unknown_fields=True):
    name: str  # the same as in the log reader's rules
    commands: tuple[str, ...]  # each a program, with or without a subcommand; by default, the name
    fix: FixMode | None = None
    exits_zero: bool = False  # even when it finds something, so that the script around it is what fails
    fetches: bool = False  # it downloads plugins or dependencies for itself
    runs_tests: bool = False
    one_test: tuple[str, ...] = ()  # the arguments that make it run only the tests called {name}
    settings: tuple[str, ...] = ()  # patterns of its settings files, which the guard protects
    registry: Literal["pypi", "npm"] | None = None  # that has a package of its program's name
    fix_by_hand: str = ""  # where that is not its command, its fix mode's arguments and the files

    @property
    def fix_files(self) -> str:
        """How a person runs its fix mode, with {files} for the files."""
        words = [*["npx"] * (self.registry == "npm"), self.commands[0], *(self.fix.add if self.fix else ())]
        return self.fix_by_hand or " ".join([*words, "{files}"])


@cache
def known() -> dict[str, Checker]:
    tables = tomllib.loads((files(__name__) / "checkers.toml").read_text("utf-8"))
    return {
        name: msgspec.convert({"name": name, "commands": [name]} | table, Checker) for name, table in tables.items()
    }


def find(program: str, arguments: Sequence[str]) -> tuple[Checker, str | None] | None:
    """The checker that this call runs, and the subcommand by which it was recognised."""
    subcommands = _by_program().get(program, {})
    for before, word in pairwise(["", *arguments]):
        if word in subcommands:
            return subcommands[word], word
        if not word.startswith(("-", "+")) and not before.startswith("-") and program not in TAKE_MANY_TASKS:
            break  # it is another subcommand, or a file
    return (subcommands[None], None) if None in subcommands else None


@cache
def _by_program() -> dict[str, dict[str | None, Checker]]:
    table: dict[str, dict[str | None, Checker]] = {}
    for checker in known().values():
        for program, _, subcommand in (command.partition(" ") for command in checker.commands):
            table.setdefault(program, {})[subcommand or None] = checker
    return table


def own_tools(reading: Reading, command: str, tools: Sequence[Tool]) -> list[Tool]:
    """Returns the repository's `[[tools]]` that the log or the command mentions."""
    return [
        tool
        for tool in tools
        if tool.name in reading.tools or re.search(rf"(?<![\w-]){re.escape(tool.when or tool.name)}(?![\w-])", command)
    ]


def able_to_fix(reading: Reading, command: str, tools: Sequence[Tool] = ()) -> list[str]:
    """The tools that can fix what they reported, as far as that can be told without running the check."""
    built_in = [name for name in reading.tools if name in REWRITING or (name in known() and known()[name].fix)]
    return [*(tool.name for tool in own_tools(reading, command, tools)), *built_in]
