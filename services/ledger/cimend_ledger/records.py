"""A failure as the ledger has it, and as the API gives it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from cimend.core.values import Value
from cimend.events import catalogue as ev
from cimend.events.entry import Entry
from cimend.events.enums import Fault, Label, Outcome, Proof, ProofLocation, Reason, Standing
from cimend.events.findings import Advice, Diagnosis, Gap, PartialFix, Route, SetAside
from cimend.events.ids import ForgeNumber
from cimend.observability import telemetry
from cimend.projections import failure_history
from cimend.projections.failure_history import FailureHistory, Status
from cimend.projections.issue_state import Issue, needs_person
from cimend.projections.next_run import NextRun
from cimend_ledger import flake_rows


class Fix(Value):
    outcome: Outcome
    branch: str | None
    commit: str | None
    pull: int | None
    attempts: int
    reason: Reason | None
    detail: str
    advice: tuple[Advice, ...]
    fault: Fault | None
    proof: Proof | None
    proved_in: ProofLocation | None
    next_run: NextRun | None
    gaps: tuple[Gap, ...]
    partial: PartialFix | None
    sandboxed: bool | None


class Failure(Value, kw_only=True):
    id: str
    failure_id: str
    status: Status
    reason: Reason | None
    detail: str
    issue: int | None
    standing: Standing | None
    is_duplicate: bool | None = None
    duplicate_issue_number: int | None = None
    is_retry: bool | None = None
    retry_of_issue: int | None = None
    attempt_count: int | None = None
    set_aside: tuple[SetAside, ...]
    diagnosis: Diagnosis | None
    route: Route | None
    fix_command: str | None
    cost_usd: float | None
    fix: Fix | None
    repository: str
    branch: str
    commit: str
    pull: int | None
    job: str
    step: str
    headline: str | None
    fingerprint: str
    forge_number: int | None
    issue_state: Literal["open", "closed"] | None
    issue_label: Label | None
    needs_person: bool  # its issue does
    detected_at: datetime
    ended_at: datetime | None
    replays: int
    overtaken_replay: str | None  # why the last replay came to nothing, and left the rest of this as it was
    handle: str
    trace_id: str | None


class FailureInFull(Failure, kw_only=True):
    tests: dict[str, str]  # the ids of its failed tests, by name
    events: list[Entry]


_Shape = TypeVar("_Shape", bound=Failure)


@dataclass(frozen=True)
class Record:
    entries: dict[int, Entry]  # by sequence; if it was asked for in full, its issue's and its comment's too
    issue: Issue | None  # the one that tracks it, once it is filed
    results: Mapping[str, Sequence[Entry]] = field(default_factory=dict)  # CI's, on the commits of its fixes

    @property
    def repository(self) -> str:
        return next(iter(self.entries.values())).repository

    @property
    def forge_number(self) -> ForgeNumber | None:
        return self.issue.forge_number if self.issue else None

    @property
    def needs_person(self) -> bool:
        return self.issue is not None and needs_person(self.issue)

    @cached_property
    def latest(self) -> FailureHistory:
        history = failure_history.fold(entry for entry in self.entries.values() if failure_history.failure_id_of(entry))
        assert history
        return failure_history.judged(history, self.results)

    @cached_property
    def history(self) -> FailureHistory:
        """The round that people are shown, with all the others as its `earlier`, since they cost something too."""
        history, rounds = self.latest.effective, self.latest.rounds
        history = replace(
            history, earlier=tuple(replace(other, earlier=()) for other in rounds if other is not history)
        )
        # GitHub may have got the issue only after the failure was filed.
        if not (filing := history.filing):
            return history
        suppression = filing.suppression and replace(filing.suppression, forge_number=self.forge_number)
        return replace(history, filing=replace(filing, forge_number=self.forge_number, suppression=suppression))

    @property
    def fixed_round(self) -> int | None:
        """The number of the last round that delivered a fix, counted from 1."""
        return max((number for number, each in enumerate(self.latest.rounds, 1) if each.delivered), default=None)

    @property
    def fixed_in(self) -> FailureHistory | None:
        return self.latest.rounds[number - 1] if (number := self.fixed_round) else None

    @cached_property
    def patches(self) -> list[str]:
        """The digests of what its tries and its fixes changed."""
        rounds = self.latest.rounds
        fixes = [each.fix for each in rounds if each.fix]
        digests = (
            *(attempt.patch for each in rounds for attempt in each.attempts),
            *(fix.patch for fix in fixes),
            *(fix.partial.patch for fix in fixes if fix.partial),
        )
        return list(dict.fromkeys(filter(None, digests)))

    @property
    def tests(self) -> dict[str, str]:
        """The ids of its failed tests, by name."""
        return {name: flake_rows.id_of(self.repository, name) for name in flake_rows.failed(self.latest)}

    @property
    def trace_id(self) -> str | None:
        return telemetry.trace_id(self.entries[self._last(ev.FailureDetected) or 0].traceparent)

    def _last(self, kind: type) -> int | None:
        return max(
            (sequence for sequence, entry in self.entries.items() if isinstance(entry.event, kind)), default=None
        )

    def shaped(self, shape: type[_Shape], **more: Any) -> _Shape:
        history = self.history
        failure, run = history.failure, history.failure.run
        kinds = (ev.FailureDetected, ev.RetryEvaluated, ev.AnalysisRestarted, ev.AnalysisCompleted)
        fields = {
            "id": failure.failure_id,
            **failure_history.summarise(history),
            "repository": failure.repository.name,
            "branch": run.head,
            "commit": run.commit,
            "pull": run.pull and run.pull.number,
            "job": failure.job.title,
            "step": failure.job.failed_step,
            "headline": failure.reading.headline and failure.reading.headline.text,
            "fingerprint": failure.reading.fingerprint,
            "forge_number": self.forge_number,
            "issue_state": self.issue and ("closed" if self.issue.closure else "open"),
            "issue_label": self.issue and self.issue.label,
            "needs_person": self.needs_person,
            "detected_at": history.detected_at,
            "ended_at": history.ended_at,
            "replays": len(history.earlier),
            "overtaken_replay": None if self.latest.effective is self.latest else self.latest.detail,
            "handle": "-".join(map(str, sorted(filter(None, map(self._last, kinds))))),
            "trace_id": self.trace_id,
        }
        return msgspec.convert(fields | more, shape)
