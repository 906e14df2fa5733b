"""Asking a model for a diagnosis, and checking its answer against the log."""

import re
import time
from dataclasses import dataclass
from typing import Any

import msgspec
import structlog

from cimend.config.settings import Settings
from cimend.core import untrusted
from cimend.core.values import Value
from cimend.events.enums import Category, Complexity
from cimend.events.findings import Diagnosis, FixStrategy, Usage
from cimend.llm import prices, prompts
from cimend.logs import quotes
from cimend.logs.redact import redact_text
from cimend.observability import telemetry
from cimend_analyzer.context import CHARACTERS_PER_TOKEN
from cimend_analyzer.models import MAX_OUTPUT_TOKENS, Ask, BadAnswer, claude, compatible

UNFOUNDED_CONFIDENCE = 50
SHORTEST_QUOTE = 8  # a shorter one is in any log


def _object(**properties: Any) -> dict[str, Any]:
    # The shape that every provider's strict mode takes: inline, closed, and with all keys required.
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


_TEXT, _TEXTS = {"type": "string"}, {"type": "array", "items": {"type": "string"}}
SCHEMA = _object(
    category={"type": "string", "enum": [category.value for category in Category]},
    root_cause=_TEXT,
    confidence={"type": "integer"},
    evidence=_TEXTS,
    fix_strategy=_object(
        approach=_TEXT,
        complexity={"type": "string", "enum": [each.value for each in Complexity]},
        files_affected=_TEXTS,
    ),
)

logger = structlog.get_logger()


class _Answer(Value):
    category: Category
    root_cause: str
    confidence: int
    evidence: tuple[str, ...]
    fix_strategy: FixStrategy


@dataclass(frozen=True)
class Question:
    settings: Settings
    system: str
    prompt: str

    @classmethod
    def about(cls, settings: Settings, context: str) -> "Question":
        system = prompts.render(settings, "cimend_analyzer", "diagnose-system.md")
        return cls(settings, system, prompts.render(settings, "cimend_analyzer", "diagnose.md", context=context))

    @property
    def most_it_can_cost(self) -> float:
        tokens = (len(self.system) + len(self.prompt)) // CHARACTERS_PER_TOKEN
        return prices.charge(self.settings, self.settings.analysis_model, tokens, MAX_OUTPUT_TOKENS)

    async def ask(self, log: bytes, by_rules: Diagnosis) -> tuple[Diagnosis | BadAnswer, Usage | None]:
        settings, started, usage = self.settings, time.monotonic(), None
        model = settings.analysis_model
        ask: Ask = compatible.ask if settings.openai_base_url else claude.ask
        try:
            with telemetry.model_call("chat", "openai" if settings.openai_base_url else "anthropic", model) as count:
                reply = await ask(settings, self.system, self.prompt, SCHEMA)
                count(*(tokens := (reply.input_tokens, reply.output_tokens)))
            cost = prices.cost(settings, model, *tokens) if any(tokens) else None
            usage = Usage(model, *tokens, cost, round(time.monotonic() - started, 3))
            if reply.flaw:
                raise BadAnswer(reply.flaw)
            return checked(reply.text, model, log, by_rules), usage
        except BadAnswer as error:
            logger.warning("the model's answer is unusable", model=model, why=redact_text(str(error)))
            return error, usage


def checked(text: str, model: str, log: bytes, by_rules: Diagnosis) -> Diagnosis:
    try:
        answer = msgspec.json.decode(text, type=_Answer)
    except msgspec.DecodeError as error:
        raise BadAnswer(f"it is not a diagnosis: {error}") from None
    if not 0 <= answer.confidence <= 100:
        raise BadAnswer(f"its confidence is {answer.confidence}")
    if by_rules.without_guess.category is Category.SECURITY:
        return by_rules
    headline_at = log.rfind(by_rules.evidence[0].encode(errors="replace")) if by_rules.evidence else -1
    lines = (_line_with(quote, log, headline_at if headline_at >= 0 else len(log)) for quote in answer.evidence[:12])
    evidence = tuple(dict.fromkeys(filter(None, lines)))
    strategy = answer.fix_strategy
    return Diagnosis(
        answer.category,
        _plain(answer.root_cause),
        answer.confidence if evidence else min(answer.confidence, UNFOUNDED_CONFIDENCE),
        evidence,
        FixStrategy(_plain(strategy.approach), strategy.complexity, tuple(map(_plain, strategy.files_affected[:50]))),
        source=model,
    )


def _plain(text: str) -> str:
    return untrusted.cut(redact_text(text), 1000)


def _line_with(quote: str, log: bytes, failed_at: int) -> str | None:
    """Returns the log's own line, so that the evidence shown is never the model's wording."""
    first = quote.strip().partition("\n")[0].removeprefix("…")
    for wanted in (first, re.sub(r"^L?\d+[:|]? +", "", first)):
        at = quotes.nearest(log, wanted.encode(errors="replace"), failed_at) if len(wanted) >= SHORTEST_QUOTE else None
        if at is not None:
            start = log.rfind(b"\n", 0, at) + 1
            return log[start : start + 4000].partition(b"\n")[0].decode(errors="replace")[:400]
    return None
