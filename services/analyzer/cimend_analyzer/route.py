"""The one place that turns a diagnosis, a standing and a policy into fix, re-run or escalate."""

from cimend.events.findings import Diagnosis, Route
from cimend.events.vocabulary import FIXABLE, Action, Category, Complexity, Reason, Standing
from cimend.policy import Policy


def route(
    diagnosis: Diagnosis, standing: Standing, policy: Policy, settings_problem: str | None = None, *, fork: bool = False
) -> Route:
    """Of several reasons not to fix, the one given is the one that a person most needs to hear."""
    category, confidence, threshold = diagnosis.category, diagnosis.confidence, policy.confidence_threshold
    if category is Category.SECURITY:
        return _escalate(Reason.SECURITY, "A security finding always needs a person.")
    if standing is Standing.FIX_FAILED:
        return _escalate(Reason.FIX_FAILED, "The same failure is on the commit that was meant to fix it.")
    if settings_problem:
        return _escalate(Reason.BAD_SETTINGS, settings_problem)
    if confidence <= threshold:
        detail = f"Confidence is {confidence}%, and a fix needs more than {threshold}%."
        return _escalate(Reason.LOW_CONFIDENCE, detail)
    if category not in FIXABLE:
        return _escalate(Reason.NOT_FIXABLE, f"cimend never fixes {category} failures.")
    if category not in policy.categories:
        return _escalate(Reason.POLICY, f"The `categories` setting leaves out {category} failures.")
    if diagnosis.fix_strategy.complexity is Complexity.HIGH:
        return _escalate(Reason.TOO_COMPLEX, "The change is too involved to make without a person.")
    if fork:
        return _escalate(Reason.FORK, "The branch is in a fork, and cimend does not run a fork's code unasked.")
    return Route(Action.FIX)


def _escalate(reason: Reason, detail: str) -> Route:
    return Route(Action.ESCALATE, reason, detail)
