"""Telling checks and installations from commands that may do anything, such as publish a release."""

import re

from cimend import checkers
from cimend.commands.calls import FETCHING_LAUNCHERS, Call, launched, name_of
from cimend.commands.process import Process

INSTALLERS = (
    *("pip install", "uv pip install", "uv sync", "uv lock", "poetry install", "poetry check", "poetry sync"),
    *("npm ci", "npm install", "npm i", "pnpm install", "pnpm i", "yarn install", "bun install", "bundle install"),
    *("cargo fetch", "go mod download", "uv tool install", "pipx install", "pdm install", "pdm sync"),
)
# These download more than the manifest lists, but run none of the repository's code.
ONLY_FETCH = ("go mod tidy", "go mod vendor", "go install")
SYSTEM_INSTALLERS = ("sudo", "apt", "apt-get", "apk", "dnf", "yum", "brew", "choco")
BUILD_WORDS = frozenset({"build", "compile", "bundle", "package", "dist", "tsc", "cmake", "maturin", "generate"})
PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun")
# Words that mark the name of a task or a script as a check.
CHECK_WORDS = frozenset(
    {
        *("lint", "lints", "linting", "format", "formatting", "fmt", "style", "spell", "spelling", "spellcheck"),
        *("check", "checks", "typecheck", "types", "typing", "test", "tests", "vet", "clippy", "precommit"),
    }
)
RELEASE_WORDS = frozenset({"release", "publish", "deploy", "upload", "push"})
# Commands that scripts use around a checker. None of them has an effect outside the tree.
HARMLESS = (
    *("test", "[", "echo", "printf", "true", "false", "exit", "set", "export", "diff", "cmp", "grep", "wc", "tee"),
    *("cat", "sort", "head", "tail", "git diff", "git status", "git ls-files", "go list", "go mod tidy"),
)


def installs(call: Call) -> bool:
    return call.is_any(*INSTALLERS) or (
        call.program == "yarn" and not call.operands and "--version" not in call.arguments
    )


def builds(call: Call) -> bool:
    """Whether it makes something from the repository's source."""
    if call.is_any("pip install", "uv pip install"):
        pairs = zip(("", *call.arguments), call.arguments, strict=False)
        own = (word for before, word in pairs if before not in ("-e", "--editable", "-r", "-c", "-f", "--find-links"))
        return any(word.startswith(".") or word.endswith(".whl") for word in own)
    if installs(call):
        return "--no-editable" in call.arguments
    words = {word for name in (call.program, *call.operands[:2]) for word in words_of(name)}
    is_bare_make = call.program == "make" and not call.operands
    return is_bare_make or (bool(words & BUILD_WORDS) and call.program not in SYSTEM_INSTALLERS and not call.checker)


def tasks(call: Call) -> list[str]:
    """Returns the package scripts, make targets, just recipes, tox environments or nox sessions that it runs."""
    if call.program in PACKAGE_MANAGERS and not installs(call):
        operands = call.operands[2:] if call.operands[:1] == ["workspace"] else call.operands
        return [word for word in operands if word not in ("run", "run-script")][:1]
    if call.program in ("make", "just"):
        return [word for word in call.operands if "=" not in word and not word.isdigit()]
    if call.program in ("tox", "nox"):
        attached = [
            found[1] for word in call.arguments if (found := re.fullmatch(r"(?:-[es]|--sessions?=)(\w.*)", word))
        ]
        return [name for word in (*call.operands, *attached) for name in word.split(",") if name not in ("run", "r")]
    return []


def words_of(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", name.lower())


def is_check(call: Call) -> bool:
    """Returns whether this is a known checker, or a task or script that is named like a check."""
    if call.checker or call.program in checkers.REWRITING:
        return True
    is_script = bool(call.launchers) or "." in call.program or not call.operands
    names = tasks(call) or ([call.program] if is_script else [])
    return bool(names) and all(names_check(set(words_of(name))) for name in names)


def names_check(words: set[str]) -> bool:
    return bool(words & (CHECK_WORDS | checkers.known().keys())) and not words & RELEASE_WORDS


def priming_argv(process: Process) -> list[str] | None:
    """Returns a command that downloads what this process needs and is safe to run with the network, or None."""
    call, argv = process.call, list(process.argv)
    options_end = argv.index("--", call.position) if "--" in call.arguments else None
    if call.program == "nox" and not is_check(call):
        return None  # nox runs a session's Python code even with --install-only
    if only_install := {"tox": "--notest", "nox": "--install-only"}.get(call.program):
        return [*argv[:options_end], only_install]
    if installs(call) or call.is_any(*ONLY_FETCH):
        return argv
    if call.program in checkers.REWRITING and call.operands[:1] in ([], ["run"]):
        return argv
    if call.checker and not call.checker.runs_tests and (call.checker.fetches or _is_fetched(process)):
        return argv
    if download := {"go": ["mod", "download"], "cargo": ["fetch"]}.get(name_of(argv[0])):
        return [argv[0], *download]
    if call.checker and _is_fetched(process):
        return [*argv[: call.position + 1], "--version"]  # tests are never given the network
    if call.launchers[:1] == ("uv run",):
        return [*argv[: launched(argv, 1, "uv run")], "true"]
    return None


def _is_fetched(process: Process) -> bool:
    """Returns whether a launcher downloads the program. One that is given by path is the repository's own code."""
    is_path = process.argv[process.call.position].startswith((".", "/"))
    return not is_path and any(launcher in FETCHING_LAUNCHERS for launcher in process.call.launchers)
