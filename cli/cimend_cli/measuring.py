"""What `cimend metrics` does."""

from collections.abc import Callable, Mapping
from typing import Any

from rich import box
from rich.table import Table

from cimend_cli.client import Client
from cimend_cli.output import Output
from cimend_cli.terminal import plain
from cimend_ledger.pages.phrases import NO_DATA, dollars, duration, percent

_MEASURES: dict[str, tuple[str, Callable[[Any], str]]] = {
    "fix_success_rate": ("first try", percent),
    "category_accuracy": ("category", percent),
    "time_to_fix": ("time", duration),
    "false_positive_rate": ("false", percent),
    "human_override_rate": ("overruled", percent),
    "confidence_calibration": ("Brier", lambda score: NO_DATA if score is None else f"{score:.3f}"),
    "analysis_cost": ("diagnosis", dollars),
    "fix_cost": ("try", dollars),
    "compute_seconds": ("checks", duration),
}


async def show(query: Mapping[str, str | None], output: Output, api: Client) -> None:
    measured = await api.ask("GET", "/api/metrics", **query)
    if output.as_json:
        output.result(measured)
        return
    table = Table("metric", "value", "sample", "", box=box.SIMPLE_HEAD)
    for name, (_, shown) in _MEASURES.items():
        measure = measured[name]
        table.add_row(name, shown(measure["value"]), f"{measure['sample_size']:,}", _more(measure, shown))
    output.console.print(table)
    if groups := measured.get("groups"):
        table = Table(str(query["by"]), *(title for title, _ in _MEASURES.values()), box=box.SIMPLE_HEAD, padding=0)
        for group, each in groups.items():
            table.add_row(plain(group), *(_cell(each[name], shown) for name, (_, shown) in _MEASURES.items()))
        output.console.print(table)


def _cell(measure: Mapping[str, Any], shown: Callable[[Any], str]) -> str:
    return f"{shown(measure['value'])} ({measure['sample_size']})" if measure["sample_size"] else NO_DATA


def _more(measure: Mapping[str, Any], shown: Callable[[Any], str]) -> str:
    parts = [f"{key} {shown(measure[key])}" for key in ("median", "p90", "total") if measure.get(key) is not None]
    parts += [f"{measure[key]} {key}" for key in ("unpriced", "escalated") if measure.get(key)]
    parts += [f"{count} {verb}" for verb, count in measure.get("commands", {}).items()]
    return ", ".join(["Brier score"] if measure.get("bins") else parts)
