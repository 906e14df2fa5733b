"""Opening the files that `cimend explain` is given. Each function raises Problem, with the file's name."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

from cimend.core.errors import Problem, UsageError
from cimend.evidence import files
from cimend.evidence.found import Evidence
from cimend.logs import archives, text
from cimend_cli.terminal.console import notes


def logs_in(path: str) -> list[tuple[str, text.Log]]:
    """Returns each log with the name to show for it."""
    with _opened(path) as file:
        if path.lower().endswith(".zip"):
            return [(f"{path}: {name}", log) for name, log in archives.failed_logs_in_zip(file)]
        return [(path, archives.log_in_gzip(file) if path.lower().endswith(".gz") else text.clean(file))]


def baseline_in(path: str) -> text.Log:
    if path.lower().endswith(".zip"):
        raise UsageError("--baseline: give one job's log, and not a .zip")
    ((_, log),) = logs_in(path)
    if log.unreadable:
        raise Problem(f"{path}: {log.unreadable}")
    return log


def report_in(path: str) -> Evidence:
    with _opened(path) as file:
        if path.lower().endswith(".zip"):
            return files.parse_zip(file, lambda problem: notes.warn(f"{path}: {problem}"))
        return files.parse(file)


@contextmanager
def _opened(path: str) -> Iterator[BinaryIO]:
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as file:
            yield file
    except (OSError, Problem) as error:
        raise Problem(f"{path}: {getattr(error, 'strerror', None) or error}") from None
