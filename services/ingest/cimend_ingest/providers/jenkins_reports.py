"""The test report of a Jenkins build, as the JUnit plugin serves it."""

from collections.abc import Sequence

import msgspec

from cimend.core.errors import Problem
from cimend.core.values import Value
from cimend.evidence import cases, dialects
from cimend.evidence.dialects import Case
from cimend.evidence.found import Evidence, combined

# Without `tree`, it would come with all that the tests printed.
FIELDS = "suites[enclosingBlocks,cases[className,name,status,duration,errorDetails,errorStackTrace]]"


class _Case(Value, rename="camel"):
    class_name: str | None = None
    name: str | None = None
    status: str | None = None
    duration: float = 0
    error_details: str | None = None
    error_stack_trace: str | None = None


class _Suite(Value, rename="camel"):
    enclosing_blocks: tuple[str, ...] = ()  # the ids of the stages around the `junit` step
    cases: tuple[_Case, ...] = ()


class _Report(Value):
    suites: Sequence[_Suite] = ()


def parse(report: bytes | None, stage: str | None) -> Evidence:
    """Returns what this stage has recorded or, without a stage, what the whole build has."""
    try:
        suites = msgspec.json.decode(report or b"{}", type=_Report).suites
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Problem(f"the test report is too large, or cannot be read: {error}") from None
    own = (suite for suite in suites if stage is None or stage in suite.enclosing_blocks)
    return combined(Evidence(cases.results(map(_case, suite.cases))) for suite in own)


def _case(case: _Case) -> Case:
    fault = dialects.fault(case.error_details or "", case.error_stack_trace or "")
    return Case(
        (case.class_name or "").strip(),
        (case.name or "").strip(),
        case.duration,
        fault=fault if case.status in ("FAILED", "REGRESSION") else None,
        is_skipped=case.status == "SKIPPED",
    )
