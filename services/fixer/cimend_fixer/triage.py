"""What can be decided about an order to fix before anything is cloned."""

from dataclasses import dataclass

from cimend.commands import lockfiles
from cimend.commands.pasting import pasteable
from cimend.config.settings import Sandboxing, Settings
from cimend.events.catalogue import FixFinished
from cimend.events.ci import OnDisk
from cimend.events.enums import Category, Reason
from cimend.events.findings import Advice
from cimend.wording.advice import SET_A_KEY, setting
from cimend_fixer.repair.explanations import NO_MODEL
from cimend_fixer.repair.plan import Plan
from cimend_fixer.repair.request import NotFixed
from cimend_fixer.state import FixOrder

NO_COMMAND = "The failed step runs no command that cimend can repeat."
FORK = "The job's own fix was refused, and cimend does not run a fork's code unasked."
NAME_THE_CHECK = "Without a sandbox, cimend repeats only known checks. If this is one"


@dataclass(frozen=True)
class Triage:
    settings: Settings
    no_sandbox: str | None = None  # why none can start

    @property
    def _may_run_anything(self) -> bool:
        return not self.no_sandbox or self.settings.sandbox is Sandboxing.NONE

    def has_agent(self, order: FixOrder) -> bool:
        """Code that a model wrote runs only in the sandbox, unless the operator has said otherwise."""
        return bool(self.settings.anthropic_api_key) and self._may_run_anything and not order.route.is_tools_only

    def plan(self, order: FixOrder) -> Plan:
        assert order.failure.check
        is_understood = order.diagnosis.category is not Category.UNKNOWN
        return Plan(
            order.failure.check, order.failure.job.titles, order.settings, not self._may_run_anything, is_understood
        )

    def ending(self, order: FixOrder) -> FixFinished | None:
        """Returns the outcome if it is known already, or None if a repair is worth starting."""
        if order.failure.run.fork and not order.is_asked:
            return order.escalate(Reason.FORK, FORK)
        if not order.failure.check:
            instead = setting("To give cimend a command to run in its place", "lint", "COMMAND THAT CHECKS THIS")
            why = order.failure.why_no_check or NO_COMMAND
            return order.escalate(Reason.NOT_REPRODUCED, why, (instead,) * (order.diagnosis.category is Category.LINT))
        if order.diagnosis.category is Category.TEST and not (order.offer or self.settings.anthropic_api_key):
            return order.escalate(NO_MODEL.reason, NO_MODEL.detail, NO_MODEL.advice)
        if self.no_sandbox and (advice := self._why_not_unsandboxed(order)) is not None:
            return order.escalate(Reason.NO_SANDBOX, f"No sandbox can start: {self.no_sandbox}.", advice)
        return None

    def _why_not_unsandboxed(self, order: FixOrder) -> tuple[Advice, ...] | None:
        """Someone who has just run a check on this machine loses nothing when cimend runs it too."""
        if self._may_run_anything and not order.route.is_tools_only:
            return None
        is_local = isinstance(order.failure.repository.location, OnDisk)
        if not (is_local or self._may_run_anything) or order.diagnosis.category is Category.TEST:
            return ()
        plan, evidence = self.plan(order), "\n".join(line.text for line in order.failure.reading.evidence)
        if plan.is_only_a_check or (plan.is_installing and lockfiles.called_stale(evidence)):
            return None
        return (setting(NAME_THE_CHECK, "lint", pasteable(plan.reported)),)

    def hand_over(self, order: FixOrder, result: NotFixed) -> FixFinished:
        """If Claude was kept from a failure that the tools left, that is the reason to give."""
        route, has_key = order.route, bool(self.settings.anthropic_api_key)
        if result.reason not in (Reason.NO_STRATEGY, Reason.VALIDATION_FAILED) or self.has_agent(order):
            return order.escalate(result.reason, result.detail, result.advice)
        if route.reason and (has_key or route.reason in (Reason.BUDGET, Reason.MODEL_FAILED)):
            detail = (
                f"{result.detail.rstrip('.')}, and Claude may not try: {route.detail[:1].lower()}{route.detail[1:]}"
            )
            return order.escalate(route.reason, detail, (*result.advice, *route.advice))
        # Output that names no error in the code is as likely to be a mistyped command, which Claude cannot help with.
        may_help = not has_key and bool(order.failure.reading.errors)
        return order.escalate(result.reason, result.detail, (*result.advice, *[SET_A_KEY] * may_help))
