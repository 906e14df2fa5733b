"""Logs and reports in .gz and .zip files, within limits. Nothing is unpacked to disk."""

import gzip
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, BinaryIO, cast

from cimend.core.errors import Problem
from cimend.logs import text

MAX_BYTES = text.MAX_BYTES
MAX_LINES = 2_000_000
MAX_FILES = 20_000

_NUMBERED = re.compile(r"(-?\d{1,20})_(.*)\.txt")
_ERROR = re.compile(rb"\n##\[error\](.*)")
_CANCELLED = (b"The operation was canceled", b"The run was canceled", b"The strategy configuration was canceled")


@dataclass
class Allowance:
    """What one archive may unpack to. It is counted, since the sizes that an archive states may be false."""

    limit: int = MAX_BYTES
    size: int = 0
    lines: int = 0

    def spend(self, file: IO[bytes] | gzip.GzipFile) -> None:
        while chunk := file.read(1 << 20):
            self.size += len(chunk)
            self.lines += chunk.count(b"\n")
            if self.size > self.limit or self.lines > MAX_LINES:
                limit = f"{self.limit >> 20} MB" if self.size > self.limit else f"{MAX_LINES:,} lines"
                raise Problem(f"it unpacks to more than {limit}, which is the limit for an archive")


@contextmanager
def open_zip(source: BinaryIO) -> Iterator[zipfile.ZipFile]:
    """Raises Problem for any damage, also for what is found while a file in it is read."""
    try:
        with zipfile.ZipFile(source) as archive:
            if len(archive.infolist()) > MAX_FILES:
                raise Problem(f"it has more than {MAX_FILES:,} files, which is the limit for an archive")
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError):
        raise Problem("it is cut off, damaged or not a zip archive") from None


def members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """Its files, without those that macOS adds."""
    return [each for each in archive.infolist() if each.filename and not re.search("^__MACOSX/|/$", each.filename)]


def measure(archive: zipfile.ZipFile, wanted: Sequence[zipfile.ZipInfo], limit: int = MAX_BYTES) -> None:
    """Refuses an archive whose wanted files are past the limits, before any time goes into reading them."""
    allowance = Allowance(limit)
    for member in wanted:
        # Python bounds what it unpacks at a time only for the plain methods.
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Problem("it is encrypted, or packed with another method than deflate")
        with archive.open(member) as file:
            allowance.spend(file)


def log_in_gzip(source: BinaryIO) -> text.Log:
    try:
        with gzip.GzipFile(fileobj=source) as file:
            Allowance().spend(file)
            file.seek(0)
            return text.clean(cast(BinaryIO, file))
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Problem(str(error)) from None


def failed_logs_in_zip(source: BinaryIO) -> list[tuple[str, text.Log]]:
    """Returns the failed jobs of GitHub's archive of a run, by name. Of any other archive, it returns every log."""
    with open_zip(source) as archive:
        jobs = _jobs(members(archive))
        files = jobs or {m.filename: [m] for m in members(archive) if m.filename.lower().endswith((".log", ".txt"))}
        measure(archive, [part for parts in files.values() for part in parts])
        logs = [(name, _log_of(archive, parts)) for name, parts in files.items()]
    if not logs:
        raise Problem("it has no .txt or .log file; give an archive of reports with --report")
    if not jobs:
        return logs
    errors = {name: [error for b in log.blocks for error in _ERROR.findall(b"\n" + b.data)] for name, log in logs}
    failed = [(name, log) for name, log in logs if any(not error.startswith(_CANCELLED) for error in errors[name])]
    # A job is cancelled when its sibling fails, or else when its time is up.
    if not (failed := failed or [(name, log) for name, log in logs if errors[name]]):
        raise Problem("no job in it has failed")
    return failed


def _log_of(archive: zipfile.ZipFile, parts: Sequence[zipfile.ZipInfo]) -> text.Log:
    if len(parts) > 1:
        return text.clean(b"\n".join(archive.read(part).removesuffix(b"\n") for part in parts))
    with archive.open(parts[0]) as file:
        return text.clean(cast(BinaryIO, file))


def _jobs(files: Sequence[zipfile.ZipInfo]) -> dict[str, list[zipfile.ZipInfo]]:
    """GitHub has a job as `0_job.txt`, as a folder `job/` with a file such as `1_step.txt` for each step, or both."""
    folders: dict[PurePosixPath, list[tuple[int, str, zipfile.ZipInfo]]] = defaultdict(list)
    for member in files:
        if found := _NUMBERED.fullmatch((path := PurePosixPath(member.filename)).name):
            folders[path.parent].append((int(found[1]), found[2], member))
    # An archive that was unpacked and packed again has one more folder around it all.
    tops = {PurePosixPath(), *(PurePosixPath(member.filename).parent.parent for member in files)}
    whole: dict[str, list[zipfile.ZipInfo]] = {}
    in_steps = {}
    for folder, numbered in folders.items():
        numbered.sort(key=lambda each: (each[0] < 0, each[0]))  # a negative number marks an older copy
        if folder in tops:
            for _, name, member in numbered:
                whole.setdefault(name.strip(), [member])
        else:
            in_steps[folder.name.strip()] = [member for _, _, member in numbered]
    return whole | {name: steps for name, steps in in_steps.items() if name not in whole}
