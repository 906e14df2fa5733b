"""Parsing the commands out of a shell script, for before it has run and for where tracing is not possible."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import tree_sitter
import tree_sitter_bash

from cimend.commands.calls import SHELLS, name_of
from cimend.commands.process import Process
from cimend.events.ci import Check

MAX_NESTED_SHELLS = 5
_SUBSHELLS = ("subshell", "command_substitution", "process_substitution")


@dataclass
class _Shell:
    directory: str


@cache
def _bash() -> tree_sitter.Language:
    return tree_sitter.Language(tree_sitter_bash.language())


def commands_of(check: Check, depth: int = 0) -> Iterator[Process]:
    """Yields the script's commands in source order, each with the directory that the earlier `cd`s lead to."""
    root = tree_sitter.Parser(_bash()).parse(check.command.encode(errors="replace")).root_node
    pending = [(root, _Shell(check.directory))]
    while pending:
        node, shell = pending.pop()
        inner = _Shell(shell.directory) if node.type in _SUBSHELLS else shell
        pending += [(child, inner) for child in reversed(node.named_children)]
        if node.type != "command" or not (name := node.child_by_field_name("name")):
            continue
        written = [_text(word) for word in (name, *node.children_by_field_name("argument"))]
        argv = tuple(map(_unquoted, written))
        assigned = (_text(child).partition("=") for child in node.children if child.type == "variable_assignment")
        environment = check.environment | {variable: _unquoted(value) for variable, _, value in assigned}
        process = Process(argv, shell.directory, environment, written=dict(zip(argv, written, strict=True)))
        if argv[0] == "cd" and len(argv) == 2:
            shell.directory = posixpath.normpath(posixpath.join(shell.directory, argv[1]))
        elif process.call.program in SHELLS and (script := _inline_script(argv)) and depth < MAX_NESTED_SHELLS:
            yield from commands_of(Check(script, shell.directory, environment), depth + 1)
        else:
            yield process


def as_script(argv: Sequence[str]) -> str:
    """Returns a command as a line of shell or, if it only hands a script to a shell, that script."""
    is_shell = name_of(argv[0]) in (*SHELLS, "pwsh", "powershell")
    return argv[-1] if is_shell and argv[2:] and re.fullmatch(r"(?i)-\w*c|-command", argv[-2]) else shlex.join(argv)


def _inline_script(argv: tuple[str, ...]) -> str | None:
    return next((word for option, word in pairwise(argv) if option.startswith("-") and option.endswith("c")), None)


def _text(node: tree_sitter.Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _unquoted(word: str) -> str:
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def is_same_command(one: Check, other: Check) -> bool:
    """Compares their words, so that quoting makes no difference."""
    return [process.argv for process in commands_of(one)] == [process.argv for process in commands_of(other)]
