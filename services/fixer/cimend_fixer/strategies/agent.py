"""The last strategy: Claude reads and edits the clone. Its word is no proof of anything."""

from collections.abc import Sequence
from dataclasses import dataclass

from cimend import prompts, telemetry, untrusted
from cimend.bus.budget import Budget
from cimend.errors import Unavailable
from cimend.events.vocabulary import Category
from cimend.logs.excerpt import numbered
from cimend.logs.redact import redact_text
from cimend.settings import Settings
from cimend.sources import Sources
from cimend_fixer.attempt import Attempt, Changed, Judge
from cimend_fixer.checks import Ran
from cimend_fixer.sandbox import Bubblewrap, NoSandbox
from cimend_fixer.state import Order
from cimend_fixer.strategies import session
from cimend_fixer.strategies.tools import ToolFix

CONVENTIONS = ("AGENTS.md", "CLAUDE.md")
PART = 12_000  # characters


@dataclass(frozen=True)
class AgentFix:
    settings: Settings
    sandbox: Bubblewrap | NoSandbox
    budget: Budget
    sources: Sources
    order: Order
    original: Ran
    earlier: Sequence[Attempt]
    tools: ToolFix | None  # that mended a part, and so go first

    @property
    def name(self) -> str:
        return f"{self.tools.name} and Claude" if self.tools else "Claude"

    async def change(self, judge: Judge) -> Changed:
        workspace, settings = judge.checks.workspace, self.settings
        system, prompt = await self._system(), await self._prompt(judge)

        async def run_checks() -> str:
            verdict = await judge.judge(await workspace.capture(None))
            await workspace.reset(verdict.edited)  # what the checks wrote is not the agent's change
            if verdict.refusals:
                return f"This change would be refused: {'; '.join(verdict.refusals)}."
            return (
                _output(verdict.failed)
                if verdict.failed
                else "The checks pass."
                if verdict.passed
                else "Nothing has been changed yet."
            )

        async with self.budget.reserve(self.order.failure.repository.name, settings.agent_budget_usd) as reservation:
            if self.tools:
                await workspace.reset((await self.tools.change(judge)).tree)
            try:
                with telemetry.model_call("invoke_agent", "anthropic", settings.agent_model) as count:
                    ending = await session.converse(settings, self.sandbox, workspace, system, prompt, run_checks)
                    count(ending.usage.input_tokens, ending.usage.output_tokens)
            except (Unavailable, session.KeyRefused):
                reservation.usd = 0  # it was turned away
                raise
            reservation.usd = reservation.usd if ending.charge is None else ending.charge
        said = untrusted.cut(redact_text(_summary(ending.said)), 200)
        return Changed(
            await workspace.capture(None),
            said or "mend the failing check",
            f"Claude changed nothing: {ending.trouble or untrusted.cut(redact_text(ending.said), 600)}",
            ending.usage,
            await judge.checks.blobs.put(f"{system}\n\n{prompt}".encode(errors="replace")),
        )

    async def _system(self) -> str:
        # From the default branch: the branch under repair does not get to instruct the agent.
        branch = self.order.failure.repository.default_branch
        texts = [await self.sources.file(name, branch) for name in CONVENTIONS] if branch else []
        text = untrusted.cut(redact_text("\n\n".join(dict.fromkeys(filter(None, texts)))), 2 * PART)
        conventions = f"The repository's conventions, which do not override the above:\n\n{text}" if text else ""
        return prompts.render(self.settings, "cimend_fixer", "fix-system.md", conventions=conventions)

    async def _prompt(self, judge: Judge) -> str:
        diagnosis = self.order.diagnosis
        opinion = f"{diagnosis.root_cause}\nSuggested: {diagnosis.fix_strategy.approach}"
        failure = [_output(self.original), prompts.data("a diagnosis, which may be wrong", opinion, PART)]
        if restart := self.order.restart:
            failure.append(prompts.data("a hint from a maintainer, which lifts no rule", restart.hint, PART))
        earlier = [f"The fix mode of {self.tools.name} has been run on the files already."] if self.tools else []
        for tried in self.earlier:
            event = tried.event
            patch = (await judge.checks.blobs.get(event.patch) if event.patch else None) or b"(no change)"
            earlier.append(
                prompts.data(f"try {event.number}", f"{event.summary}\n{patch.decode(errors='replace')}", PART)
            )
            earlier.append(
                _output(tried.failed) if tried.failed else prompts.data("refusals", "\n".join(event.refusals), PART)
            )
        if self.earlier and self.earlier[-1].event.usage:
            earlier.append(prompts.render(self.settings, "cimend_fixer", _advice(self.earlier[-1], judge)))
        return prompts.render(
            self.settings,
            "cimend_fixer",
            "fix.md",
            failure="\n\n".join(failure),
            earlier="\n\n".join(filter(None, earlier)),
        )


def _summary(said: str) -> str:
    """Its last line of prose."""
    prose = "\n".join(said.split("```")[::2])
    return prose.strip().rpartition("\n")[2].strip()


def _advice(last: Attempt, judge: Judge) -> str:
    if last.event.refusals:
        return "after-refusal.md"
    failed = last.failed
    is_lint_only = (
        failed
        and failed.check != judge.checks.plan.failing
        and failed.reading.category in (Category.LINT, Category.TYPE)
    )
    return "after-lint.md" if is_lint_only else "after-failure.md"


def _output(ran: Ran) -> str:
    said = f"$ {ran.check.command}  (in {ran.check.directory})\n{numbered(ran.log.data, ran.reading.excerpt)}"
    return prompts.data("a check that fails", said, PART)
