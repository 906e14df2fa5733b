"""What `cimend metrics` does."""

from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

from rich import box
from rich.table import Column, Table

from cimend_cli.server.client import Client
from cimend_cli.terminal.console import notes, plain
from cimend_cli.terminal.output import Output
from cimend_ledger.pages import periods
from cimend_ledger.pages.formatting import FIXES, NO_DATA, VERDICTS, dollars, duration, percent

_MEASURES: dict[str, Callable[[Any], str]] = {
    "fix_success_rate": percent,
    "category_accuracy": percent,
    "time_to_fix": duration,
    "false_positive_rate": percent,
    "human_override_rate": percent,
    "confidence_calibration": lambda score: NO_DATA if score is None else f"{score:.3f}",
    "analysis_cost": dollars,
    "fix_cost": dollars,
    "compute_seconds": duration,
    "stayed_green": percent,
}


async def show(query: Mapping[str, str | None], output: Output, api: Client) -> None:
    measured = await api.ask("GET", "/api/metrics", **query)
    is_empty = not measured["human_override_rate"]["sample_size"]
    if is_empty and (asked := query["repository"]) and not await _is_known(asked, api):
        notes.warn(f"there is no repository called {asked}; it may be mistyped, or may never have failed")
    if output.as_json:
        output.result(measured)
        return
    since, until = (datetime.fromisoformat(measured[end]) if end in measured else None for end in ("since", "until"))
    output.console.print(plain(f"  {periods.describe(since, until)}", "bold"))
    for group, metrics in (*measured.get("groups", {}).items(), ("all", measured)):
        table = Table(Column(plain(group)), "value", "sample", "", box=box.SIMPLE_HEAD)
        for name, shown in _MEASURES.items():
            measure = metrics[name]
            value = "unknown" if measure["value"] is None and measure.get("unpriced") else shown(measure["value"])
            table.add_row(name, value, f"{measure['sample_size']:,}", _details(measure, shown))
        green = metrics["stayed_green"]
        for name, part in (green["by_strategy"] | green["by_proved_in"]).items():
            label = f"  {FIXES[name][0].lower()}{FIXES[name][1:]}"
            table.add_row(label, percent(part["value"]), f"{part['sample_size']:,}", _details(part, percent))
        output.console.print(table)


async def _is_known(repository: str, api: Client) -> bool:
    return bool((await api.ask("GET", "/api/failures", repository=repository, limit=1))["failures"])


def _details(measure: Mapping[str, Any], shown: Callable[[Any], str]) -> str:
    parts = [f"{key} {shown(measure[key])}" for key in ("median", "p90", "total") if measure.get(key) is not None]
    parts += [f"{measure[key]} {key}" for key in ("unpriced", "escalated") if measure.get(key)]
    parts += [f"{count} {verb}" for verb, count in measure.get("commands", {}).items()]
    parts += [f"{n:,} {name.lower()}" for key, name in VERDICTS.items() if (n := measure.get("verdicts", {}).get(key))]
    return ", ".join(["Brier score"] if measure.get("bins") else parts)
