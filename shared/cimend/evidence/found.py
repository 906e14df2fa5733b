"""What reports say, whatever their format."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta

from cimend.core.errors import Problem
from cimend.core.values import Value
from cimend.events.location import Location
from cimend.events.test_results import MAX_TESTS, TestOutcome, TestResult

MAX_FINDINGS = 500
MAX_ENTRIES = 300_000


class NotAReport(Problem):
    def __init__(self) -> None:
        super().__init__("it is neither JUnit XML nor SARIF")


class Budget:
    """Counts the XML elements and the entries of SARIF lists that are read. The reports in one archive share one."""

    def __init__(self) -> None:
        self._left = MAX_ENTRIES

    @property
    def is_spent(self) -> bool:
        return self._left < 0

    def spend(self, count: int = 1) -> None:
        self._left -= count
        if self._left < 0:
            raise Problem(f"it has more than {MAX_ENTRIES:,} XML elements or SARIF entries")


class Finding(Value):
    """One result of a linter or a scanner."""

    tool: str
    rule: str = ""
    message: str = ""
    location: Location | None = None
    is_security: bool = False


class Evidence(Value, omit_defaults=True):
    tests: Annotated[tuple[TestResult, ...], Meta(max_length=MAX_TESTS)] = ()
    findings: Annotated[tuple[Finding, ...], Meta(max_length=MAX_FINDINGS)] = ()

    def __bool__(self) -> bool:
        return bool(self.tests or self.findings)

    @property
    def failed(self) -> tuple[TestResult, ...]:
        return tuple(test for test in self.tests if test.outcome is TestOutcome.FAILED)

    @property
    def flaky(self) -> tuple[TestResult, ...]:
        return tuple(test for test in self.tests if test.outcome is TestOutcome.FLAKY)


NOTHING = Evidence()


def combined(parts: Iterable[Evidence]) -> Evidence:
    """Has each name once, failed tests first. It is sorted, so that the limits keep the same ones in every run."""
    tests: list[TestResult] = []
    findings: dict[Finding, None] = {}
    for part in parts:
        tests += part.tests
        findings |= dict.fromkeys(part.findings)
    by_name: dict[str, TestResult] = {}
    for test in sorted(tests, key=lambda test: (test.outcome is not TestOutcome.FAILED, test.name)):
        by_name.setdefault(test.name, test)
    ordered = sorted(findings, key=lambda each: (each.location.path, each.location.line or 0) if each.location else ())
    return Evidence(tuple(by_name.values())[:MAX_TESTS], tuple(ordered[:MAX_FINDINGS]))
