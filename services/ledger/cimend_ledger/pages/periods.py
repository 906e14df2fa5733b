"""The dates of a period, as the overview and `cimend metrics` both give them."""

from datetime import UTC, datetime


def describe(since: datetime | None, until: datetime | None) -> str:
    if since:
        return f"From {_time(since)} until {_time(until) if until else 'now'}"
    return f"Until {_time(until)}" if until else "All time"


def _time(time: datetime) -> str:
    return time.astimezone(UTC).strftime("%-d %b %Y %H:%M UTC")
