"""A diagnosis in the reader's words."""

from cimend.events.enums import Category
from cimend.events.findings import BY_A_PERSON, BY_RULES, Diagnosis

KINDS = {
    Category.LINT: "a lint or formatting error",
    Category.TEST: "a failing test",
    Category.COMPILE: "a compile error",
    Category.TYPE: "a type error",
    Category.DEPENDENCY: "a problem with a dependency",
    Category.CONFIG: "a configuration error",
    Category.DEPLOY: "a failed deployment",
    Category.INFRA: "a fault of the runner or the network",
    Category.SECURITY: "a security finding",
    Category.UNKNOWN: "a failure of unknown kind",
}


def is_by_model(diagnosis: Diagnosis) -> bool:
    return diagnosis.source not in (BY_RULES, BY_A_PERSON)


def verdict(diagnosis: Diagnosis) -> str:
    """The kind of failure, and who says so. Only a model's confidence is its own estimate, so only that is shown."""
    kind = KINDS[diagnosis.category]
    if is_by_model(diagnosis):
        return f"{kind}, says {diagnosis.source} ({diagnosis.confidence}% sure)"
    if diagnosis.is_guess:
        return f"probably {kind}, though cimend does not know the tool"
    if diagnosis.source == BY_A_PERSON:
        return f"{kind}, as a maintainer has said"
    return "output that cimend does not recognise" if diagnosis.category is Category.UNKNOWN else kind
