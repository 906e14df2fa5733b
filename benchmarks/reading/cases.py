"""A folder of labelled logs. Its cases.jsonl has a line for each log, as docs/logs.md describes."""

import gzip
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cimend.events.enums import Category
from cimend.logs import text
from cimend.logs.scan import Known, scan

Ranges = list[list[int]]

# These rules are for marks that many tools share, so a tool that cimend has never seen has them too.
SHARED_RULES = {"test runner"}


@dataclass(frozen=True)
class Case:
    id: str
    project: str
    path: Path
    evidence: list[Ranges]  # equally good labellings
    signals: list[list[Ranges]]
    has_failed: bool

    @cached_property
    def log(self) -> text.Log:
        data = self.path.read_bytes()
        return text.clean(gzip.decompress(data) if self.path.suffix == ".gz" else data)

    def lines(self, ranges: Ranges) -> list[int]:
        return [number for first, last in ranges for number in range(first, last + 1) if self.log.line(number)]

    @cached_property
    def labelled(self) -> set[int]:
        return {number for ranges in self.evidence for number in self.lines(ranges)}

    @cached_property
    def own_tools(self) -> frozenset[str]:
        """Every tool with a rule that matches a labelled line, or any line of the failing step."""
        tools: set[str] = set()
        while True:  # one tool's rule may have hidden another's
            found = scan(self.log, Known(without=frozenset(tools)))
            matching = {
                hit.rule.tool
                for hit in found.hits
                if hit.rule.category not in (None, Category.INFRA)
                if hit.number in self.labelled or found.layout.relevance(hit.number) > 0.5
            }
            if matching <= SHARED_RULES:
                return frozenset(tools)
            tools |= matching - SHARED_RULES


def load(folder: Path) -> list[Case]:
    rows = map(json.loads, (folder / "cases.jsonl").read_text("utf-8").splitlines())
    return [
        Case(
            row["id"],
            row["project"],
            folder / row["log"],
            row.get("evidence") or [],
            row.get("signals") or [],
            row.get("has_error_marker", True),
        )
        for row in rows
    ]
