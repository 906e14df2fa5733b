"""Reading a report from a file or an archive, whichever format it has."""

from collections.abc import Callable
from datetime import datetime
from typing import IO, BinaryIO

from cimend.core.errors import Problem
from cimend.evidence import junit, sarif
from cimend.evidence.found import Budget, Evidence, NotAReport, combined
from cimend.logs import archives, encoding

MAX_BYTES = 32 << 20
MAX_FILES = 5000  # Surefire and Gradle write one for each class
SUFFIXES = (".xml", ".sarif", ".sarif.json")


def is_named_like_report(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def parse(file: IO[bytes], since: datetime | None = None, budget: Budget | None = None) -> Evidence:
    """Raises Problem, with one line, if it cannot be read. What it returns is still to be cleaned."""
    if len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
        raise Problem(f"the report is larger than {MAX_BYTES >> 20} MB")
    if not (said := encoding.decode(data).strip()):
        raise Problem("the report is empty")
    if said.startswith("<"):
        return junit.parse(said, budget or Budget(), since)
    if said.startswith("{"):
        return sarif.parse(said, budget or Budget())
    raise NotAReport


def parse_zip(source: BinaryIO, warn: Callable[[str], None], since: datetime | None = None) -> Evidence:
    """Passes over files of other kinds, such as coverage.xml. A report that cannot be read does not stop the rest."""
    parts, budget = [], Budget()
    with archives.open_zip(source) as archive:
        wanted = [member for member in archives.members(archive) if is_named_like_report(member.filename)]
        if len(wanted) > MAX_FILES:
            raise Problem(f"it has more than {MAX_FILES:,} reports")
        archives.measure(archive, wanted, 2 * MAX_BYTES)
        for member in wanted:
            try:
                with archive.open(member) as file:
                    parts.append(parse(file, since, budget))
            except NotAReport:
                pass
            except Problem as problem:
                if budget.is_spent:
                    raise
                warn(f"{member.filename}: {problem}")
    return combined(parts)
