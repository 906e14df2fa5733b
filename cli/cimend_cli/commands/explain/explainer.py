"""What `cimend explain` does: the pipeline's reading, diagnosis and route, with no server."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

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
from cimend.evidence import merge
from cimend.evidence.cleaning import Cleaner
from cimend.evidence.files import is_named_like_report
from cimend.evidence.found import NOTHING, Evidence, combined
from cimend.llm.refusals import OutOfCredit
from cimend.logs import reader, rule_checks, text
from cimend.logs.excerpt import LINE_COST_CAP
from cimend.wording.diagnosis import verdict
from cimend_analyzer.route import Situation, route
from cimend_analyzer.rule_diagnosis import by_rules, needs_model
from cimend_cli.commands.explain import inputs
from cimend_cli.terminal.console import notes, plain
from cimend_cli.terminal.output import GOOD, Output

SHOWN_TESTS = 10


def explain(
    paths: Sequence[str], reports: Sequence[str], settings: Settings, budget: int, baseline: str | None, output: Output
) -> int:
    """Explains each log and returns the exit status. A log that cannot be read does not stop the others."""
    repository_settings, status = checkout_settings(), 0
    known = reader.Known(baseline=inputs.baseline_in(baseline) if baseline else None, rules=repository_settings.rules)
    if not paths and not (reports and sys.stdin.isatty()):
        paths = ["-"]
    reports = [*reports, *filter(is_named_like_report, paths)]
    paths = [path for path in paths if not is_named_like_report(path)]
    if "-" in paths and sys.stdin.isatty():
        raise UsageError("give a log file, or pipe a log in")

    logs = _logs(paths)
    evidence = NOTHING
    if reports:
        if len(listed := list(islice(logs, 2))) > 1:
            raise UsageError("a report belongs to one job, so give it with one log")
        evidence, are_all_read = _evidence(reports)
        logs = iter(listed)
        # Standard input is empty in a script that gives only --report.
        if not listed or (paths == ["-"] and listed[0][1].unreadable):
            logs, status = iter([(reports[0], text.Log())] if evidence else []), int(not are_all_read)
            if are_all_read and not evidence:
                notes.warn(f"{', '.join(reports)}: no test or check in it has failed")

    for path, log in logs:
        if log.unreadable:
            notes.warn(f"{path}: {log.unreadable}" if path else log.unreadable)
            status = 1
            if not evidence:
                continue
        reading = merge.read(log, known, evidence, budget)
        _explain(path or reports[0], log, reading, settings, repository_settings, output)
    return status


def _logs(paths: Sequence[str]) -> Iterator[tuple[str, text.Log]]:
    """Yields a file that cannot be opened as an unreadable log with no name, since its reason has that."""
    for path in paths:
        try:
            yield from inputs.logs_in(path)
        except Problem as problem:
            yield "", text.Log(unreadable=str(problem))


def _evidence(reports: Sequence[str]) -> tuple[Evidence, bool]:
    """Returns what the reports say, and whether all of them could be read."""
    parts = []
    for path in reports:
        try:
            parts.append(inputs.report_in(path))
        except Problem as problem:
            notes.warn(str(problem))
    return Cleaner(str(Path.cwd()), os.environ)(combined(parts)), len(parts) == len(reports)


def _explain(
    path: str,
    log: text.Log,
    reading: Reading,
    settings: Settings,
    repository_settings: RepositorySettings,
    output: Output,
) -> None:
    diagnosis = by_rules(reading, Check(reading.command), repository_settings.tools)
    if needs_model(settings, reading, Check(reading.command), repository_settings.tools):
        diagnosis = _ask_model(settings, path, log, reading, diagnosis)
    limits = policy.tighten(settings, repository_settings, diagnosis.without_guess.category)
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
        "why": reading.why,
        "excerpt": reading.excerpt,
        "fingerprint": reading.fingerprint,
        "step": reading.step or None,
        "command": reading.command or None,
        "failed_tests": reading.failed_tests,
        "tests": reading.tests,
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
    if reading.why and not reading.errors:
        output.row("why", f"line {reading.headline and reading.headline.number} {', '.join(reading.why)}")
    for position, test in enumerate(reading.failed_tests[:SHOWN_TESTS]):
        output.row("" if position else "tests", test)
    for position, flaky in enumerate(Evidence(reading.tests).flaky[:SHOWN_TESTS]):
        output.row("" if position else "flaky", flaky.name)
    output.row("diagnosed", verdict(diagnosis))
    if command:
        output.row("to fix it", command, GOOD)
    approach = (
        "Run any tool that can fix it, but do not ask Claude."
        if routed.is_tools_only
        else diagnosis.fix_strategy.approach
    )
    detail = approach if routed.action is Action.FIX else routed.detail
    output.row("route", f"{routed.action}: {detail}")
    output.row("fingerprint", reading.fingerprint)


def checkout_settings() -> RepositorySettings:
    """Returns the repository settings of the current checkout, or the defaults if there are none."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / policy.FILE).is_file():
            repository_settings = policy.parse((folder / policy.FILE).read_bytes())
            rule_checks.check_rules(repository_settings.rules, policy.FILE)
            return repository_settings
        if (folder / ".git").exists():
            break
    return RepositorySettings()
