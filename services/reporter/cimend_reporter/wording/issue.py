"""An issue's title and the three sections of its body."""

import re

from cimend.core import untrusted
from cimend.core.untrusted import code
from cimend.events.enums import Standing
from cimend.forge import issue_format
from cimend.projections.failure_history import FailureHistory
from cimend_reporter.state import TrackedIssue
from cimend_reporter.wording import parts
from cimend_reporter.wording.outcome import outcome
from cimend_reporter.wording.parts import Links, folded, paragraphs

INCIDENTS = {
    Standing.OUTAGE: "Until this clears, cimend fixes and re-runs none of its jobs. It closes when one of them passes.",
    Standing.FLAKY: "cimend runs it again when it fails, and counts it here. Close this once it is fixed.",
}
RETRY_ALL = "Say `/cimend retry` here to run the jobs that it failed again."


def title(issue: TrackedIssue, history: FailureHistory) -> str:
    if issue.incident:
        what = "CI outage" if issue.incident.standing is Standing.OUTAGE else f"Flaky {history.failure.job.title} job"
        return untrusted.line(f"{what}: {history.failure.reading.summary or 'many jobs are failing'}")
    return issue_format.title(history.failure.run.head, history.failure.job.name)


def findings(issue: TrackedIssue, history: FailureHistory, links: Links) -> str:
    """What failed, and the error."""
    job, run, opening = history.failure.job, history.failure.run, issue.opening
    if issue.incident:
        where = f"This is from {code(job.title)} on {code(run.head)}, at {run.commit}:"
        return paragraphs(f"{issue.incident.why} {where}", parts.error(history))
    step = f" at {code(job.failed_step)}" if job.failed_step not in ("", job.title) else ""
    retry = ""
    if opening and opening.retry_of_issue:
        earlier = links.numbers.get(opening.retry_of_issue)
        retry = f"This is attempt {opening.attempt_count}: it failed before{f', in #{earlier},' if earlier else ''}"
        retry += " and was resolved."
    failed = f"{code(job.title)} failed{step}, on {code(run.head)}:"
    return paragraphs(failed, parts.error(history), parts.cause(history), retry)


def progress(issue: TrackedIssue, patch: str | None, links: Links) -> str:
    """The part that changes."""
    seen = f"Seen {issue.count} times." if issue.count > 1 else ""
    if issue.incident:
        left_red = RETRY_ALL if issue.state.closure and issue.incident.standing is Standing.OUTAGE else ""
        return paragraphs(parts.state(issue) or INCIDENTS[issue.incident.standing], left_red, seen)
    return paragraphs(parts.state(issue), outcome(issue, patch, links), seen)


def reference(issue: TrackedIssue, history: FailureHistory, links: Links) -> str:
    """The links, the table that other automation reads, and what cimend is."""
    table = "" if issue.incident else folded("Details for automation", _table(issue, history))
    return paragraphs(links.of(history), table, parts.ABOUT)


def _table(issue: TrackedIssue, history: FailureHistory) -> str:
    failure, feature = history.failure, (issue.opening and issue.opening.feature_id) or ""
    run, url = failure.run, failure.repository.url
    rows = {
        "title": title(issue, history),
        "featureID": feature,
        "featureName": re.sub(r"^\W+", "", run.branch.partition(feature)[2]) if feature else "",
        "jobName": failure.job.name,
        "stepName": failure.job.failed_step,
        "logLineNumbers": failure.job.log_lines,
        "PRURL": f"{url}/pull/{run.pull.number}" if run.pull else "",
        "commitURL": f"{url}/commit/{run.commit}",
        "runURL": run.url or "",
    }
    return issue_format.table(rows)


def retry_comment(forge_number: int, attempt: int) -> str:
    return f"This failed again after it was resolved. Attempt {attempt} is #{forge_number}."


def duplicate_body(original: int) -> str:
    return f"Duplicate of #{original}. cimend filed it twice by mistake."
