"""Choosing failures by repository, category and period."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from cimend.core.errors import Problem
from cimend_ledger import repositories

_MINUTES = {"m": 1, "h": 60, "d": 24 * 60, "w": 7 * 24 * 60, "y": 365 * 24 * 60}


def moment(name: str, text: str | None) -> datetime | None:
    """A date or a time, in UTC unless it says otherwise, or an age such as 7d."""
    if not text or not (text := text.strip()):
        return None
    try:
        if age := re.fullmatch(r"([0-9]{1,5}) ?([mhdwy])", text.lower()):
            return datetime.now(UTC) - timedelta(minutes=int(age[1]) * _MINUTES[age[2]])
        when = datetime.fromisoformat(text.upper())
        return when.astimezone(UTC) if when.tzinfo else when.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise Problem(
            f"{name}: {text[:40]!r} is neither a time, such as 2026-01-31, nor an age, such as 12h or 7d"
        ) from None


@dataclass
class Where:
    """Conditions and their values. Only those that are wanted are written, so that each gets a plan that suits it."""

    conditions: list[str] = field(default_factory=list)
    values: list[object] = field(default_factory=list)

    def add(self, condition: str, value: object) -> None:
        if value:
            self.values.append(value)
            self.conditions.append(condition.replace("?", f"${len(self.values)}"))

    def __str__(self) -> str:
        return " AND ".join(self.conditions) or "true"


@dataclass(frozen=True)
class Scope:
    repository: str | None = None
    category: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def __post_init__(self) -> None:
        if self.since and self.until and self.since >= self.until:
            raise Problem("since must be before until")

    def where(self, clock: str) -> Where:
        where = Where()
        where.add(f"repository IN (SELECT key FROM repositories WHERE {repositories.NAMED})", self.repository)
        where.add("category = ?", self.category)
        where.add(f"{clock} >= ?", self.since)
        where.add(f"{clock} < ?", self.until)
        return where
