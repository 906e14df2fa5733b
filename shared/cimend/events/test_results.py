"""What became of single tests, as a test report or a log tells it."""

from enum import auto

from cimend.core.values import LenientEnum, Value
from cimend.events.location import Location

MAX_TESTS = 500  # of one job


class TestOutcome(LenientEnum):
    __test__ = False  # pytest would collect it by its name

    FAILED = auto()
    FLAKY = auto()  # it failed, then passed on a rerun within the same job


class TestResult(Value):
    __test__ = False

    name: str  # as `Reading.failed_tests` has it
    outcome: TestOutcome
    seconds: float = 0  # of all its tries; 0 if unknown
    message: str = ""  # one line, redacted
    location: Location | None = None
