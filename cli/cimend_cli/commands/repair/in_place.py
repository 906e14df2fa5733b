"""Repairing a check that has just failed here: free remedies in the checkout, then Claude in a sandboxed clone."""

import asyncio
import signal
import time
from collections.abc import Coroutine
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from cimend.commands.script import as_script, commands_of
from cimend.config import policy
from cimend.config.settings import Settings
from cimend.core.errors import Problem
from cimend.core.tasks import cancel
from cimend.events.ci import Check
from cimend.events.enums import Action, Category, Reason
from cimend.events.findings import Diagnosis, Location
from cimend.events.ids import FailureId
from cimend.events.repository_settings import RepositorySettings
from cimend_analyzer.route import Situation, route
from cimend_analyzer.rule_diagnosis import by_rules
from cimend_cli.commands import config
from cimend_cli.commands.repair import outcome as outcomes
from cimend_cli.commands.repair.first_run import FirstRun, Options
from cimend_cli.commands.repair.outcome import Outcome
from cimend_fixer.in_job.checkout import JobCheckout
from cimend_fixer.in_job.runner import JobRunner
from cimend_fixer.in_job.worktree import JobWorktree
from cimend_fixer.repair.execute import read
from cimend_fixer.repair.explanations import NO_MODEL
from cimend_fixer.repair.memory import MemoryBlobs, record_nothing
from cimend_fixer.repair.plan import Plan
from cimend_fixer.repair.ports import Ports
from cimend_fixer.repair.repair import repair
from cimend_fixer.repair.request import Fixed, NotFixed, Request, Result
from cimend_fixer.repair.runs import Run

MAY_RELEASE = "The command may publish or deploy, so cimend does not run it again. Give it only the check."
FOR_SHELL = "For a line of shell, use sh -c '…'."
CHANGED_BEFORE = (
    "The check compares the files with the commit, and some had been changed before it ran. "
    "Put the command that changes them into the same check, as in: sh -c 'make generate && git diff --exit-code'"
)
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


async def repair_after(first: FirstRun, options: Options) -> Outcome:
    if not (checkout := first.checkout):
        raise Problem(f"{first.obstacle}, so nothing was repaired")
    started, settings = time.monotonic(), config.load(options.config, trust_checkout=False)
    file = checkout.git.directory / policy.FILE
    own = policy.parse(file.read_bytes()) if file.is_file() else RepositorySettings()
    plan = Plan(Check(as_script(options.command), checkout.directory), settings=own, is_in_job=True)
    runner = JobRunner(first.commands, checkout.git.directory, options.check_environment, plan.failing, options.command)
    run = await read(plan, plan.failing, await runner.execution(first.finished), 0)
    job = _Job(settings, options, checkout, first.tree, plan, runner, run)
    outcome = await _within(options.timeout, job.repair())
    command, headline = (
        outcomes.masked(text, options.environment) for text in (plan.failing.command, run.reading.summary)
    )
    return replace(
        outcome,
        command=command,
        directory=checkout.directory,
        headline=headline or f"`{command}` failed",
        place=job.place,
        seconds=time.monotonic() - started,
    )


async def _within(seconds: float, work: Coroutine[Any, Any, Outcome]) -> Outcome:
    """Returns the result or, if time runs out or the job is cancelled, says so once the work has cleaned up."""
    loop, task, stop = asyncio.get_running_loop(), asyncio.create_task(work), asyncio.Event()
    task.add_done_callback(lambda _: stop.set())
    with ExitStack() as handlers:
        for number in STOP_SIGNALS:
            if signal.getsignal(number) is not signal.SIG_IGN:
                before = signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
                handlers.callback(signal.signal, number, before)
        await asyncio.wait([stopping := asyncio.create_task(stop.wait())], timeout=seconds)
        why = "The repair was interrupted." if stop.is_set() else f"The repair took over {seconds:g} s (--timeout)."
        await cancel(task, stopping)
    return Outcome(detail=why) if task.cancelled() else task.result()


@dataclass
class _Job:
    settings: Settings
    options: Options
    checkout: JobCheckout
    tree: str
    plan: Plan
    runner: JobRunner
    run: Run
    place: Location | None = None  # of the first error, among the repository's files

    async def repair(self) -> Outcome:
        async with self.checkout.locked(shared=False):
            worktree = await JobWorktree.after_first_run(
                self.checkout, self.tree, sees_new_files=self.run.sees_new_files, commits_fixes=self._compares_with_head
            )
            self.place = self._place(await worktree.files())
            kept = None
            try:
                result = await self._result(worktree)
                outcome = await outcomes.of(result, worktree, self.options.environment)
                kept = result.tree if isinstance(result, Fixed) and outcome.proof and self.options.apply else None
            finally:
                await _uninterrupted(worktree.restore(kept))
        return outcome

    def _place(self, files: frozenset[str]) -> Location | None:
        found = ((self.run.locate(each.path, files), each.line) for each in self.run.reading.locations[:20])
        return next((Location(path, line) for path, line in found if path), None)

    async def _result(self, worktree: JobWorktree) -> Result:
        plan, reading = self.plan, self.run.reading
        diagnosis = by_rules(reading, plan.failing, plan.settings.tools).without_guess
        limits = policy.tighten(self.settings, plan.settings, diagnosis.category)
        routed = route(Situation(diagnosis, limits, has_model=self.settings.has_model))
        if not self.run.has_verdict and not reading.locations:
            return NotFixed(Reason.NO_STRATEGY, f"The check could not start: {self.run.complaint}. {FOR_SHELL}")
        if plan.may_release:
            return NotFixed(Reason.POLICY, MAY_RELEASE)
        if self._fails_by_diff and not all(
            entry.is_new for entry in await worktree.entries(worktree.committed, worktree.base)
        ):
            return NotFixed(Reason.NO_STRATEGY, CHANGED_BEFORE)
        request = Request(FailureId(""), plan, reading, limits)
        is_test = diagnosis.category is Category.TEST
        result: Result = NO_MODEL if is_test else NotFixed(Reason.NO_STRATEGY, routed.detail)
        if routed.action is Action.FIX and not is_test:
            first_run = replace(self.run, tree=worktree.base, left=worktree.left)
            ports = Ports(
                worktree,
                replace(self.runner, around_remedy=worktree.other_files.protected),
                MemoryBlobs(),
                record_nothing,
            )
            result = await repair(replace(request, first_run=first_run), ports)
        if (
            isinstance(result, NotFixed)
            and self.settings.anthropic_api_key
            and diagnosis.category is not Category.SECURITY
        ):
            return await self._ask_claude(worktree, request, diagnosis, result)
        return result

    @property
    def _compares_with_head(self) -> bool:
        """The script counts too, since the first run may have stopped before that part of it."""
        calls = (process.call for process in (*self.run.processes, *commands_of(self.plan.failing)))
        return any(
            call.is_any("git status")
            or (
                call.is_any("git diff", "git diff-index")
                and "HEAD" in call.arguments
                and "--name-only" not in call.arguments
            )
            for call in calls
        )

    @property
    def _fails_by_diff(self) -> bool:
        """Such a check would pass on a tree that merely undoes what an earlier step has written."""
        return any(p.may_have_failed and p.call.is_any("git diff", "git diff-index") for p in self.run.processes)

    async def _ask_claude(
        self, worktree: JobWorktree, request: Request, diagnosis: Diagnosis, left: NotFixed
    ) -> Result:
        said, left = ("", replace(left, advice=())) if left is NO_MODEL else (f"{left.detail} ", left)
        try:
            from cimend_cli.commands.repair.sandboxed import repair_with_claude
        except ImportError:
            return replace(left, detail=f"{said}Claude was not asked, since only the light client is installed.")
        await _uninterrupted(worktree.restore())
        log, environment = self.run.log.data, self.options.check_environment
        result = await repair_with_claude(self.settings, worktree, request, log, diagnosis, environment)
        if isinstance(result, NotFixed):
            return replace(
                left, reason=result.reason, detail=f"{said}{result.detail}", advice=result.advice or left.advice
            )
        return result


async def _uninterrupted(work: Coroutine[Any, Any, None]) -> None:
    task, was_cancelled = asyncio.create_task(work), False
    while not task.done():
        try:
            await asyncio.shield(task)
        except asyncio.CancelledError:
            was_cancelled = True
    task.result()
    if was_cancelled:
        raise asyncio.CancelledError
