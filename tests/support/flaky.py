"""Results of a job that runs tests."""

from msgspec.structs import replace

from cimend.events.enums import Category
from cimend.events.findings import Line
from cimend.events.test_results import TestOutcome, TestResult
from tests.support.builders import failure, passed_job, passes, reading
from tests.support.history import History


def decided(news):
    """Takes events with their times, and gives the log with the detector's and the analyzer's answers."""
    history, entries = History(), []
    history.heard = entries.append
    for time, event in news:
        history.when(event, time)
    return entries


def retried(*names, seconds=0):
    return tuple(TestResult(name, TestOutcome.FLAKY, seconds) for name in names)


def failing(in_run, *names, error=None, leg="", category=Category.TEST, **more):
    lines = tuple(Line(number, f"FAILED {name}") for number, name in enumerate(names, 1))
    about = {"headline": lines[0], "evidence": lines, "summary": f"{names[0]} fails", "tools": ("pytest",)}
    read = reading(category, failed_tests=names, errors=len(names), **about | more)
    return failure(in_run, read=read, name="test", step="pytest", leg=leg, error=error or " ".join(sorted(names)))


def passing(in_run, *flaky, name="test", leg="", seconds=0):
    return passes(in_run, replace(passed_job(name, leg), flaky_tests=retried(*flaky, seconds=seconds)))
