"""What cimend leaves alone, because the repository's settings ignore it or because acting could do harm."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from cimend.events.catalogue import FailureDetected
from cimend.events.ci import Run
from cimend.events.repository_settings import Ignore

# GitHub lists these under the default branch and its head, whatever they are about.
SIDE_EVENTS = ("dynamic", "workflow_run")
RELEASE_EVENTS = ("release", "deployment", "deployment_status", "registry_package", "page_build")


def ignore_reason(ignore: Ignore, failure: FailureDetected) -> str | None:
    """Returns the reason that the failure is ignored, or None."""
    run, pull, job = failure.run, failure.run.pull, failure.job
    if run.event in SIDE_EVENTS:
        return f"A `{run.event}` run is no branch's own CI."
    reasons = {
        "branches": _matches(ignore.branches, [run.branch]),
        "workflows": _matches(ignore.workflows, [run.workflow, run.workflow.rpartition("/")[2], run.workflow_name]),
        "events": _matches(ignore.events, [run.event]),
        "jobs": _matches(ignore.jobs, [job.name, *job.titles]),
        "authors": pull and _matches(ignore.authors, [pull.author or ""]),
        "labels": pull and _matches(ignore.labels, pull.labels),
        "drafts": pull and ignore.drafts and pull.draft,
    }
    return next((f"`ignore.{key}` in .cimend.toml leaves it out." for key, holds in reasons.items() if holds), None)


def why_no_rerun(run: Run) -> str | None:
    """Returns why the run may not be re-run, or None. Whether its branch moved is checked just before re-running."""
    if not run.can_be_rerun:
        return "cimend can run jobs again only on GitHub Actions and CircleCI"
    if run.queued or run.event == "merge_group":
        return "a merge queue does not wait for a re-run, so queue the pull request again"
    if run.event in SIDE_EVENTS:
        return f"cimend never re-runs a {run.event} run"
    sign = f"its event is {run.event}" if run.event in RELEASE_EVENTS else run.deploys
    return f"cimend never re-runs what may deploy or release ({sign})" if sign else None


def _matches(patterns: Iterable[str], names: Iterable[str]) -> bool:
    # Brackets stand for themselves, as in "renovate[bot]".
    return any(fnmatchcase(name.lower(), each.lower().replace("[", "[[]")) for each in patterns for name in names)
