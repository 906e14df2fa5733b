"""Reading the tracer's records."""

import marshal
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from cimend.commands.process import Process


def read_processes(records: Path, root: Path, after: str | None = None) -> tuple[Process, ...] | None:
    """Returns the processes, from the one after cimend's last wrapper if it has one. None if nothing was traced."""
    parents: dict[int, int] = {}
    running: dict[int, list[int]] = {}  # by pid, the positions of its execs
    execs: list[tuple[int, bytes, bytes, str]] = []
    statuses: dict[int, int] = {}
    above: dict[int, int] = {}  # each exec's position, to that of the exec that started it

    def latest(pid: int | None) -> int | None:
        for _ in range(100):  # a subshell or a thread has no exec of its own
            if pid is None or pid in running:
                break
            pid = parents.get(pid)
        return running[pid][-1] if pid in running and pid else None

    orphans: dict[int, int] = {}  # a child may exec before its parent's fork is reported
    for kind, pid, *rest in _records(records):
        if kind == "exec":
            if (parent := latest(pid)) is not None:
                above[len(execs)] = parent
            else:
                orphans[pid] = len(execs)
            running.setdefault(pid, []).append(len(execs))
            execs.append((pid, rest[0], rest[1], rest[2]))
        elif kind == "fork":
            parents[pid] = rest[0]
            if pid in orphans and (parent := latest(rest[0])) is not None:
                above[orphans.pop(pid)] = parent
        else:
            statuses |= dict.fromkeys(running.pop(pid, ()), rest[0])

    @cache
    def variables(block: bytes) -> dict[str, str]:
        return {name: value for name, _, value in (word.partition("=") for word in _words(block))}

    processes: dict[int, Process] = {}
    starts = (n + 1 for n, (_, argv, _, _) in enumerate(execs) if _words(argv)[:1] == (after,))
    if not execs or (first := next(starts, None) if after else 0) is None:
        return None
    for position, (_, argv, environment, directory) in enumerate(execs[first:], first):
        inside = os.path.relpath(directory, root) if Path(directory).is_relative_to(root) else directory
        starter = processes.get(above.get(position, -1))
        processes[position] = Process(_words(argv), inside, variables(environment), statuses.get(position), starter)
    return tuple(processes.values())


def _records(file: Path) -> Iterator[tuple[Any, ...]]:
    # The records are truncated if the tracer was killed.
    with suppress(FileNotFoundError, EOFError, ValueError), file.open("rb") as stream:
        while True:
            yield marshal.load(stream)


def _words(block: bytes) -> tuple[str, ...]:
    return tuple(map(os.fsdecode, block.split(b"\0")[:-1]))
