"""A filed failure, with everything that is needed to diagnose and route it."""

from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from cimend.commands.pasting import fix_command
from cimend.config import policy, scope
from cimend.config.settings import Settings
from cimend.events.catalogue import AnalysisCompleted, AnalysisSkipped, SettingsRead
from cimend.events.enums import Action, Category, Reason, Standing
from cimend.events.findings import BY_A_PERSON, Diagnosis, Route
from cimend.events.ids import FailureId
from cimend.wording import flaky_tests
from cimend_analyzer.route import FREE, Situation, route
from cimend_analyzer.rule_diagnosis import by_rules, needs_model, tool_can_fix
from cimend_analyzer.state import Filed


@dataclass(frozen=True)
class Case:
    settings: Settings
    repository_settings: SettingsRead
    filed: Filed
    attempts: tuple[str, ...] = ()  # at its issue, and at the one that it retries
    was_rejected: bool = False
    category: Category | None = None  # as a person has it

    @cached_property
    def by_rules(self) -> Diagnosis:
        failure = self.filed.failure
        reading = replace(failure.reading, summary=flaky_tests.summary(failure.reading, self.filed.filing.set_aside))
        return by_rules(reading, failure.check, self.repository_settings.settings.tools)

    @cached_property
    def needs_model(self) -> bool:
        failure = self.filed.failure
        is_unsure = needs_model(self.settings, failure.reading, failure.check, self.repository_settings.settings.tools)
        return is_unsure and self.conclude().route.reason not in FREE

    def conclude(self, diagnosis: Diagnosis | None = None) -> AnalysisCompleted:
        filed, diagnosis = self.filed, diagnosis or self.by_rules
        if self.category and diagnosis.without_guess.category not in (self.category, Category.SECURITY):
            diagnosis = replace(diagnosis, category=self.category, source=BY_A_PERSON, is_guess=False)
        is_flaky, run = filed.suppressed_as is Standing.FLAKY, filed.failure.run
        standing = (
            Standing.NEW if filed.filing.suppression else filed.filing.standing
        )  # the suppression may have changed
        situation = Situation(
            diagnosis,
            policy.tighten(self.settings, self.repository_settings.settings, diagnosis.without_guess.category),
            Standing.FLAKY if is_flaky else standing,
            self.repository_settings.problem,
            has_model=self.settings.has_model,
            passing_fault=filed.failure.reading.passing,
            can_rerun=run.can_be_rerun,
            is_replay=filed.restart is not None and not filed.restart.trigger,
            why_no_rerun=scope.why_no_rerun(run) if run.can_be_rerun else None,
            is_rerun=run.is_rerun,
            is_fork=run.fork is not None,
            was_rejected=self.was_rejected,
            asked=bool(filed.restart and filed.restart.verb),
            has_check=filed.failure.check is not None,
            has_job_fix=filed.failure.job_fix is not None,
        )
        routed = route(situation)
        # A flake that has an incident needs a person of its own only if a re-run fails or is refused.
        is_tracked = routed.reason is Reason.FLAKY and not (situation.is_rerun or situation.why_no_rerun)
        incident = filed.suppression.issue if filed.suppression and is_tracked else None
        command = fix_command(filed.failure.check, filed.failure.reading, self.repository_settings.settings)
        return AnalysisCompleted(
            filed.filing.failure_id, filed.filing.issue, diagnosis, routed, tracked_in=incident, fix_command=command
        )

    def without_model(self, reason: Reason, detail: str) -> AnalysisCompleted:
        """Routes it when no model could answer. Tools may still try, and a more serious reason is kept."""
        failure, concluded = self.filed.failure, self.conclude()
        is_tools = tool_can_fix(self.settings, failure.reading, failure.check, self.repository_settings.settings.tools)
        if is_tools or concluded.route.reason in (Reason.SECURITY, Reason.FIX_FAILED):
            return concluded
        action = (
            Action.FIX
            if concluded.route.is_tools_only or (failure.job_fix and concluded.route.action is Action.FIX)
            else Action.ESCALATE
        )
        return replace(concluded, route=Route(action, reason, detail))

    def skip(self, reason: Reason, detail: str = "", answered_as: FailureId | None = None) -> AnalysisSkipped:
        filing = self.filed.filing
        return AnalysisSkipped(filing.failure_id, filing.issue, reason, answered_as, detail, self.filed.suppression)
