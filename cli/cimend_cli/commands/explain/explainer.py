"""What `cimend explain` does: the pipeline's reading, diagnosis and route, with no server."""

import gzip
import sys
import zlib
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, cast

import msgspec
from rich.text import Text

from cimend.commands.pasting import fix_command
from cimend.config import policy
from cimend.config.settings import Settings
from cimend.core.errors import Problem, TransientError, Unavailable, UsageError
from cimend.events.ci import Check
from cimend.events.enums import Action
from cimend.events.findings import Diagnosis, Reading, Route
from cimend.events.repository_settings import RepositorySettings
from cimend.llm.refusals import OutOfCredit
from cimend.logs import reader, text
from cimend.logs.excerpt import LINE_COST_CAP
from cimend.wording.diagnosis import verdict
from cimend_analyzer.route import Situation, route
from cimend_analyzer.rule_diagnosis import by_rules, needs_model
from cimend_cli.terminal.console import notes, plain
from cimend_cli.terminal.output import GOOD, Output

SHOWN_TESTS = 10


def explain(paths: Sequence[str], settings: Settings, budget: int, baseline: str | None, output: Output) -> int:
    """Explains each log and returns the exit status. A log that cannot be read does not stop the others."""
    repository_settings, status = checkout_settings(), 0
    known = reader.Known(baseline=_open(baseline) if baseline else None, rules=repository_settings.rules)
    for path in paths:
        try:
            log = _open(path)
        except Problem as problem:
            notes.warn(str(problem))
            status = 1
            continue
        reading = reader.read(log, known, budget)
        diagnosis = by_rules(reading, Check(reading.command), repository_settings.tools)
        if needs_model(settings, reading, Check(reading.command), repository_settings.tools):
            diagnosis = _ask_model(settings, path, log, reading, diagnosis)
        limits = policy.tighten(settings, repository_settings, diagnosis.category)
        situation = Situation(diagnosis, limits, passing_fault=reading.passing, has_check=bool(reading.command))
        routed = route(replace(situation, has_model=settings.has_model))
        command = fix_command(None, reading, repository_settings)
        if reading.left_out:
            first, last = reading.left_out
            notes.warn(f"{path}: over {text.MAX_BYTES >> 20} MB, so lines {first} to {last} were not read")
        if output.as_json:
            output.result(_as_json(path, reading, diagnosis, routed) | {"fix_command": command or None})
        else:
            _show(output, path, log, reading, diagnosis, routed, command)
    return status


def _ask_model(settings: Settings, path: str, log: text.Log, reading: Reading, rules: Diagnosis) -> Diagnosis:
    import asyncio

    from cimend.observability import bootstrap
    from cimend_analyzer import context, model_diagnosis

    bootstrap.start("cimend", "error")
    data = log.data
    question = model_diagnosis.Question.about(settings, context.of_log(reading, data, settings.context_tokens))
    answer: Diagnosis | Exception
    try:
        answer, _ = asyncio.run(question.ask(data, rules))
    except (TransientError, Unavailable, OutOfCredit) as error:
        answer = error
    if isinstance(answer, Exception):
        notes.warn(f"{path}: the rules' answer stands, since the model's failed: {answer}")
        return rules
    return answer


def _as_json(path: str, reading: Reading, diagnosis: Diagnosis, routed: Route) -> dict[str, Any]:
    result = {
        "path": path,
        "headline": reading.headline and reading.headline.number,
        "excerpt": reading.excerpt,
        "fingerprint": reading.fingerprint,
        "step": reading.step or None,
        "command": reading.command or None,
        "failed_tests": reading.failed_tests,
        "locations": reading.locations,
        "left_out": reading.left_out,
        "diagnosis": diagnosis,
        "route": routed,
    }
    return dict(msgspec.to_builtins(result))


def _show(
    output: Output, path: str, log: text.Log, reading: Reading, diagnosis: Diagnosis, routed: Route, command: str
) -> None:
    output.console.rule(plain(path, "bold"), align="left", style="dim")
    marked, width = {line.number for line in reading.evidence}, len(str(log.count))
    for position, (first, last) in enumerate(sorted(reading.excerpt)):
        if position:
            output.console.print(plain(f"{'':{width}} ┆", "dim"))
        for number in range(first, last + 1):
            shown = plain(log.text(number)[:LINE_COST_CAP], "bold red" if number in marked else "not dim")
            output.console.print(Text.assemble((f"{number:{width}} {'▶' if number in marked else '│'} ", "dim"), shown))
    output.console.print()
    if reading.step:
        output.row("step", reading.step)
    output.row("cause", diagnosis.root_cause)
    for position, test in enumerate(reading.failed_tests[:SHOWN_TESTS]):
        output.row("" if position else "tests", test)
    output.row("diagnosed", verdict(diagnosis))
    if command:
        output.row("to fix it", command, GOOD)
    approach = "Try the tools' fix modes, and not Claude." if routed.is_tools_only else diagnosis.fix_strategy.approach
    detail = approach if routed.action is Action.FIX else routed.detail
    output.row("route", f"{routed.action}: {detail}")
    output.row("fingerprint", reading.fingerprint)


def checkout_settings() -> RepositorySettings:
    """Returns the repository settings of the current checkout, or the defaults if there are none."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / policy.FILE).is_file():
            repository_settings = policy.parse((folder / policy.FILE).read_bytes())
            reader.check_rules(repository_settings.rules, policy.FILE)
            return repository_settings
        if (folder / ".git").exists():
            break
    return RepositorySettings()


def _open(path: str) -> text.Log:
    if path == "-" and sys.stdin.isatty():
        raise UsageError("give a log file, or pipe a log in")
    opener = gzip.open if path.lower().endswith(".gz") else open
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else opener(path, "rb") as file:
            log = text.clean(cast(BinaryIO, file))
    except (OSError, EOFError, zlib.error) as error:
        raise Problem(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    if log.unreadable:
        raise Problem(f"{path}: {log.unreadable}")
    return log
