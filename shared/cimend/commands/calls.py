"""Finding the program behind interpreters and launchers: `uvx ruff@0.9 check` and `python -m ruff check` call ruff."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from cimend import checkers
from cimend.checkers import Checker

SHELLS = ("sh", "bash", "dash", "zsh")
INTERPRETERS = (*SHELLS, "python", "pypy", "node", "ruby", "perl")
# These download the program that they start, if they do not have it.
FETCHING_LAUNCHERS = (
    *("uvx", "uv run", "uv tool run", "pipx run", "go run", "go tool"),
    *("npx", "npm exec", "pnpx", "pnpm dlx", "yarn dlx", "bunx", "bun x"),
)
LAUNCHERS = (*FETCHING_LAUNCHERS, "env", "corepack", "poetry run", "pnpm exec", "yarn exec", "bundle exec")
# The options whose value is the next word, which must not be taken for a program, a subcommand or a task.
_UV_OPTIONS = (
    "--with -w --with-requirements --with-editable --from --package --python -p --group --only-group --no-group "
    "--extra --project --directory --env-file --index --index-url --default-index --find-links -f --constraints "
    "--exclude-newer --cache-dir --config-file"
)
_NPM_OPTIONS = "--package -p --registry --workspace -w --prefix -C --cwd --loglevel"
OPTIONS_WITH_VALUE = {
    program: frozenset(options.split())
    for programs, options in {
        "uv uvx": _UV_OPTIONS,
        "npm npx bun bunx": _NPM_OPTIONS,
        "pnpm pnpx": "--package --registry --filter -F --dir -C --loglevel",
        "yarn": "--package -p --registry --cwd",
        "pipx": "--spec --python --index-url --pip-args",
        "poetry": "--directory -C --project -P",
        "python pypy": "-W -X",
        "node ruby": "--require -r --import --loader -I",
        "env": "-u -C",
        "go": "-C -modfile -tags",
        "git": "-C -c",
        "make": "-C -f --directory --file",
        "just": "-f --justfile -d --working-directory",
        "tox nox": "-c --conf -f --noxfile -p --python --workdir -x",
    }.items()
    for program in programs.split()
}
_INLINE_CODE = re.compile(r"-[a-z]*c|--call|--eval|-p?e")
_SUFFIX = re.compile(r"(?:@.*|[=<>~]=.*|\.(?:[cm]?js|py|exe|cmd|bat)|(?<=[a-z])-\d+|(?<=python)[\d.]+|(?<=pip)[\d.]+)$")
_PACKAGE_SCRIPT = re.compile(r".*node_modules/(?:@[^/]+/)?([^./][^/]*)/(?:.+/)?(?:cli|index|bin|main|cmd)\.[cm]?js")


@dataclass(frozen=True)
class Call:
    program: str  # without its folder, version or extension
    arguments: tuple[str, ...]
    position: int  # the program's index in argv
    launchers: tuple[str, ...] = ()  # including interpreters, outermost first

    @cached_property
    def _found(self) -> tuple[Checker, str | None] | None:
        return checkers.find(self.program, self.arguments)

    @property
    def checker(self) -> Checker | None:
        return self._found and self._found[0]

    @property
    def fixing_arguments(self) -> list[str] | None:
        if not self._found or not self._found[0].fix:
            return None
        return self._found[0].fix.arguments(self.arguments, self._found[1])

    def arguments_for_test(self, name: str) -> list[str] | None:
        if not self._found or not self._found[0].one_test:
            return None
        checker, subcommand = self._found
        after = self.arguments.index(subcommand) + 1 if subcommand else 0
        selecting = (word.replace("{name}", name) for word in checker.one_test)
        return [*self.arguments[:after], *selecting, *self.arguments[after:]]

    @property
    def operands(self) -> list[str]:
        """The arguments that are neither options nor their values, as far as that can be told."""
        pairs = zip(("", *self.arguments), self.arguments, strict=False)
        with_value = OPTIONS_WITH_VALUE.get(self.program, ())
        return [word for before, word in pairs if not word.startswith(("-", "+")) and before not in with_value]

    def is_any(self, *commands: str) -> bool:
        """Returns whether the call matches any of these commands, such as "npm ci" or "make"."""
        words = [self.program, *self.operands[:3]]
        return any(words[: len(wanted)] == wanted for wanted in map(str.split, commands))


def resolve(argv: Sequence[str]) -> Call:
    call = Call(name_of(argv[0]) if argv else "", tuple(argv[1:]), 0)
    while not call.checker:
        launcher = next((each for each in (*LAUNCHERS, *INTERPRETERS) if call.is_any(each)), None)
        if not launcher or (position := launched(argv, call.position + 1, launcher)) is None:
            break
        call = Call(name_of(argv[position]), tuple(argv[position + 1 :]), position, (*call.launchers, launcher))
    return call


def launched(argv: Sequence[str], start: int, launcher: str) -> int | None:
    """Returns the index of the program that a launcher starts, or None if it is given inline code instead."""
    subcommands = launcher.count(" ")
    for position in range(start, len(argv)):
        word, is_value = argv[position], position > start and _takes_value(argv[position - 1], launcher)
        if _INLINE_CODE.fullmatch(word) and (launcher not in SHELLS or word.endswith("c")):
            return None
        if is_value or word.startswith("-") or (launcher == "env" and "=" in word):
            continue
        if not subcommands:
            return position
        subcommands -= 1
    return None


def _takes_value(option: str, launcher: str) -> bool:
    if launcher in SHELLS:
        return bool(re.fullmatch(r"-[a-z]*o", option))  # as in -euo pipefail
    return option in OPTIONS_WITH_VALUE.get(launcher.partition(" ")[0], ())


def name_of(path: str) -> str:
    path = path.replace("\\", "/")
    if package := _PACKAGE_SCRIPT.fullmatch(path):
        return package[1]
    name = _SUFFIX.sub("", path.rstrip("/").rpartition("/")[2])
    return {"npm-cli": "npm", "npx-cli": "npx", "pre_commit": "pre-commit", "gmake": "make"}.get(name, name)
