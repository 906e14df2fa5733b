"""A change to one file, as the guard sees it."""

from dataclasses import dataclass

REGULAR, LINK = "100644", "120000"


@dataclass(frozen=True)
class Change:
    path: str
    before: str | None  # None for a new file
    after: str | None  # None for a deleted one
    mode: str = REGULAR
    lines: int = 0  # added and removed
