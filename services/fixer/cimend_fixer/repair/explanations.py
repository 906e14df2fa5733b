"""The messages that explain to a person why a repair gave up, and what they can do about it."""

import re

from cimend.commands import kinds
from cimend.events.enums import Reason
from cimend_fixer.repair.checks import Checks
from cimend_fixer.repair.ports import Attempt
from cimend_fixer.repair.request import NotFixed
from cimend_fixer.repair.runs import Run
from cimend_fixer.repair.session import DECLINED

NEEDS_MORE = "If it needs more than the repository's files, give `setup`, `environment` or `borrow` in .cimend.toml."
BY_HAND = "cimend's sandbox has none of these, so fix it by hand, or move the check into a job that needs none."
GIVE_FIX = 'If a command fixes this, name it in .cimend.toml, as in `fix = "make format"`.'
NO_MODEL = "No tool can fix a failing test, and Claude needs ANTHROPIC_API_KEY."
CONTAINERS = ("docker", "podman", "docker-compose", "ssh")
_MODIFYING_HOOK = re.compile(r"- hook id: (\S+)\n(?:- .*\n)*?- files were modified by this hook")


def _lacking(checks: Checks) -> list[str]:
    toolchains, broken = checks.installer.toolchains or (), checks.installer.broken_steps.items()
    steps = (f"the step `{step[:80]}`, which fails here ({why[:150]})" for step, why in broken)
    return [*(each.remark for each in toolchains if each.is_missing), *steps]


def _other_versions(checks: Checks) -> str:
    return "".join(f"Here {each.remark}. " for each in checks.installer.toolchains or () if each.is_other_checker)


def fails_in_rehearsal(checks: Checks, run: Run) -> str:
    """It names the first cause: what the set-up lacked, if anything."""
    lacks = _lacking(checks)
    said = f"`{run.check.command[:200]}` fails: {run.complaint.rstrip('.')}."
    cause = f"It had to do without {lacks[0]}. Then {said}" if lacks else cannot_run(checks, run) or said
    return _other_versions(checks) + cause


def not_reproduced(checks: Checks, run: Run) -> NotFixed:
    needs = checks.plan.reported.needs
    lacks = [*needs, *_lacking(checks)]
    in_ci = f"In CI it also had {', '.join(lacks)}. {f'{BY_HAND} ' if needs else ''}" if lacks else ""
    in_ci += _other_versions(checks)
    if run.check != checks.plan.failing:
        detail = f"The set-up, `{run.check.command}`, fails: {run.complaint}"
    elif run.passed and checks.request.is_uncommitted:
        detail = (
            f"The check passes in a clone in which your uncommitted changes are committed, so commit them. {NEEDS_MORE}"
        )
    elif run.passed:
        detail = f"The check passes in a fresh clone of the commit. {in_ci}{NEEDS_MORE}"
    elif cause := cannot_run(checks, run):
        detail = f"{cause} {in_ci}".strip()
    else:
        detail = f"In a fresh clone the check fails in another way: {run.complaint}. {in_ci}{NEEDS_MORE}"
    return NotFixed(Reason.NOT_REPRODUCED, detail)


def cannot_run(checks: Checks, run: Run) -> str | None:
    """Returns what the sandbox lacks, if that is why a command failed, or None."""
    elsewhere = (p.call.program for p in run.processes if p.call.program in CONTAINERS and p.may_have_failed)
    if wrapper := next(elsewhere, run.missing_program if run.missing_program in CONTAINERS else None):
        return (
            f"The check runs its tool through `{wrapper}`, which the sandbox cannot use or see through. "
            "Give cimend a command that runs the tool directly."
        )
    if run.lacked_network and (priming := checks.installer.failed_priming):
        return (
            f"`{priming.check.command[:200]}` cannot download what it needs, even with the network: "
            f"{priming.complaint}. Check the package's name and version, and that cimend can reach its registry."
        )
    if program := run.missing_program:
        return (
            f"`{program}` is not found in a fresh clone. Give a `setup` that installs it in .cimend.toml or, if it is "
            "in an ignored folder of a local checkout, name that folder in `borrow`."
        )
    if run.lacked_network and checks.ports.runner.is_sandboxed:
        return (
            f"The check needs the network, which cimend gives only to checkers that it knows: {run.complaint}. "
            "Give a `setup` that downloads what it needs in .cimend.toml or, if it is only a check, name it as `lint`."
        )
    return None


def never_started(checks: Checks, run: Run) -> str | None:
    """Returns why the check's own tool never ran, for a failure that was reproduced, or None."""
    if checks.installer.failed_priming and run.lacked_network:
        return cannot_run(checks, run)
    program = run.missing_program
    return program and f"`{program}` is not installed. Install it, or correct its name, and run the check again."


def no_remedy(checks: Checks, run: Run) -> str:
    """Returns the explanation for a failure on which no free remedy had any effect."""
    if cause := never_started(checks, run):
        return cause
    if len(hooks := _MODIFYING_HOOK.findall(run.text)) > 1 and run.left == run.tree:
        return undo_each_other(hooks)
    failed = [process.call for process in run.processes if process.may_have_failed]
    if known := list(dict.fromkeys(call.checker.name for call in failed if call.checker)):
        return f"No fix mode is known for {' and '.join(known[:3])}. {GIVE_FIX}"
    if run.execution.processes is None:
        return f"Nothing can trace here, so cimend cannot see which tool the check runs. {GIVE_FIX}"
    named = [call.program for call in failed if not call.is_any(*kinds.HARMLESS, "env", "sh", "bash")]
    culprit = f"`{named[-1]}`" if named else "The check"
    return f"{culprit} fails, and cimend knows no fix mode for it. {GIVE_FIX}"


def undo_each_other(tools: list[str]) -> str:
    names = " and ".join(f"`{name}`" for name in tools)
    return f"{names} undo each other's changes. Give them settings that agree, or keep only one of them."


def never_settles(tool: str, path: str) -> str:
    return f"{path} comes out differently each time that cimend applies {tool}, so no tree can pass. Make that stable."


def after(attempt: Attempt) -> NotFixed:
    event = attempt.event
    if DECLINED in event.refusals:
        return NotFixed(Reason.REJECTED, "The only fix that cimend found is one that a person has turned down.")
    if event.refusals:
        return NotFixed(Reason.GUARD_REFUSED, f"The change was refused: {'; '.join(event.refusals)}.")
    if not (failed := attempt.failed):
        return NotFixed(Reason.NO_STRATEGY, event.summary)
    detail = f"After {event.strategy}, `{failed.check.command}` fails: {failed.complaint}"
    return NotFixed(Reason.VALIDATION_FAILED, detail)
