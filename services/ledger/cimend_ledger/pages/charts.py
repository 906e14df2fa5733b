"""The overview's trend, as numbers that a template can draw."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

from cimend.projections.failure_history import UNDER_WAY, Status

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
# Each period's name and the length of its steps, by the age that `cimend metrics --since` takes for it.
PERIODS = {
    "24h": ("Day", HOUR),
    "7d": ("Week", 6 * HOUR),
    "30d": ("Month", DAY),
    "1y": ("Year", 7 * DAY),
}
SERIES = {
    "fixed": "Fixed",
    "undone": "Fix reverted, rejected or wrong",
    "person": "Handed over",
    "quiet": "Needed no fix",
}
_SERIES_OF = {Status.PUSHED: "fixed", Status.PROPOSED: "fixed", Status.ESCALATED: "person"}
_A_MONDAY = datetime(2024, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Steps:
    first: datetime
    length: timedelta
    count: int

    @classmethod
    def of(cls, period: str, since: datetime, now: datetime) -> Self:
        """The steps start at round times, so the period has only a part of the first and of the last."""
        _, length = PERIODS[period]
        first = since - (since - _A_MONDAY) % length
        return cls(first, length, (now - first) // length + 1)


@dataclass(frozen=True)
class Column:
    label: str
    counts: dict[str, int]  # by series


@dataclass(frozen=True)
class Trend:
    columns: list[Column]
    totals: dict[str, int]
    top: int  # a round number, for the axis


def trend(steps: Steps, counts: Iterable[tuple[datetime, str, bool, int]]) -> Trend:
    found: Counter[tuple[datetime, str]] = Counter()
    for start, status, undone, count in counts:
        if Status(status) not in UNDER_WAY:
            found[start, "undone" if undone else _SERIES_OF.get(Status(status), "quiet")] += count
    clock = "%-d %b %H:%M" if steps.length < DAY else "%-d %b" if steps.length == DAY else "%-d %b %Y"
    starts = [steps.first + n * steps.length for n in range(steps.count)]
    columns = [Column(start.strftime(clock), {name: found[start, name] for name in SERIES}) for start in starts]
    tallest = max(2, *(sum(column.counts.values()) for column in columns))
    unit = 10 ** int(math.log10(tallest))
    top = next(unit * times for times in (1, 2, 4, 6, 8, 10) if unit * times >= tallest)
    return Trend(columns, {name: sum(column.counts[name] for column in columns) for name in SERIES}, top)
