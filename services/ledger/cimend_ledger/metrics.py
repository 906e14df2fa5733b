"""The metrics. `rows.py` says what counts; docs/observing.md defines them for people."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import auto

import asyncpg

from cimend.core.values import LenientEnum, Value
from cimend.events.enums import ProofLocation
from cimend.projections.next_run import Verdict
from cimend_ledger import repositories
from cimend_ledger.database import Connection
from cimend_ledger.filters import Scope
from cimend_ledger.rows import Strategy


class By(LenientEnum):
    REPOSITORY = auto()
    CATEGORY = auto()
    DAY = auto()
    WEEK = auto()
    MONTH = auto()


class Measure(Value):
    value: float | None  # None with no data
    sample_size: int


class Duration(Measure):
    median: float | None
    p90: float | None


class Overrides(Measure):
    escalated: int
    commands: dict[str, int]


class Total(Measure):
    total: float | None


class Cost(Total):
    unpriced: int  # left out of the rest


class Bin(Value):
    low: int
    high: int
    sample_size: int
    confidence: float
    success_rate: float


class Calibration(Measure):
    brier_score: float | None
    bins: list[Bin]


class Verdicts(Measure):
    verdicts: dict[str, int]  # those with no verdict are left out of the rest


class StayedGreen(Verdicts):
    by_strategy: dict[str, Verdicts]
    by_proved_in: dict[str, Verdicts]


class Metrics(Value):
    fix_success_rate: Measure
    category_accuracy: Measure
    time_to_fix: Duration
    false_positive_rate: Measure
    human_override_rate: Overrides
    confidence_calibration: Calibration
    analysis_cost: Cost
    fix_cost: Cost
    compute_seconds: Total
    stayed_green: StayedGreen


_TOTALS = """
    count(*) AS rounds, count(*) FILTER (WHERE overridden) AS overridden,
    count(*) FILTER (WHERE escalated) AS escalated,
    count(worked_first_time) AS tried, count(*) FILTER (WHERE worked_first_time) AS worked_first_time,
    count(category_right) AS ruled, count(*) FILTER (WHERE category_right) AS category_right,
    count(proved_false) AS pushed, count(*) FILTER (WHERE proved_false) AS proved_false,
    count(analysis_cost) AS analyses, sum(analysis_cost) AS analysis_cost,
    count(*) FILTER (WHERE NOT analysis_priced) AS analyses_unpriced,
    coalesce(sum(tries_priced), 0) AS tries, sum(fix_cost) AS fix_cost,
    coalesce(sum(tries_unpriced), 0) AS tries_unpriced,
    count(compute_seconds) AS computed, sum(compute_seconds) AS compute_seconds
"""
_TIMES = """
    count(*) AS fixed, avg(seconds_to_fix) AS mean,
    percentile_cont(ARRAY[0.5, 0.9]) WITHIN GROUP (ORDER BY seconds_to_fix) AS percentiles
"""
_BINS = """
    least(confidence / 10, 9) * 10 AS low, count(*) AS size, avg(confidence / 100::float) AS confidence,
    avg(worked::integer::float) AS success_rate, sum((confidence / 100::float - worked::integer) ^ 2) AS squared_error
"""


async def measure(connection: Connection, scope: Scope) -> Metrics:
    return (await grouped(connection, scope, None))[""]


async def grouped(connection: Connection, scope: Scope, by: By | None) -> dict[str, Metrics]:
    where = scope.where("began_at")
    source, name = (
        (f"rounds JOIN {repositories.LABELLED} ON key = repository", "name")
        if by is By.REPOSITORY
        else ("rounds", by or "''::text")
    )

    async def ask(columns: str, only: str = "true", each: str = "") -> dict[str, list[asyncpg.Record]]:
        tables = source + (", unnest(commands) AS verb" if each == "verb" else "")
        keys = ", ".join(filter(None, (name if by else "", each))) or "()"
        query = f"SELECT {name} AS name, {columns} FROM {tables} WHERE {only} AND {where} GROUP BY {keys}"
        groups = defaultdict(list)
        for row in await connection.fetch(query, *where.values):
            groups[str(row["name"])].append(row)
        return groups

    totals = await ask(_TOTALS)
    times = await ask(_TIMES, "seconds_to_fix IS NOT NULL")
    bins = await ask(_BINS, "worked IS NOT NULL", "low")
    commands = await ask("verb, count(*)", "commands IS NOT NULL", "verb")
    kinds = "verdict, strategy, proved_in"
    verdicts = await ask(f"{kinds}, count(*)", "verdict IS NOT NULL", kinds)
    return {
        name: _metrics(totals[name][0], times[name], bins[name], commands[name], verdicts[name])
        for name in sorted(totals)
    }


def _metrics(
    row: asyncpg.Record,
    times: Sequence[asyncpg.Record],
    bins: Sequence[asyncpg.Record],
    commands: Sequence[asyncpg.Record],
    verdicts: Sequence[asyncpg.Record],
) -> Metrics:
    def mean(total: str, size: str) -> tuple[float | None, int]:
        return _ratio(row[total], row[size]), row[size]

    timed = times[0] if times and times[0]["fixed"] else None
    median, p90 = map(_round, timed["percentiles"]) if timed else (None, None)
    return Metrics(
        Measure(*mean("worked_first_time", "tried")),
        Measure(*mean("category_right", "ruled")),
        Duration(_round(timed["mean"]) if timed else None, timed["fixed"] if timed else 0, median, p90),
        Measure(*mean("proved_false", "pushed")),
        Overrides(
            *mean("overridden", "rounds"), row["escalated"], dict(sorted((c["verb"], c["count"]) for c in commands))
        ),
        _calibration(bins),
        Cost(*mean("analysis_cost", "analyses"), _round(row["analysis_cost"]), row["analyses_unpriced"]),
        Cost(*mean("fix_cost", "tries"), _round(row["fix_cost"]), row["tries_unpriced"]),
        Total(*mean("compute_seconds", "computed"), _round(row["compute_seconds"])),
        _stayed_green(verdicts),
    )


def _stayed_green(rows: Sequence[asyncpg.Record]) -> StayedGreen:
    def by(column: str, names: Iterable[str]) -> dict[str, Verdicts]:
        groups = {str(name): [row for row in rows if row[column] == name] for name in names}
        return {name: _verdicts(group) for name, group in groups.items() if group}

    whole = _verdicts(rows)
    return StayedGreen(
        whole.value, whole.sample_size, whole.verdicts, by("strategy", Strategy), by("proved_in", ProofLocation)
    )


def _verdicts(rows: Sequence[asyncpg.Record]) -> Verdicts:
    counts = {each.value: sum(row["count"] for row in rows if row["verdict"] == each) for each in Verdict}
    size = sum(counts.values()) - counts[Verdict.NO_VERDICT]
    return Verdicts(_ratio(counts[Verdict.GREEN], size), size, counts)


def _calibration(rows: Sequence[asyncpg.Record]) -> Calibration:
    size = sum(row["size"] for row in rows)
    brier = _ratio(sum(row["squared_error"] for row in rows), size)
    bins = [
        Bin(low, 100 if low == 90 else low + 9, count, round(confidence, 6), round(success_rate, 6))
        for _, low, count, confidence, success_rate, _ in sorted(rows, key=lambda row: row["low"])
    ]
    return Calibration(brier, size, brier, bins)


def _ratio(total: float | None, size: int) -> float | None:
    return _round(total / size) if total is not None and size else None


def _round(value: float | None) -> float | None:
    return None if value is None else round(value, 6)
