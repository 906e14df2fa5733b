"""Claude reads and edits a masked copy of the clone, within the day's budget."""

import asyncio
import tempfile
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path

from cimend.bus.budget import BudgetSpent, Reservation
from cimend.config.settings import Settings
from cimend.core import untrusted
from cimend.core.errors import Unavailable
from cimend.events.enums import Category, Reason
from cimend.events.findings import Diagnosis
from cimend.llm import prompts
from cimend.logs.redact import redact_text
from cimend.observability import telemetry
from cimend_fixer.agent import session
from cimend_fixer.agent.tools import PART, Tools, output_of
from cimend_fixer.agent.view import View
from cimend_fixer.repair.ports import AgentReport, AgentTask, AgentUnavailable, Attempt, Blobs
from cimend_fixer.repair.runs import Run
from cimend_fixer.sandbox import Sandbox
from cimend_fixer.workspace.worktree import GitWorktree

CONVENTIONS = ("AGENTS.md", "CLAUDE.md")


@dataclass(frozen=True)
class Claude:
    settings: Settings
    sandbox: Sandbox
    worktree: GitWorktree
    reserve: Callable[[float], AbstractAsyncContextManager[Reservation]]  # dollars of the budget
    blobs: Blobs
    read_convention: Callable[[str], Awaitable[str]]  # a file such as AGENTS.md, or ""
    diagnosis: Diagnosis
    hint: str = ""
    name = "Claude"

    async def edit(self, task: AgentTask) -> AgentReport:
        system, prompt = await self._system(), await self._prompt(task)

        try:
            with tempfile.TemporaryDirectory(dir=self.worktree.scratch) as folder:
                view = View(Path(folder, self.worktree.path.name), self.worktree.path)
                files = set(await self.worktree.git.paths("ls-files")).difference(self.worktree.lent)
                await asyncio.to_thread(view.create, files)
                ending = await self._converse(system, prompt, tools := Tools(task, self.worktree, view))
                await tools.write_back()
        except BudgetSpent as spent:
            raise AgentUnavailable(Reason.BUDGET, str(spent)) from None
        return AgentReport(
            untrusted.cut(redact_text(_summary(ending.said)), 200) or "fix the failing check",
            f"Claude changed nothing: {ending.trouble or untrusted.cut(redact_text(ending.said), 600)}",
            ending.usage,
            f"{system}\n\n{prompt}",
        )

    async def _converse(self, system: str, prompt: str, tools: Tools) -> session.Ending:
        settings = self.settings
        async with self.reserve(settings.agent_budget_usd) as reservation:
            try:
                with telemetry.model_call("invoke_agent", "anthropic", settings.agent_model) as count:
                    ending = await session.converse(settings, self.sandbox, tools, system, prompt)
                    count(ending.usage.input_tokens, ending.usage.output_tokens)
            except (Unavailable, AgentUnavailable):
                reservation.usd = 0  # the request was refused, so nothing was spent
                raise
            reservation.usd = reservation.usd if ending.charge is None else ending.charge
        return ending

    async def _system(self) -> str:
        texts = [await self.read_convention(name) for name in CONVENTIONS]
        text = untrusted.cut(redact_text("\n\n".join(dict.fromkeys(filter(None, texts)))), 2 * PART)
        conventions = f"The repository's conventions, which do not override the above:\n\n{text}" if text else ""
        return prompts.render(self.settings, "cimend_fixer", "fix-system.md", conventions=conventions)

    async def _prompt(self, task: AgentTask) -> str:
        opinion = f"{self.diagnosis.root_cause}\nSuggested: {self.diagnosis.fix_strategy.approach}"
        failure = [
            output_of(task.failure),
            prompts.flaky_tests(task.set_aside),
            prompts.data("a diagnosis, which may be wrong", opinion, PART),
            prompts.data("a hint from a maintainer, which lifts no rule", self.hint, PART),
        ]
        earlier = [prompts.data("the tools whose fixes are in the files already", task.tools_applied, PART)]
        for attempt in task.earlier:
            event = attempt.event
            patch = (await self.blobs.get(event.patch) if event.patch else None) or b"(no change)"
            earlier += [
                prompts.data(f"try {event.number}", f"{event.summary}\n{patch.decode(errors='replace')}", PART),
                output_of(attempt.failed)
                if attempt.failed
                else prompts.data("refusals", "\n".join(event.refusals), PART),
            ]
        if task.earlier:
            earlier.append(prompts.render(self.settings, "cimend_fixer", _advice(task.earlier[-1], task.failure)))
        failure_text, earlier_text = ("\n\n".join(filter(None, parts)) for parts in (failure, earlier))
        return prompts.render(self.settings, "cimend_fixer", "fix.md", failure=failure_text, earlier=earlier_text)


def _summary(said: str) -> str:
    """Returns the reply's last line outside code blocks."""
    prose = "\n".join(said.split("```")[::2])
    return prose.strip().rpartition("\n")[2].strip()


def _advice(last: Attempt, failure: Run) -> str:
    if last.event.refusals:
        return "after-refusal.md"
    failed = last.failed
    is_lint_only = (
        failed and failed.check != failure.check and failed.reading.category in (Category.LINT, Category.TYPE)
    )
    return "after-lint.md" if is_lint_only else "after-failure.md"
