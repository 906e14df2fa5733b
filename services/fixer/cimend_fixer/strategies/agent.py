"""The last strategy: an agent edits the files, on top of the tools' fixes. Its own claims of success are ignored."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from cimend.events.enums import Reason
from cimend.observability import telemetry
from cimend_fixer.repair import explanations
from cimend_fixer.repair.ports import Agent, AgentTask, AgentUnavailable, Attempt
from cimend_fixer.repair.request import Fixed, NotFixed, Result
from cimend_fixer.repair.runs import Run
from cimend_fixer.repair.session import DECLINED, Session


async def ask_agent(session: Session) -> Result | None:
    if not (agent := session.ports.agent):
        return None
    request, earlier = session.request, list[Attempt]()
    ending = NotFixed(Reason.VALIDATION_FAILED, "Its tries were used up before cimend was restarted.")
    for _ in range(request.earlier_agent_tries, request.policy.max_tries):
        try:
            attempt = await _try(session, agent, tuple(earlier))
        except AgentUnavailable as refusal:
            ending = NotFixed(refusal.reason, str(refusal))
            break
        if attempt.event.validated:
            return Fixed(attempt.tree, attempt.event)
        earlier.append(attempt)
        ending = explanations.after(attempt)
        if DECLINED in attempt.event.refusals and not request.wants_another_change:
            break
    # The tools' partial fix is still worth handing over.
    left = session.hand_over
    return replace(ending, partial=left.partial, partial_tree=left.partial_tree) if left else ending


async def _try(session: Session, agent: Agent, earlier: tuple[Attempt, ...]) -> Attempt:
    worktree, started = session.ports.worktree, time.monotonic()
    name = " and ".join(filter(None, (session.tools_applied, agent.name)))

    async def run_checks() -> Run | str:
        verdict = await session.judge_edit(await worktree.snapshot(new_files=True))
        if verdict.refusals:
            return _refused(verdict.refusals)
        passing = " ".join(["The checks pass.", *(f"But {gap.detail}." for gap in verdict.gaps)])
        return verdict.validation.failed or (passing if verdict.files else "Nothing has been changed yet.")

    with telemetry.span("fix change", strategy=name):
        await worktree.check_out(session.failure.tree)
        session.request.installation.has_model_edits = True
        run_test, set_aside = partial(_run_test, session), session.request.set_aside
        report = await agent.edit(
            AgentTask(session.failure, earlier, session.tools_applied, run_checks, run_test, set_aside)
        )
    verdict = await session.judge_edit(await worktree.snapshot(new_files=True))
    summary = report.summary if verdict.files else report.why_unchanged
    return await session.record(name, summary, verdict, started, report.usage, report.prompt)


async def _run_test(session: Session, name: str) -> Run | str:
    """Runs one test, calling the runner as a check did. The name is a single argument, so it can inject nothing."""
    checks, worktree = session.checks, session.ports.worktree
    edited = await worktree.snapshot(new_files=True)
    if refusals := await session.refusals_of_edit(edited):
        return _refused(refusals)
    # Runners report a test with its file or suite, but select it by its own name.
    name = re.split(r"::| › | > ", name)[-1].strip()
    if not name or name.startswith(("-", "@")) or "\0" in name:
        return "That is not the name of a test."
    tests = [check for kind, check in session.request.plan.validations(()) if kind == "test"]
    for check in (session.failure.check, *tests):
        for process in (await checks.run(check, session.failure.tree)).processes:
            if arguments := process.call.arguments_for_test(name):
                await worktree.check_out(edited)
                return await checks.execute(process.with_arguments(arguments))
    return "No check starts a test runner that cimend knows, so use run_checks."


def _refused(refusals: Sequence[str]) -> str:
    return f"This change would be refused: {'; '.join(refusals)}."
