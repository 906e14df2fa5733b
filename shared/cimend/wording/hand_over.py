"""A hand-over: the lines of the error, what to do about it, and why cimend stopped."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from cimend import checkers
from cimend.commands.pasting import is_whole, pasteable
from cimend.config.command_line import CommandLine
from cimend.config.scope import why_no_rerun
from cimend.events.enums import FIXABLE, Category, Reason
from cimend.events.findings import Advice, Line, Reading
from cimend.projections.failure_history import FailureHistory
from cimend.wording.diagnosis import is_by_model

AGAIN = "then run the job again."

_ANYWHERE = {
    Reason.SECURITY: Advice("Review the finding, and rotate anything that leaked."),
    Reason.BUDGET: Advice("Run the job again tomorrow (UTC), or ask whoever runs cimend to raise the budget."),
    Reason.PASSING_FAULT: Advice(f"Look at the runner, or at the service that it could not reach; {AGAIN}"),
}
_FOR_THE_OPERATOR = {
    Reason.NO_SANDBOX: ("To see what the sandbox lacks, run this where cimend runs:", "doctor"),
    Reason.INTERNAL_ERROR: ("To see what went wrong in cimend, run this where it runs:", "dead-letters"),
}
_ON_GITHUB = {
    Reason.BAD_SETTINGS: Advice(f"Correct `.cimend.toml` on the default branch, {AGAIN}"),
    Reason.FORK: Advice("A maintainer who has read this commit can have cimend try, by commenting:", "/cimend fix", ""),
    Reason.FLAKY: Advice("If it is the flake, comment `/cimend retry`. If it is a real break, comment `/cimend fix`."),
}
# Claude may do better with a hint. A fix that no model has tried would only fail in the same way.
_WORTH_A_HINT = (Reason.REJECTED, Reason.LOW_CONFIDENCE, Reason.TOO_COMPLEX, Reason.VALIDATION_FAILED)
_WITH_HINT = Advice("To have Claude try with a hint, comment:", "/cimend fix YOUR HINT", "")
_RECATEGORISE = Advice(
    f"If the code is at fault, comment `/cimend category NAME` (one of {', '.join(FIXABLE)}), and then `/cimend fix`."
)
_NOT_IN_THE_CODE = (Category.INFRA, Category.DEPLOY, Category.SECURITY)


@dataclass(frozen=True)
class HandOver:
    steps: tuple[Advice, ...]
    why: str


def of(history: FailureHistory, command_line: CommandLine = CommandLine(), *, has_just_run: bool = False) -> HandOver:
    """Someone who has just run the check is not told how to run it."""
    steps = (*_in_a_checkout(history, has_just_run), *_steps(history, command_line))
    return HandOver(steps, history.detail)


def error_lines(history: FailureHistory) -> tuple[Line, ...]:
    """A formatter's diff says more than its header. Where a model has read the log, its quotes are the evidence.

    A line's number is 0 if only a model has quoted it.
    """
    reading, diagnosis = history.failure.reading, history.analysis.diagnosis if history.analysis else None
    if reading.diff:
        return reading.diff
    if diagnosis and is_by_model(diagnosis) and diagnosis.evidence:
        numbers = {line.text: line.number for line in reversed(reading.evidence)}
        return tuple(Line(numbers.get(text, 0), text) for text in diagnosis.evidence)
    return tuple(sorted(reading.evidence, key=lambda line: line.number))


def _steps(history: FailureHistory, command_line: CommandLine) -> Iterator[Advice]:
    given = history.fix.advice if history.fix else history.analysis.route.advice if history.analysis else ()
    where = "`.cimend.toml` on the default branch" if history.on_github else "`.cimend.toml`"
    yield from (replace(each, text=each.text.replace("`.cimend.toml`", where)) for each in given)
    run, reason = history.failure.run, history.reason or Reason.NO_STRATEGY
    if reason is Reason.FIX_FAILED:
        yield Advice("If cimend's commit does not help, revert it:", f"git revert {run.commit}")
    elif reason in (Reason.FLAKY, Reason.PASSING_FAULT) and history.on_github and why_no_rerun(run):
        yield Advice(
            "Queue the pull request again." if run.queued else "If that is safe, run the job again in your CI."
        )
    elif reason in _FOR_THE_OPERATOR:
        text, command = _FOR_THE_OPERATOR[reason]
        yield Advice(text, command_line(command))
    elif advice := _ANYWHERE.get(reason) or (_ON_GITHUB.get(reason) if history.on_github else None):
        yield advice
    elif history.on_github and history.analysis and not given:
        diagnosis = history.analysis.diagnosis.without_guess
        if diagnosis.category not in FIXABLE and reason in (Reason.LOW_CONFIDENCE, Reason.NOT_FIXABLE):
            yield _RECATEGORISE
        elif reason in _WORTH_A_HINT and (is_by_model(diagnosis) or any(each.usage for each in history.attempts)):
            yield _WITH_HINT


def _in_a_checkout(history: FailureHistory, has_just_run: bool) -> Iterator[Advice]:
    """The command that fixes it or, where none is known, the one that shows it."""
    analysis, check = history.analysis, history.failure.check
    category = analysis.diagnosis.without_guess.category if analysis else Category.UNKNOWN
    if category in _NOT_IN_THE_CODE or history.reason in (Reason.FLAKY, Reason.PASSING_FAULT):
        return
    # Once cimend has run the tools, what they did counts for more than what they were expected to do.
    tried = next((attempt for attempt in history.attempts if not attempt.usage), None)
    commands = "\n".join(tried.commands) if tried else analysis.fix_command if analysis else ""
    is_enough = not tried or all(check.passed or check.failed_before for check in tried.checks)
    caution = " (maintainers: it runs the fork's code)" if history.failure.run.fork else ""
    if commands and history.reason not in (Reason.REJECTED, Reason.FIX_FAILED):
        if tried and tried.refusals:
            yield Advice("To see the change that cimend refused to make, and to judge it yourself, run:", commands)
        elif not tried and not _is_only_layout(history.failure.reading):
            yield Advice(
                f"To have the tools fix what they can, run this at the top of the repository{caution}:", commands
            )
        elif is_enough:
            yield Advice(f"To fix it, run this at the top of the repository{caution}:", commands)
            return
        elif history.fix and history.fix.partial:
            yield Advice("To fix a part of it, as the patch does, run this at the top of the repository:", commands)
    if check and not has_just_run and is_whole(script := pasteable(check)):
        yield Advice(f"To see it fail, and then to check your change, run this{caution}:", script)


def _is_only_layout(reading: Reading) -> bool:
    """A formatter can fix all that it finds. A linter may have no fix for a finding."""
    known = [checkers.known().get(tool) for tool in reading.tools]
    return bool(known) and all(checker and checker.fix and checker.fix.layout_only for checker in known)
