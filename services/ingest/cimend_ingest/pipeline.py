"""The way of a notice or a report through ingest, once it has been received: fetch, read, publish."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import structlog

from cimend.api.reports import Receipt, Report
from cimend.config.settings import Settings
from cimend.core.errors import Unavailable
from cimend.events import catalogue as ev
from cimend.observability import telemetry
from cimend_ingest import notices
from cimend_ingest.failed_branches import FailedBranches
from cimend_ingest.fetch import checkouts, reports
from cimend_ingest.fetch.forge import Forge
from cimend_ingest.providers import Provider
from cimend_ingest.publish import Publisher
from cimend_ingest.read import builds, job_fixes, reverts
from cimend_ingest.records import Build, Source
from cimend_ingest.rereading import Rereading

Commits = Callable[[], Awaitable[Mapping[str, str]]]  # fetches the latest messages, by commit

OTHER_MERGE = "The fix is for a merge with a commit that the pull request's base does not have."

logger = structlog.get_logger()


@dataclass(frozen=True)
class Pipeline:
    settings: Settings
    forge: Forge
    providers: Sequence[Provider[Any]]
    publisher: Publisher
    failed_branches: FailedBranches
    rereading: Rereading
    _adopted: set[str] = field(default_factory=set)
    _waiting: dict[bytes, Source] = field(default_factory=dict)  # by the notice that is waiting for a provider

    async def notice(self, item: bytes, stored_at: datetime) -> None:
        notice = notices.decode(item)
        if isinstance(notice, notices.CommandTyped) and not await self.forge.may_write(notice):
            # It gets no reply either, or anyone could make cimend write.
            logger.info("command ignored: its author has no write access", by=notice.by, number=notice.number)
            return
        # Retries while a CI provider is down must not spend GitHub's rate limit.
        source = self._waiting.pop(item, None) or await self._hosted(notice.repository)
        patient = (datetime.now(UTC) - stored_at).total_seconds() < self.settings.log_wait_seconds
        try:
            if isinstance(notice, notices.OfForge):
                await self.publisher.facts(source.key, await self.forge.facts_of(source, notice))
                return
            (provider,) = (each for each in self.providers if isinstance(notice, each.notice_type))
            if build := await provider.fetch(source, notice, patient):
                await self._drop_fixes_of_other_merges(source, build)
                await self._build(source, build, partial(self.forge.commit_messages, source, build.run))
        except Unavailable:
            self._waiting[item] = source
            raise

    async def hosted_report(self, report: Report) -> Receipt:
        source = await self._hosted(str(report.repository))
        run = await self.forge.with_pull(source, reports.run_of(report), report.pull)
        build = reports.build_of(report, run, is_local=False)
        await self._drop_fixes_of_other_merges(source, build)
        return await self._report(source, build, partial(self.forge.commit_messages, source, run))

    async def local_report(self, report: Report) -> Receipt:
        checkout = await checkouts.inspect(report.path or "")
        source, build = checkout.source, reports.build_of(report, reports.run_of(report), is_local=True)
        await self.publisher.settings(source)
        await self.failed_branches.update(checkout, None if report.passed else report.branch, self.publisher)
        receipt = await self._report(
            source, build, partial(checkouts.commit_messages, report.path or "", report.commit)
        )
        return Receipt(receipt.id, receipt.failure_id, (problem,) if (problem := source.settings.problem) else ())

    async def _drop_fixes_of_other_merges(self, source: Source, build: Build) -> None:
        """The fixer checks out the merge that a proof names, so its other side must not be a stranger's commit."""
        for position, failed in enumerate(build.failed):
            merge = job_fixes.merge_of(failed.fix.proof, build.run) if failed.fix else None
            if merge and not await self.forge.is_on_base(source, build.run, merge.base):
                build.failed[position] = replace(failed, fix=None, why_no_fix=OTHER_MERGE)

    async def _hosted(self, name: str) -> Source:
        """A repository's settings and its earlier issues go into the log before any of its runs."""
        source = await self.forge.source(name)
        await self.publisher.settings(source)
        if source.key not in self._adopted and not await self.publisher.has(source.key, ev.RepositoryAdopted):
            await self.publisher.facts(source.key, await self.forge.earlier_issues(source))
        self._adopted.add(source.key)
        return source

    async def _report(self, source: Source, build: Build, commits: Commits) -> Receipt:
        read, (sequence,) = await self._build(source, build, commits)
        return Receipt(f"{source.key}-{sequence}", read.facts[0].id if build.failed else None)

    async def _build(self, source: Source, build: Build, commits: Commits) -> tuple[builds.ReadBuild, list[int]]:
        await self.rereading.ensure(source.key)
        # Reverts go first, so that the failure which one brings back is not fixed a second time.
        if await self.publisher.has(source.key, ev.FixFinished):
            await self.publisher.facts(source.key, reverts.facts(source.key, await commits()))
        with telemetry.span("ingest read log"):
            read = await asyncio.to_thread(builds.read, source, build)
        return read, await self.publisher.build(source.key, read)
