"""What the providers' ways of fetching reports have in common."""

from collections.abc import Awaitable

import msgspec
import structlog

from cimend.core.errors import Problem, Unavailable
from cimend.events.test_results import TestResult
from cimend.evidence.cleaning import Cleaner
from cimend.evidence.found import NOTHING, Evidence
from cimend.logs.redact import redact_text

logger = structlog.get_logger()


def warn(job: str, problem: object) -> None:
    logger.warning("a report was not read", job=redact_text(job), why=redact_text(str(problem))[:500])


async def or_nothing(job: str, fetching: Awaitable[Evidence], patient: bool = False) -> Evidence:
    """The log is read without a report that cannot be had. Only an outage is waited for, and only while `patient`."""
    try:
        return await fetching
    except Unavailable as outage:
        if patient:
            raise
        warn(job, outage)
    except (Problem, msgspec.DecodeError) as problem:
        warn(job, problem)
    return NOTHING


async def flaky_tests(job: str, fetching: Awaitable[Evidence]) -> tuple[TestResult, ...]:
    return Cleaner()(Evidence((await or_nothing(job, fetching)).flaky)).tests
