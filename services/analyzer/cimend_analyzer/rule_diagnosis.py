"""A diagnosis from the rules' reading of the log."""

from collections.abc import Sequence

from cimend import checkers
from cimend.config.settings import Analysis, Settings
from cimend.events.ci import Check
from cimend.events.enums import Basis, Category, Complexity
from cimend.events.findings import Diagnosis, FixStrategy, Reading
from cimend.events.repository_settings import Tool
from cimend.logs.confidence import MEASURED

MANY_FILES = 20

_APPROACHES = {
    Category.LINT: ("Change the code as the linter asks.", Complexity.LOW),
    Category.TEST: ("Find why the test fails; fix the code, or the test's expectation.", Complexity.MEDIUM),
    Category.COMPILE: ("Fix the first error; later ones often follow from it.", Complexity.MEDIUM),
    Category.TYPE: ("Correct the annotation, or the value that breaks it.", Complexity.LOW),
    Category.DEPENDENCY: ("Correct the version in the manifest and renew the lockfile.", Complexity.MEDIUM),
    Category.CONFIG: ("Correct the setting that the tool rejects.", Complexity.MEDIUM),
    Category.DEPLOY: ("Check the target of the deployment and the access to it.", Complexity.HIGH),
    Category.INFRA: ("Run it again; if it fails again, look at the runner or the service.", Complexity.HIGH),
    Category.SECURITY: ("Have a person review the finding; rotate anything that leaked.", Complexity.HIGH),
    Category.UNKNOWN: ("Read the log around the evidence.", Complexity.HIGH),
}


def by_rules(reading: Reading, check: Check | None = None, tools: Sequence[Tool] = ()) -> Diagnosis:
    category, confidence = reading.category, reading.confidence
    fixers = checkers.able_to_fix(reading, check.command if check else "", tools)
    if category is Category.UNKNOWN and fixers:
        # No rule knows this output, but the repository has said that the command is a tool with a fix mode.
        category, confidence = Category.LINT, MEASURED[Basis.KNOWN_TOOL]

    approach, complexity = _APPROACHES[category]
    if category is Category.LINT and fixers:
        approach = f"Run the fix mode of {fixers[0]} on the files that it names."
    elif len(reading.files) > MANY_FILES:
        complexity = Complexity.HIGH

    is_guess = category is Category.UNKNOWN and reading.guess is not Category.UNKNOWN
    evidence = tuple(line.text for line in reading.evidence)
    return Diagnosis(
        category=reading.guess if is_guess else category,
        root_cause=reading.summary or "The log says nothing about the cause.",
        confidence=confidence if evidence or reading.errors else 0,  # a report may name what the log does not
        evidence=evidence,
        fix_strategy=FixStrategy(approach, complexity, reading.files),
        is_guess=is_guess,
    )


def tool_can_fix(settings: Settings, reading: Reading, check: Check | None, tools: Sequence[Tool]) -> bool:
    diagnosis = by_rules(reading, check, tools).without_guess
    is_sure = diagnosis.category is Category.LINT and diagnosis.confidence > settings.confidence_threshold
    return is_sure and bool(checkers.able_to_fix(reading, check.command if check else "", tools))


def needs_model(settings: Settings, reading: Reading, check: Check | None, tools: Sequence[Tool]) -> bool:
    always = settings.analysis is Analysis.ALWAYS
    return settings.has_analysis_model and (always or not tool_can_fix(settings, reading, check, tools))
