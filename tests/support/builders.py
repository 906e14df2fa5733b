"""Events with defaults, so that a test names only what matters to it."""

import itertools
from datetime import UTC, datetime, timedelta

from cimend.events import catalogue as ev
from cimend.events.ci import Check, Job, Pull, Repository, Result, Run
from cimend.events.entry import Entry
from cimend.events.findings import Diagnosis, FixStrategy, Line, Reading
from cimend.events.vocabulary import Category, Complexity

START = datetime(2026, 1, 5, tzinfo=UTC)
REPOSITORY = Repository("shop", default_branch="main", url="https://github.example/shop")
FEATURE = "feature/6-dark-mode"

_ids = itertools.count(1)


def at(minutes):
    return START + timedelta(minutes=minutes)


def run(number, *, branch=FEATURE, pull=12, commit=None, workflow="ci", **more):
    """The run of a branch's nth commit."""
    pull = Pull(pull) if pull and branch != "main" else None
    return Run(
        "command",
        f"run-{number}",
        workflow,
        branch,
        commit or f"commit-{number}",
        at(number),
        pull=pull,
        **more,
    )


def failed_job(name="lint", step="Run ESLint", error="unused", leg="", lines="L10-L12", passed_steps=()):
    return Job(name, Result.FAILED, leg, tuple(passed_steps), step, error, lines)


def passed_job(name="lint", leg=""):
    return Job(name, Result.PASSED, leg)


def reading(category=Category.LINT, confidence=95, **more):
    line = Line(10, "app.py:1:8: F401 `os` imported but unused")
    defaults = {"headline": line, "evidence": (line,), "summary": line.text, "tools": ("ruff",)}
    return Reading("unused", category=category, confidence=confidence, **defaults | more)


def failure(in_run, job=None, *, others=(), read=None, **about_job):
    job = job or failed_job(**about_job)
    check = Check("ruff check .")
    return ev.FailureDetected(f"f{next(_ids)}", REPOSITORY, in_run, job, read or reading(), "log", check, tuple(others))


def passes(in_run, *jobs, whole=()):
    return ev.JobsPassed(REPOSITORY, in_run, jobs or (passed_job(),), tuple(whole))


def pull_closed(minute, *, merged=True, branch=FEATURE, number=12):
    return ev.PullClosed(REPOSITORY, number, branch, merged, at(minute))


def diagnosis(category=Category.LINT, confidence=95, complexity=Complexity.LOW):
    return Diagnosis(category, "a cause", confidence, ("a line",), FixStrategy("an approach", complexity))


def entry(event, repository="shop", time=START, cause=None):
    return Entry(ev.Event.VERSION, f"e{next(_ids)}", cause, time, repository, event)
