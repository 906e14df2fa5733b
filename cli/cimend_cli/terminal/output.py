"""Printing a failure's history in a terminal."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any

from rich.text import Text

from cimend.config.command_line import CommandLine
from cimend.events.catalogue import FixAttempted, RetryEvaluated
from cimend.events.enums import Standing
from cimend.events.findings import CheckResult
from cimend.projections.failure_history import FailureHistory, Status
from cimend.wording import flaky_tests, hand_over
from cimend.wording.diagnosis import verdict
from cimend_cli.terminal.console import console, plain

PATCH_LINES = 120
GOOD, BAD, CARE, QUIET = "green", "red", "yellow", "dim"

_SPINNER_TEXT = {Status.DETECTED: "filing", Status.ANALYSING: "diagnosing", Status.FIXING: "fixing"}


class Output:
    def __init__(self, as_json: bool, *, to_stderr: bool = False) -> None:
        self.as_json = as_json
        self.console = console(stderr=as_json or to_stderr)
        self.command = CommandLine()  # for hints; replaced once the settings say where the server is

    def result(self, result: Mapping[str, Any]) -> None:
        if self.as_json:
            print(json.dumps(result), flush=True)

    def row(self, label: str, text: str, style: str = "") -> None:
        self.console.print(Text.assemble((f"{label:>11}  ", f"bold {style}"), plain(text)))

    @contextmanager
    def stages(self) -> Iterator[Callable[[FailureHistory], None]]:
        """Each stage is printed once, as it ends, above a spinner for the one under way."""
        shown = 0
        self.console.print()
        with self.console.status("reporting") if self.console.is_terminal else nullcontext() as spinner:

            def show(history: FailureHistory) -> None:
                nonlocal shown
                rows = list(_stages(history))
                for row in rows[shown:]:
                    self.row(*row)
                shown = len(rows)
                waiting = history.filing and not history.filing.opens_issue and history.status is Status.ANALYSING
                if spinner:
                    spinner.update(
                        "waiting for the fix under way" if waiting else _SPINNER_TEXT.get(history.status, "")
                    )

            yield show

    def findings(self, history: FailureHistory) -> None:
        if not history.analysis:
            return
        self.console.print()
        self.row("cause", history.analysis.diagnosis.root_cause)
        # A fix's own diff follows, so the formatter's would only repeat it.
        lines = () if history.delivered and history.failure.reading.diff else hand_over.error_lines(history)
        width = len(str(max((line.number for line in lines), default=0)))
        for position, line in enumerate(lines):
            label = Text(f"{'' if position else 'evidence':>11}  ", "bold")
            self.console.print(Text.assemble(label, (f"{line.number or '':>{width}} │ ", QUIET), plain(line.text)))

    def hand_over(self, history: FailureHistory) -> None:
        said = hand_over.of(history, self.command, has_just_run=True)
        self.console.print()
        for step in said.steps:
            self.row("next", step.text, GOOD)
            for line in step.paste.splitlines():
                self.console.print(plain(f"{'':15}{line}", "bold"))
        self.row("needs you", said.why, BAD)

    def duplicate(self, history: FailureHistory, first: Mapping[str, Any] | None) -> None:
        summary = flaky_tests.summary(history.failure.reading, history.set_aside)
        self.row("cause", summary or "The log says nothing about the cause.")
        if first:
            ending = first["fix"] or first["route"] or {}
            outcome = f"on branch {ending['branch']}" if ending.get("branch") else ending.get("detail", "")
            status = "handed over" if first["status"] == Status.ESCALATED else first["status"]
            self.row("earlier", f"{status}{': ' if outcome else ''}{outcome}")
            for gap in ending.get("gaps") or ():
                self.row("not proved", gap["detail"], CARE)
            if first["status"] == Status.ESCALATED:
                self.row("look again", self.command("replay", first["failure_id"]), QUIET)

    def patch(self, patch: bytes) -> None:
        lines = patch.decode(errors="replace").replace("\r", "").splitlines()
        lines = [line for line in lines if not line.startswith(("diff --git ", "index "))]
        self.console.print()
        for line in lines[:PATCH_LINES]:
            style = "bold" if line[:4] in ("+++ ", "--- ") else {"+": GOOD, "-": BAD, "@": "cyan"}.get(line[:1], "")
            self.console.print(plain(f"{'':13}{line}", style))
        if len(lines) > PATCH_LINES:
            self.console.print(Text(f"{'':13}… and {len(lines) - PATCH_LINES} more lines", QUIET))
        self.console.print()

    def offer(self, command: str | None) -> None:
        if command:
            self.row("take it", command, GOOD)
        elif command is not None:
            self.row("take it", "the check has made this very change in your working tree; commit it", GOOD)
        else:
            self.row(
                "gone",
                "that fix has been deleted; after any change to the tree, cimend makes a new one",
                CARE,
            )

    def partial(self, partial: Mapping[str, Any], command: str) -> None:
        self.console.print()
        count = partial["file_count"]
        self.row("part fixed", f"tools changed {count:,} file{'s' * (count != 1)}; this is unproved", CARE)
        self.row("take it", command or "the check has made these very changes in your working tree", CARE)
        for position, finding in enumerate(partial["remaining"]):
            self.row("" if position else "left to do", finding)

    def applied(self) -> None:
        self.row("applied", "the fix is in your working tree, uncommitted", GOOD)


def _stages(history: FailureHistory) -> Iterator[tuple[str, str, str]]:
    if history.filing:
        yield "filed", _filing(history.filing), ""
    for flake in history.set_aside[: flaky_tests.SHOWN]:
        yield "set aside", f"{flake.test}, a known flake: {flaky_tests.why(flake)}", CARE
    if rest := history.set_aside[flaky_tests.SHOWN :]:
        yield "set aside", f"and {len(rest)} more", CARE
    if history.analysis:
        yield "diagnosed", verdict(history.analysis.diagnosis), ""
    if history.reproduction and history.reproduction.sandboxed:
        yield "reproduced", "in a sandboxed clone", ""
    elif history.reproduction:
        yield (
            "reproduced",
            "in a scratch clone, without a sandbox (none can start here, or it is turned off)",
            CARE,
        )
    for attempt in history.attempts:
        yield f"try {attempt.number}", _attempt(attempt), "" if attempt.validated else CARE
    for gap in history.fix.gaps if history.fix else ():
        yield "not proved", gap.detail, CARE
    for note in history.attempts[-1].notes if history.ended and history.attempts else ():
        yield "review", note, CARE
    if history.ended and history.cost_usd != 0:
        yield "cost", "unknown" if history.cost_usd is None else f"${history.cost_usd:.4f}", ""
    if history.fix and history.fix.branch:
        label, style = ("proposed", CARE) if history.fix.gaps else ("fixed", GOOD)
        yield label, f"on branch {history.fix.branch}", style
    elif history.status is Status.PROPOSED:
        yield "proposed", history.detail, GOOD
    elif history.status in (Status.RERUN, Status.EXCUSED, Status.IGNORED):
        yield "not fixed", history.detail, CARE
    elif history.status is Status.SUPERSEDED:
        yield "superseded", history.detail or "A newer run has overtaken this one.", QUIET


def _filing(filing: RetryEvaluated) -> str:
    match filing.standing:
        case Standing.DUPLICATE:
            return f"a duplicate of issue {filing.issue}"
        case Standing.FIX_FAILED:
            return f"issue {filing.issue} again, on the commit that was meant to fix it"
        case Standing.FLAKY | Standing.BASE_BROKEN | Standing.OUTAGE if filing.suppression:
            return f"issue {filing.suppression.issue or filing.issue}, {filing.standing.replace('_', ' ')}"
        case Standing.RETRY:
            return f"issue {filing.issue}, attempt {filing.attempt_count} after issue {filing.retry_of_issue}"
    return f"issue {filing.issue}, new"


def _attempt(attempt: FixAttempted) -> str:
    if attempt.refusals:
        return f"{attempt.strategy}: refused by the guard"
    results = [f"`{check.command}` {_result(check)}" for check in attempt.checks]
    return f"{attempt.strategy}: {', '.join(results) or 'no fix'}"


def _result(check: CheckResult) -> str:
    if check.only_flakes:
        return "fails by known flakes alone"
    return "passes" if check.passed else "fails as before" if check.failed_before else "fails"
