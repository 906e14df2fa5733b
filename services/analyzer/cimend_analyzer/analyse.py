"""The analyzer's slow work: a diagnosis by the model, within the day's budget."""

import asyncio
from dataclasses import dataclass

from msgspec.structs import replace

from cimend.bus.blobs import Blobs
from cimend.bus.budget import Budget, BudgetSpent
from cimend.bus.worker import HeldLease
from cimend.config.settings import Settings
from cimend.core.errors import Unavailable
from cimend.events.catalogue import AnalysisCompleted
from cimend.events.enums import Reason
from cimend.forge.github import GitHub
from cimend.forge.sources import SourceFiles
from cimend.llm import prices
from cimend.llm.refusals import OutOfCredit
from cimend.observability import telemetry
from cimend_analyzer import context
from cimend_analyzer.case import Case
from cimend_analyzer.due import Due
from cimend_analyzer.model_diagnosis import Question
from cimend_analyzer.models import BadAnswer
from cimend_analyzer.state import State


@dataclass(frozen=True)
class Analyzer:
    settings: Settings
    blobs: Blobs
    budget: Budget
    github: GitHub

    async def analyse(self, case: Due, lease: HeldLease[State]) -> AnalysisCompleted:
        assert isinstance(case, Case)  # nothing else is slow
        telemetry.tag_failure(case.filed.failure)
        settings, failure = self.settings, case.filed.failure
        log = await self.blobs.get(failure.log) or "\n".join(line.text for line in failure.reading.evidence).encode()
        sources, flakes = SourceFiles(self.github, failure), [flake.test for flake in case.filed.filing.set_aside]
        shown = await context.gather(sources, log, case.attempts, flakes, settings.context_tokens)
        question = Question.about(settings, shown)
        try:
            most = await asyncio.to_thread(lambda: question.most_it_can_cost)
            async with self.budget.reserve(failure.repository.name, most) as reservation:
                prompt = await self.blobs.put(f"{question.system}\n\n{question.prompt}".encode(errors="replace"))
                try:
                    answer, usage = await question.ask(log, case.by_rules)
                except (Unavailable, OutOfCredit):
                    reservation.usd = 0  # it was turned away
                    raise
                if usage and usage.input_tokens:
                    reservation.usd = prices.charge(settings, usage.model, usage.input_tokens, usage.output_tokens)
        except (BudgetSpent, OutOfCredit) as spent:
            return case.without_model(Reason.BUDGET, str(spent))
        if isinstance(answer, BadAnswer):
            ending = case.without_model(Reason.MODEL_FAILED, f"The model gave no usable diagnosis: {answer}.")
        else:
            ending = case.conclude(answer)
        return replace(ending, usage=usage, prompt=prompt)
