"""Claude's tries in a job. Code that a model wrote runs only in a sandboxed clone, away from the job's secrets."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace

import msgspec

from cimend.bus.budget import Reservation
from cimend.config import policy
from cimend.config.settings import Settings
from cimend.core import conda_forge
from cimend.events.enums import Reason
from cimend.events.findings import Diagnosis
from cimend.logs.redact import redact_values
from cimend.observability import bootstrap
from cimend_analyzer import context
from cimend_analyzer.model_diagnosis import Question
from cimend_analyzer.route import Situation, route
from cimend_cli.commands.run import check_environment
from cimend_cli.embedded import programs
from cimend_fixer.agent.claude import Claude
from cimend_fixer.in_job.worktree import JobWorktree
from cimend_fixer.repair.memory import MemoryBlobs, record_nothing
from cimend_fixer.repair.ports import Ports
from cimend_fixer.repair.repair import repair
from cimend_fixer.repair.request import Fixed, NotFixed, Request, Result
from cimend_fixer.sandbox import find_sandbox
from cimend_fixer.sandbox.unsandboxed import NoSandbox
from cimend_fixer.workspace.clone import Local, scratch_clone


async def repair_with_claude(
    settings: Settings,
    job: JobWorktree,
    request: Request,
    log: bytes,
    by_rules: Diagnosis,
    environment: Mapping[str, str],
) -> Result:
    """A fix's tree is one of the job's own checkout."""
    bootstrap.start("cimend", "error")
    sandbox = await find_sandbox(settings, await programs.bubblewrap(conda_forge.folder(settings.programs_dir)))
    if isinstance(sandbox, NoSandbox):
        return NotFixed(Reason.NO_SANDBOX, f"Claude was not asked, since no sandbox can start: {sandbox.why}.")
    diagnosis = await _diagnose(settings, request, redact_values(log.decode(errors="replace"), environment), by_rules)
    limits = policy.tighten(settings, request.plan.settings, diagnosis.category)
    if (routed := route(Situation(diagnosis, limits, has_model=True))).reason:
        return NotFixed(routed.reason, f"Claude was not asked to fix it. {routed.detail}")
    check = msgspec.structs.replace(request.plan.reported, environment=check_environment.passed_on(environment))
    request = replace(request, policy=limits, plan=replace(request.plan, reported=check, is_in_job=False))
    commit = job.checkout.commit
    if job.base != job.committed:
        commit = await job.git("commit-tree", "--no-gpg-sign", job.base, "-p", commit, "-m", "Uncommitted changes")
    async with scratch_clone(Local(job.checkout.git, request.plan.settings.borrow), commit) as clone:
        blobs, runner = MemoryBlobs(), await sandbox.runner(clone, check)
        # A job has no daily budget to draw on. Each try is still held to `agent_budget_usd`.
        claude = Claude(settings, sandbox, clone, lambda usd: nullcontext(Reservation(usd)), blobs, job.read, diagnosis)
        result = await repair(request, Ports(clone, runner, blobs, record_nothing, claude))
        if isinstance(result, NotFixed):
            is_lacking = result.reason is Reason.NOT_REPRODUCED
            why = "Claude was not asked, since the check must first fail in its sandbox. " * is_lacking
            return NotFixed(result.reason, why + result.detail, advice=result.advice)
        tree = await job.patched(job.base, await clone.patch(clone.base, result.tree))
    return Fixed(tree, result.attempt) if tree else NotFixed(Reason.INTERNAL_ERROR, "Claude's fix does not apply here.")


async def _diagnose(settings: Settings, request: Request, log: str, by_rules: Diagnosis) -> Diagnosis:
    if not settings.has_analysis_model:
        return by_rules
    question = Question.about(settings, context.of_log(request.reported, log.encode(), settings.context_tokens))
    answer, _ = await question.ask(log.encode(), by_rules)
    return answer if isinstance(answer, Diagnosis) else by_rules
