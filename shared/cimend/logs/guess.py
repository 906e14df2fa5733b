"""Guessing the category when no rule knows the tool: from the error's wording, or else from the command's words."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from cimend.events.enums import Category
from cimend.logs import patterns

MAX_CHARACTERS, MAX_LINES = 2000, 4
# A command that checks something usually installs and builds first, so those count only if nothing else is named.
_PREPARING = (Category.COMPILE, Category.DEPENDENCY, Category.INFRA)


@cache
def _tables() -> tuple[list[tuple[Category, str]], dict[str, Category]]:
    table = tomllib.loads((files("cimend.logs") / "guesses.toml").read_text("utf-8"))
    words = {word: Category(category) for category, listed in table["words"].items() for word in listed.split()}
    return [(Category(each["category"]), each["pattern"]) for each in table["wording"]], words


def category(error: Sequence[bytes], command: str, step: str) -> Category:
    """`error` has the likeliest line first."""
    by_command = _named_by(command) or _named_by(step)
    for line in error[:MAX_LINES]:
        for said, pattern in _tables()[0]:
            if patterns.compile(pattern).search(line):
                # A linter's findings speak of anything, tests and syntax included.
                is_finding = by_command is Category.LINT and said in (Category.TEST, Category.COMPILE, Category.TYPE)
                return Category.LINT if is_finding else said
    return by_command or Category.UNKNOWN


def _named_by(text: str) -> Category | None:
    # Options, addresses and folders say little of what a command does.
    text = re.sub(r"(?<!\S)-\S+|\w+://\S+|[\w.$]*/", " ", text[:MAX_CHARACTERS].replace("pre-commit", "precommit"))
    words = re.findall(r"[A-Z]?[a-z][a-z\d]*|[A-Z]+(?![a-z])", text)
    named = {found for word in words if (found := _tables()[1].get(word.lower()))}
    named = named.difference(_PREPARING) or named
    return named.pop() if len(named) == 1 else None
