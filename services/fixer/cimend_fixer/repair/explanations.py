"""Why a repair gave up, in one sentence that names the first cause, and what a person can do about it."""

import re
from dataclasses import dataclass

from msgspec.structs import replace

from cimend import checkers
from cimend.commands import kinds
from cimend.commands.pasting import pasteable
from cimend.core.untrusted import cut
from cimend.events.enums import Category, Reason
from cimend.events.findings import Advice
from cimend.wording.advice import SET_A_KEY, setting
from cimend_fixer.repair.checks import Checks
from cimend_fixer.repair.ports import Attempt
from cimend_fixer.repair.request import NotFixed
from cimend_fixer.repair.runs import Run
from cimend_fixer.repair.session import DECLINED

NO_MODEL = NotFixed(Reason.NO_STRATEGY, "No tool fixes a failing test, and Claude is not set up.", advice=(SET_A_KEY,))
NEEDS_MORE = setting("If the check needs more than the repository's files", "setup", "COMMAND THAT PREPARES THEM")
RUN_AGAIN = Advice("Run it again. If it then passes, it is flaky.")
CONTAINERS = ("docker", "podman", "docker-compose", "ssh")
_MODIFYING_HOOK = re.compile(r"- hook id: (\S+)\n(?:- .*\n)*?- files were modified by this hook")


@dataclass(frozen=True)
class Obstacle:
    why: str
    advice: tuple[Advice, ...] = ()

    def ending(self, reason: Reason) -> NotFixed:
        return NotFixed(reason, self.why, advice=self.advice)


def quoted(text: str, limit: int = 200) -> str:
    """Quotes a command or its output, so that the sentence around it stays readable."""
    return f"`{cut(' '.join(text.replace('`', chr(39)).split()).rstrip('.'), limit)}`"


def _first_lack(checks: Checks) -> Obstacle | None:
    """A missing toolchain breaks the steps that need it, and a broken step breaks the later ones."""
    if missing := next((each for each in checks.installer.toolchains or () if each.is_missing), None):
        advice = setting("To give cimend its toolchain in another way", "setup", "COMMAND THAT INSTALLS IT")
        return Obstacle(f"cimend's sandbox lacks {missing.remark}.", (advice,))
    for step, why in checks.installer.broken_steps.items():
        advice = setting("To replace the job's earlier steps", "setup", "COMMAND THAT INSTALLS WHAT THE CHECK NEEDS")
        return Obstacle(
            f"The earlier step {quoted(step, 80)} fails in cimend's sandbox, with {quoted(why)}.", (advice,)
        )
    return None


def _other_version(checks: Checks) -> Obstacle | None:
    other = next((each for each in checks.installer.toolchains or () if each.is_other_checker), None)
    advice = Advice("Pin the checker's version in the repository, so that CI and cimend run the same one.")
    return Obstacle(f"In cimend's sandbox {other.remark}.", (advice,)) if other else None


def fails_in_rehearsal(checks: Checks, run: Run) -> str:
    said = f"{quoted(run.check.command)} fails: {run.complaint.rstrip('.')}."
    if lack := _first_lack(checks):
        return f"{lack.why} Then {said}"
    if obstacle := cannot_run(checks, run):
        return " ".join([obstacle.why, *(f"{each.text} {each.paste}".strip() for each in obstacle.advice)])
    versions = (f"Here {each.remark}. " for each in checks.installer.toolchains or () if each.is_other_checker)
    return "".join(versions) + said


def not_reproduced(checks: Checks, run: Run) -> NotFixed:
    return _why_not_reproduced(checks, run).ending(Reason.NOT_REPRODUCED)


def _why_not_reproduced(checks: Checks, run: Run) -> Obstacle:
    if run.passed and checks.request.is_uncommitted:
        why = "The check passes in a clone in which your uncommitted changes are committed."
        return Obstacle(why, (Advice("Commit them, and run the check again."), NEEDS_MORE))
    if not run.passed and (lack := _first_lack(checks)):
        return lack
    if run.check != checks.plan.failing:
        why = f"The set-up, {quoted(run.check.command)}, fails with {quoted(run.complaint, 400)}."
        return Obstacle(why, (setting("To prepare the check in another way", "setup", "COMMAND THAT PREPARES IT"),))
    if obstacle := (None if run.passed else cannot_run(checks, run)) or _other_version(checks) or _first_lack(checks):
        return obstacle
    what = "passes" if run.passed else f"fails in another way, with {quoted(run.complaint, 400)},"
    if needs := checks.plan.reported.needs:
        why = f"The check {what} in cimend's sandbox, which lacks {needs[0]}."
        return Obstacle(why, (Advice("For cimend to fix it, move the check into a job that does not need that."),))
    return Obstacle(f"The check {what} in a fresh clone of the commit.", (*[RUN_AGAIN] * run.passed, NEEDS_MORE))


def cannot_run(checks: Checks, run: Run) -> Obstacle | None:
    """Returns what the sandbox lacks, if that is why a command failed, or None."""
    elsewhere = (p.call.program for p in run.processes if p.call.program in CONTAINERS and p.may_have_failed)
    if wrapper := next(elsewhere, run.missing_program if run.missing_program in CONTAINERS else None):
        why = f"The check runs its tool through `{wrapper}`, which the sandbox cannot use or see through."
        return Obstacle(why, (Advice("Give cimend a command that runs the tool directly."),))
    if run.lacked_network and (priming := checks.installer.failed_priming):
        return Obstacle(
            f"{quoted(priming.check.command)} cannot download what it needs, even with the network: "
            f"{quoted(priming.complaint, 400)}.",
            (Advice("Check the package's name and version, and that cimend can reach its registry."),),
        )
    if program := run.missing_program:
        borrow = Advice("If it is in an ignored folder of your checkout, name that folder in `borrow` instead.")
        advice = (
            setting(f"So that cimend has {quoted(program)}", "setup", _installs(program)),
            *([] if checks.request.ci_log else [borrow]),
        )
        return Obstacle(f"{quoted(program)} is not found in a fresh clone.", advice)
    if run.lacked_network and checks.ports.runner.is_sandboxed:
        return Obstacle(
            f"The check needs the network, which cimend gives only to checkers that it knows: {quoted(run.complaint)}.",
            (
                setting(
                    "If it only checks, and changes nothing outside",
                    "lint",
                    pasteable(replace(checks.plan.failing, environment={})),
                ),
            ),
        )
    return None


def _installs(program: str) -> str:
    checker = checkers.known().get(program)
    commands = {
        "pypi": f"python3 -m venv .venv && .venv/bin/pip install {program}",
        "npm": f"npm install --no-save {program}",
    }
    return commands[checker.registry] if checker and checker.registry else f"COMMAND THAT INSTALLS {program}"


def never_started(checks: Checks, run: Run) -> Obstacle | None:
    """Returns why the check's own tool never ran, for a failure that was reproduced, or None."""
    if checks.installer.failed_priming and run.lacked_network:
        return cannot_run(checks, run)
    if not (program := run.missing_program):
        return None
    advice = Advice("Install it, or correct its name, and run the check again.")
    return Obstacle(f"{quoted(program)} is not installed.", (advice,))


def no_remedy(checks: Checks, run: Run) -> Obstacle:
    """Returns the explanation for a failure on which no free remedy had any effect."""
    if cause := never_started(checks, run):
        return cause
    if len(hooks := _MODIFYING_HOOK.findall(run.text)) > 1 and run.left == run.tree:
        return undo_each_other(hooks)
    # No command mends a compile error or a type error, so asking for one would mislead.
    failed = [process.call for process in run.processes if process.may_have_failed]
    is_lint = run.reading.category in (Category.LINT, Category.UNKNOWN)
    may_have_fix = is_lint and not any(call.checker and call.checker.runs_tests for call in failed)
    advice = (setting("If a command fixes this, such as `make format`", "fix", "make format"),) * may_have_fix
    if known := list(dict.fromkeys(call.checker.name for call in failed if call.checker)):
        return Obstacle(f"No fix mode is known for {' and '.join(known[:3])}.", advice)
    if run.execution.processes is None:
        return Obstacle("Nothing can trace here, so cimend cannot see which tool the check runs.", advice)
    named = [call.program for call in failed if not call.is_any(*kinds.HARMLESS, "env", "sh", "bash")]
    return Obstacle(
        f"{quoted(named[-1]) if named else 'The check'} fails, and cimend knows no fix mode for it.", advice
    )


def undo_each_other(tools: list[str]) -> Obstacle:
    advice = Advice("Give them settings that agree, or keep only one of them.")
    return Obstacle(f"{' and '.join(map(quoted, tools))} undo each other's changes.", (advice,))


def never_settles(tool: str, path: str) -> Obstacle:
    why = f"{path} comes out differently each time that cimend applies {tool}, so no tree can pass."
    return Obstacle(why, (Advice("Make its output stable, for example by leaving out time stamps."),))


def after(attempt: Attempt) -> NotFixed:
    event = attempt.event
    if DECLINED in event.refusals:
        return NotFixed(Reason.REJECTED, "The only fix that cimend found is one that a person has turned down.")
    if event.refusals:
        return NotFixed(Reason.GUARD_REFUSED, f"The change was refused: {'; '.join(event.refusals)}.")
    if not (failed := attempt.failed):
        return NotFixed(Reason.NO_STRATEGY, event.summary)
    detail = f"After {event.strategy}, {quoted(failed.check.command)} fails with {quoted(failed.complaint, 400)}."
    return NotFixed(Reason.VALIDATION_FAILED, detail)
