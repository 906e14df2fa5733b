"""The one place that turns a diagnosis, a standing and a policy into fix, re-run or escalate."""

import dataclasses
from dataclasses import dataclass

from msgspec.structs import replace

from cimend.config.policy import Policy
from cimend.events.enums import FIXABLE, Action, Category, Complexity, Reason, Standing
from cimend.events.findings import Advice, Diagnosis, Route
from cimend.wording import advice
from cimend.wording.diagnosis import KINDS, is_by_model


@dataclass(frozen=True)
class Situation:
    diagnosis: Diagnosis
    policy: Policy
    standing: Standing = Standing.NEW
    settings_problem: str | None = None
    has_model: bool = False  # whether or not it was asked
    passing_fault: bool = False
    can_rerun: bool = True
    is_replay: bool = False
    why_no_rerun: str | None = None  # where the provider could
    is_rerun: bool = False
    is_fork: bool = False
    was_rejected: bool = False
    asked: bool = False  # by a person's command
    has_check: bool = True  # there is a command that the fixer can run
    has_job_fix: bool = False  # the failed job has made a fix, and taking it runs no code


def route(situation: Situation) -> Route:
    """Of several reasons not to fix, the one given is the one that a person most needs to hear."""
    situation = dataclasses.replace(situation, diagnosis=situation.diagnosis.without_guess)
    rules = [rule for rule in RULES if not situation.asked or rule in BINDING]
    objections = [objection for rule in rules if (objection := rule(situation))]
    if objections and _tools_may_try(situation):
        binding = [objection for objection in objections if objection.reason not in AGAINST_CLAUDE]
        return binding[0] if binding else replace(objections[0], action=Action.FIX)
    return objections[0] if objections else Route(Action.FIX)


def _tools_may_try(it: Situation) -> bool:
    """A free remedy needs no confidence, since reproducing the failure and proving the fix are better evidence."""
    category = Category.LINT if it.diagnosis.category is Category.UNKNOWN else it.diagnosis.category
    # No tool fixes a failing test, and a suite is slow to run.
    may_help = it.has_job_fix or (it.has_check and category is not Category.TEST)
    return may_help and category in FIXABLE and category in it.policy.categories


def security(it: Situation) -> Route | None:
    return _escalate(
        it.diagnosis.category is Category.SECURITY, Reason.SECURITY, "A security finding always needs a person."
    )


def fix_failed(it: Situation) -> Route | None:
    detail = "The same failure is on the commit that was meant to fix it."
    return _escalate(it.standing is Standing.FIX_FAILED, Reason.FIX_FAILED, detail)


def bad_settings(it: Situation) -> Route | None:
    return _escalate(bool(it.settings_problem), Reason.BAD_SETTINGS, str(it.settings_problem))


def flaky(it: Situation) -> Route | None:
    return _once_more(it, Reason.FLAKY, "The job is flaky") if it.standing is Standing.FLAKY else None


def passing_fault(it: Situation) -> Route | None:
    return _once_more(it, Reason.PASSING_FAULT, "The network or the runner failed") if it.passing_fault else None


def rejected(it: Situation) -> Route | None:
    return _escalate(
        it.was_rejected, Reason.REJECTED, "A person has rejected or reverted cimend's fix for this failure."
    )


def low_confidence(it: Situation) -> Route | None:
    diagnosis, threshold = it.diagnosis, it.policy.confidence_threshold
    if diagnosis.confidence > threshold or diagnosis.category not in (*FIXABLE, Category.UNKNOWN):
        return None
    if is_by_model(diagnosis):
        detail = f"{diagnosis.source} is {diagnosis.confidence}% sure of the cause, and a fix needs over {threshold}%."
        return Route(Action.ESCALATE, Reason.LOW_CONFIDENCE, detail)
    is_unknown = diagnosis.category is Category.UNKNOWN
    what = "cimend does not recognise this output" if is_unknown else f"No tool fixes {KINDS[diagnosis.category]}"
    if diagnosis.category is Category.LINT:
        what = "The log does not show the cause clearly"
    if it.has_model:
        return Route(Action.ESCALATE, Reason.LOW_CONFIDENCE, f"{what}, and no model was asked to find the cause.")
    detail = f"{what}, and no model is set up to find the cause."
    return Route(Action.ESCALATE, Reason.LOW_CONFIDENCE, detail, (advice.SET_A_KEY,))


def not_fixable(it: Situation) -> Route | None:
    category = it.diagnosis.category
    return _escalate(category not in FIXABLE, Reason.NOT_FIXABLE, f"cimend never fixes {KINDS[category]}.")


def policy(it: Situation) -> Route | None:
    category = it.diagnosis.category
    if category not in FIXABLE or category in it.policy.categories:
        return None
    wanted = ", ".join(f'"{each}"' for each in FIXABLE if each is category or each in it.policy.categories)
    text = "To let cimend fix these, change the setting, in `.cimend.toml` or in the operator's `cimend.toml`:"
    detail = f"The `categories` setting leaves out {category} failures."
    return Route(Action.ESCALATE, Reason.POLICY, detail, (Advice(text, f"categories = [{wanted}]", "toml"),))


def too_complex(it: Situation) -> Route | None:
    is_high = it.diagnosis.fix_strategy.complexity is Complexity.HIGH
    return _escalate(is_high, Reason.TOO_COMPLEX, "The change is too involved to make without a person.")


def fork(it: Situation) -> Route | None:
    detail = "The branch is in a fork, and cimend does not run a fork's code unasked."
    return _escalate(it.is_fork and not it.has_job_fix, Reason.FORK, detail)


RULES = (
    *(security, fix_failed, bad_settings, flaky, passing_fault, rejected),
    *(low_confidence, not_fixable, policy, too_complex, fork),
)
BINDING = (security, bad_settings, not_fixable, policy)  # whatever a person asks
AGAINST_CLAUDE = (Reason.LOW_CONFIDENCE, Reason.NOT_FIXABLE, Reason.TOO_COMPLEX)  # but not against a free remedy
FREE = (Reason.FLAKY, Reason.PASSING_FAULT, Reason.REJECTED)  # no diagnosis could change these, so no model is asked


def _once_more(it: Situation, reason: Reason, what: str) -> Route:
    if it.why_no_rerun:
        return Route(Action.ESCALATE, reason, f"{what}, but {it.why_no_rerun}.")
    if it.is_rerun:
        return Route(Action.ESCALATE, reason, f"{what}, but it has been run again already and failed again.")
    if not it.can_rerun:
        return Route(Action.ESCALATE, reason, f"{what}, but cimend can run jobs again only on Actions and CircleCI.")
    if it.is_replay:
        return Route(Action.ESCALATE, reason, f"{what}, but a replay never runs a job again.")
    return Route(Action.RERUN, reason, f"{what}, so it is run again, once.")


def _escalate(applies: bool, reason: Reason, detail: str) -> Route | None:
    return Route(Action.ESCALATE, reason, detail) if applies else None
