"""What `cimend explain` does: the pipeline's reading, diagnosis and route, with no server."""

import sys
from collections.abc import Sequence
from pathlib import Path

import msgspec

from cimend.errors import Problem
from cimend.events.vocabulary import Action, Standing
from cimend.logs import reader, text
from cimend.settings import Settings
from cimend_analyzer.diagnose import by_rules
from cimend_analyzer.route import route
from cimend_cli.output import Output, verdict
from cimend_cli.terminal import notes


def explain(paths: Sequence[str], settings: Settings, budget: int, output: Output) -> int:
    """A log that cannot be read does not stop the others."""
    status = 0
    for path in paths:
        try:
            log = _open(path)
        except Problem as problem:
            notes.warn(f"{path}: {problem}")
            status = 1
            continue
        reading = reader.read(log, budget=budget)
        diagnosis = by_rules(reading)
        routed = route(diagnosis, Standing.NEW, settings)
        if output.as_json:
            result = {
                "path": path,
                "headline": reading.headline and reading.headline.number,
                "excerpt": reading.excerpt,
                "fingerprint": reading.fingerprint,
                "failed_tests": reading.failed_tests,
                "diagnosis": diagnosis,
                "route": routed,
            }
            output.result(msgspec.to_builtins(result))
            continue
        output.row("log", path)
        output.row("diagnosed", verdict(diagnosis))
        output.diagnosis(diagnosis, reading.evidence)
        detail = diagnosis.fix_strategy.approach if routed.action is Action.FIX else routed.detail
        output.row("route", f"{routed.action}: {detail}")
    return status


def _open(path: str) -> text.Log:
    if path == "-" and sys.stdin.isatty():
        raise Problem("give a log file, or pipe a log in")
    try:
        log = text.clean(sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes())
    except OSError as error:
        raise Problem(error.strerror) from None
    if log.unreadable:
        raise Problem(log.unreadable)
    return log
