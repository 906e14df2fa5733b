"""The tools that can mend what they complain about. A repository adds its own under `[[tools]]`."""

import re
from collections.abc import Sequence

from cimend.events.findings import Reading
from cimend.policy import Tool


class FixMode(Tool):
    # Where the failing command calls the tool directly, its own options are kept (they may select rules or
    # name a configuration file): these words are taken out of it, and these put in.
    checking: tuple[str, ...] = ()
    fixing: tuple[str, ...] | None = None


BUILT_IN = (
    FixMode(
        "ruff",
        "ruff check --fix {files}",
        when="ruff check",
        checking=("--no-fix", "--diff", "--exit-non-zero-on-fix"),
        fixing=("--fix",),
    ),
    FixMode("ruff format", "ruff format {files}", checking=("--check", "--diff"), fixing=()),
    FixMode("black", "black {files}", checking=("--check", "--diff"), fixing=()),
    FixMode("isort", "isort {files}", checking=("--check", "--check-only", "-c", "--diff", "--df"), fixing=()),
    FixMode(
        "prettier",
        "prettier --write {files}",
        checking=("--check", "-c", "--list-different", "-l"),
        fixing=("--write",),
    ),
    FixMode("eslint", "eslint --fix {files}", fixing=("--fix",)),
    FixMode("gofmt", "gofmt -w {files}", checking=("-d", "-l"), fixing=("-w",)),
    FixMode("rustfmt", "cargo fmt", checking=("--check",), fixing=()),
)


def applicable(reading: Reading, command: str, tools: Sequence[Tool] = ()) -> list[FixMode]:
    """The fix modes for a failure. A repository's come first, and replace built-in ones of the same name."""
    own = [
        FixMode(tool.name, tool.fix, tool.when)
        for tool in tools
        if tool.name in reading.tools or _mentions(command, tool.when or tool.name)
    ]
    replaced = {tool.name for tool in tools}
    return own + [mode for mode in BUILT_IN if mode.name in reading.tools and mode.name not in replaced]


def _mentions(command: str, words: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(words)}(?![\w-])", command))
