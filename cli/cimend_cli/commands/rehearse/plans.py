"""What the hosted fixer would run for each job of a workflow, if one of its checks failed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cimend.commands import kinds
from cimend.commands.script import commands_of
from cimend.core.errors import Problem
from cimend.events.ci import Check
from cimend_ingest.workflows import derive, jobs
from cimend_ingest.workflows.job_log import JobLog
from cimend_ingest.workflows.steps import Expander, Step
from cimend_ingest.workflows.workflow import Workflow, text

MAX_JOBS, MAX_LEGS_COMPARED = 500, 12
FILE_COMMANDS = ("cd", "ls", "rm", "cp", "mv", "mkdir", "sed", "jq", "tar", "source")
NO_CHECK = "None of its steps is a check that cimend recognises and that must pass."


@dataclass(frozen=True)
class JobPlan:
    id: str
    name: str
    checks: Sequence[Check] = ()  # each with its set-up
    reason: str = ""  # why it has no checks, or else what it has to do without


def of_workflow(known: derive.Definitions, wanted: str | None) -> Iterator[JobPlan]:
    """Yields one plan for each job. Of a matrix it takes the Linux leg with the most checks, unless one is named."""
    for count, plan in enumerate(_plans(known, known.workflow, known.context, wanted and wanted.strip().lower(), ())):
        if count == MAX_JOBS:
            return
        yield plan


def _plans(
    known: derive.Definitions,
    workflow: Workflow,
    context: Mapping[str, Any],
    wanted: str | None,
    callers: tuple[str, ...],
) -> Iterator[JobPlan]:
    for id, definition in workflow.jobs.items():
        full_id = " / ".join([*callers, id])
        is_wanted = not wanted or wanted in (id.lower(), full_id.lower(), text(definition.get("name")).lower())
        try:
            legs = list(jobs.legs_of(workflow, id, context, len(callers)))
            named = [leg for leg in legs if leg.name.lower() == wanted]
            legs = (named or [leg for leg in legs if leg.system == "Linux"] or legs)[:MAX_LEGS_COMPARED]
            if called := legs[0].called(known.files):
                yield from _plans(known, *called, None if is_wanted or named else wanted, (*callers, id))
            elif is_wanted or named:
                yield max((_plan(known, full_id, leg) for leg in legs), key=lambda plan: len(plan.checks))
        except Problem as problem:
            if is_wanted:
                yield JobPlan(full_id, full_id, reason=f"cimend cannot follow its definition: {problem}.")


def _plan(known: derive.Definitions, id: str, job: jobs.JobRun) -> JobPlan:
    steps = Expander(known.files, JobLog()).steps(job)
    positions = [n for n, step in enumerate(steps) if _is_check(step) and not step.may_fail]
    if not positions and _names_check(f"{id} {job.name}"):
        # The job's name says that it checks, and then its last step does.
        positions = [n for n, step in enumerate(steps) if step.lacks or (_does_work(step) and not step.may_fail)][-1:]
    runnable = [n for n in positions if steps[n].script]
    if not runnable:
        return JobPlan(id, job.name, reason=f"Its check is {steps[positions[0]].lacks}." if positions else NO_CHECK)
    if needs := derive.job_needs(job):
        return JobPlan(id, job.name, reason=f"It needs {', '.join(needs)}, which the sandbox lacks.")
    checks = [derive.assemble(known, job, steps, n, JobLog(), {}) for n in runnable]
    lacks = dict.fromkeys([*checks[-1].needs, *filter(None, (steps[n].lacks for n in positions))])
    return JobPlan(id, job.name, checks, f"It runs without {'; '.join(lacks)}." if lacks else "")


def _is_check(step: Step) -> bool:
    calls = [process.call for process in commands_of(Check(step.script or ""))]
    if step.is_check or any(kinds.is_check(call) and "--version" not in call.arguments for call in calls):
        return True
    is_named = _names_check(step.title) and not step.title.startswith("Run actions/")
    return is_named and (bool(step.lacks) or (_does_work(step) and not step.is_part))


def _does_work(step: Step) -> bool:
    calls = [process.call for process in commands_of(Check(step.script or ""))]
    return not any(map(kinds.installs, calls)) and not all(
        call.is_any(*kinds.HARMLESS, *FILE_COMMANDS) for call in calls
    )


def _names_check(name: str) -> bool:
    words = set(kinds.words_of(name))
    return kinds.names_check(words) and not words & {"install", "setup", "set", "cache", "out", "checkout"}
