"""The reports that a check has written. One that an earlier run has left behind does not count."""

import glob
import os
import stat
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from cimend.config import policy
from cimend.core.errors import Problem, describe
from cimend.evidence.found import NOTHING, Evidence, NotAReport, combined
from cimend_cli.terminal.console import notes

Stamps = dict[Path, tuple[int, ...]]


@dataclass(frozen=True)
class ReportFiles:
    directory: Path  # where the check runs
    given: Sequence[str]  # globs from there
    root: Path
    configured: Sequence[str]  # globs from the root
    before: Stamps

    @classmethod
    def before_check(cls, directory: Path, given: Sequence[str], root: Path | None) -> Self:
        configured: Sequence[str] = ()
        with suppress(OSError, Problem):  # the server says what is wrong with the settings
            configured = policy.parse((root / policy.FILE).read_bytes()).reports if root else ()
        root = root or directory
        return cls(directory, given, root, configured, _stamps(directory, given) | _stamps(root, configured))

    def read(self, environment: Mapping[str, str]) -> Evidence:
        """Trouble with a report is only a warning: the log is read without it."""
        written = dict.fromkeys(self._written(self.root, self.configured))
        for pattern in self.given:
            if not (own := self._written(self.directory, [pattern])):
                notes.warn(f"--report {pattern}: the check has written no such file")
            written |= dict.fromkeys(own)
        if not written:
            return NOTHING
        from cimend.evidence import files
        from cimend.evidence.cleaning import Cleaner

        if len(written) > files.MAX_FILES:
            notes.warn(f"the check has written more than {files.MAX_FILES:,} reports, so none was read")
            return NOTHING
        parts = []
        for path in written:
            try:
                with path.open("rb") as file:
                    parts.append(files.parse(file))
            except (Problem, OSError) as problem:
                # A glob such as build/*.xml may well match coverage.xml too.
                if not (isinstance(problem, NotAReport) and len(written) > 1):
                    said = problem.strerror if isinstance(problem, OSError) else describe(problem)
                    notes.warn(f"{os.path.relpath(path, self.directory)}: {said}")
        return Cleaner(str(self.directory), environment)(combined(parts))

    def _written(self, folder: Path, patterns: Sequence[str]) -> list[Path]:
        return [path for path, stamp in sorted(_stamps(folder, patterns).items()) if self.before.get(path) != stamp]


def _stamps(folder: Path, patterns: Sequence[str]) -> Stamps:
    """Files are compared with their earlier selves and not with the clock, which a file system may not share."""
    stamps: Stamps = {}
    for pattern in patterns:
        with suppress(ValueError):  # a NUL in it
            for name in glob.iglob(pattern, root_dir=folder, recursive=True):  # noqa: PTH207 - it may be absolute
                with suppress(OSError):
                    if stat.S_ISREG((found := (path := (folder / name).resolve()).stat()).st_mode):
                        stamps[path] = found.st_mtime_ns, found.st_size, found.st_ino
    return stamps
