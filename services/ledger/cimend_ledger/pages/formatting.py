"""Numbers and states, as people read them."""

from datetime import datetime

from cimend.events.enums import ProofLocation
from cimend.projections.failure_history import UNDER_WAY, Status
from cimend.projections.next_run import NextRun, Verdict
from cimend_ledger.flake_rows import Afterwards
from cimend_ledger.pages import outcome
from cimend_ledger.rows import Strategy

NO_DATA = "\N{EN DASH}"
STATUSES = {
    Status.DETECTED: "Filing",
    Status.ANALYSING: "Diagnosing",
    Status.FIXING: "Fixing",
    Status.PUSHED: "Fixed",
    Status.PROPOSED: "Fix offered",
    Status.RERUN: "Re-run",
    Status.ESCALATED: "Handed over",
    Status.DUPLICATE: "Duplicate",
    Status.EXCUSED: "Cause elsewhere",
    Status.IGNORED: "Left alone",
    Status.SUPERSEDED: "Superseded",
}
OUTCOMES = {"waiting": "Needs a person now", "under-way": "Under way"} | {
    status.value: name for status, name in STATUSES.items() if status not in UNDER_WAY
}
VERDICTS = {
    Verdict.GREEN: "Green",
    Verdict.FAILED_AGAIN: "Failed again",
    Verdict.FAILED_OTHERWISE: "Failed otherwise",
    Verdict.BROKE_ANOTHER_JOB: "Broke another job",
    Verdict.NO_VERDICT: "No verdict",
}
AFTERWARDS = {
    Afterwards.FAILED: "Failed with its job",
    Afterwards.PASSED_IN_RERUN: "Passed when the job was run again",
    Afterwards.PASSED_ON_RETRY: "Passed when the test runner tried it again",
}
FIXES: dict[str, str] = {
    "all": "All pushed fixes",
    Strategy.TOOLS: "By tools",
    Strategy.CLAUDE: "By Claude",
    Strategy.TOOLS_AND_CLAUDE: "By tools and Claude",
    ProofLocation.SERVER: "Proved on the server",
    ProofLocation.JOB: "Proved in the job",
}


def percent(share: float | None) -> str:
    return NO_DATA if share is None else f"{share:.1%}".replace(".0%", "%")


def dollars(usd: float | None) -> str:
    if not usd:
        return NO_DATA if usd is None else "$0"
    return f"${usd:,.2f}" if usd >= 0.1 else f"${usd:.4f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return NO_DATA
    for unit, size, least in (("d", 86_400, 172_800), ("h", 3600, 5400), ("min", 60, 90)):
        if seconds >= least:
            return f"{seconds / size:,.0f} {unit}"
    if seconds < 0.1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.1f} s"


def ago(then: datetime, now: datetime) -> str:
    seconds = (now - then).total_seconds()
    return "just now" if seconds < 90 else f"{duration(seconds)} ago"


def count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def web_address(url: str | None) -> str | None:
    """A report may give anything as its URL, such as a script."""
    return url if url and url.lower().startswith(("http://", "https://")) else None


def capitalised(text: str) -> str:
    return text if text.startswith("cimend") else text[:1].upper() + text[1:]


def ci_said(next_run: NextRun) -> str:
    job = next_run.job or "A job"
    return {
        Verdict.GREEN: f"{job} passed in CI on the fix's commit.",
        Verdict.FAILED_AGAIN: f"{job} failed in the same way on the fix's commit.",
        Verdict.FAILED_OTHERWISE: f"{job} has another failure on the fix's commit, which this one may have hidden.",
        Verdict.BROKE_ANOTHER_JOB: f"{job} passed before the fix, and fails on its commit.",
        Verdict.NO_VERDICT: "CI has no full result for the fix's commit yet. A run that is cancelled gives none.",
    }[next_run.verdict]


FILTERS = {
    each.__name__: each for each in (percent, dollars, duration, ago, count, web_address, ci_said, capitalised)
} | {"outcome": outcome.of}
