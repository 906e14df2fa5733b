"""What `cimend run` sends to ingest, and what it gets back."""

import re
from datetime import datetime
from typing import Annotated

from msgspec import Meta, field

from cimend.core.values import Value
from cimend.events.job_fix import JobProof
from cimend.evidence.found import NOTHING, Evidence

MAX_BYTES = 64 * 1024 * 1024

Name = Annotated[str, Meta(min_length=1, max_length=1000, pattern=r"^[^\x00]*$")]


class ReportedFix(Value):
    patch: bytes  # in JSON, as base64
    proof: JobProof


class Report(Value, forbid_unknown_fields=True, omit_defaults=True):
    """One run of one check."""

    run_id: Name  # an idempotency key
    branch: Name
    commit: Annotated[str, Meta(pattern="^([0-9a-f]{40}|[0-9a-f]{64})$")]
    command: Annotated[str, Meta(min_length=1, max_length=100_000)]
    passed: bool
    repository: Annotated[str, Meta(pattern=r"^[\w.-]{1,100}/[\w-][\w.-]{0,99}$")] | None = None  # on GitHub
    path: Annotated[str, Meta(min_length=1, max_length=4096)] | None = None
    log: str = ""
    directory: Annotated[str, Meta(max_length=4096)] = "."
    environment: dict[Name, Annotated[str, Meta(max_length=32_000)]] = field(default_factory=dict)
    started: Annotated[datetime, Meta(tz=True)] | None = None
    uncommitted: bool = False
    workflow: Name = "cimend run"
    job: Name | None = None  # by default, the command
    leg: Name | None = None  # of the job's matrix
    pull: Annotated[int, Meta(ge=1, lt=2**31)] | None = None
    url: Name | None = None
    fix: ReportedFix | None = None
    evidence: Evidence = NOTHING  # from the JUnit XML and SARIF files that the check wrote


class Receipt(Value):
    id: str  # for /api/reports/{id}/events
    failure_id: str | None = None
    warnings: tuple[str, ...] = ()


def announcement(run_id: str) -> str:
    """A line for the job's log, by which ingest knows the failure again when the provider tells of it."""
    return f"reported as {run_id}"


def announced_in(log: bytes) -> str | None:
    return found[1].decode() if (found := re.search(rb"cimend: reported as ([0-9a-f]{32})\b", log)) else None
