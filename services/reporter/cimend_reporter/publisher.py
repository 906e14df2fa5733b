"""Bringing an issue or a comment up to date.

Nothing here can be fenced or repeated safely, so everything looks before it writes: cimend knows its own
work by a hidden marker and by the author, since anyone can copy a marker.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from cimend.bus.blobs import Blobs
from cimend.bus.worker import HeldLease
from cimend.config.settings import Settings
from cimend.events.catalogue import AnyEvent, CommentShown, IssueShown
from cimend.events.enums import Closure
from cimend.events.ids import ForgeNumber
from cimend.forge import issue_format, permissions
from cimend.forge.github import GitHub
from cimend.http.responses import Refused
from cimend.projections.failure_history import FailureHistory
from cimend_reporter.github_writer import GitHubWriter
from cimend_reporter.rate_limit import RateLimiter
from cimend_reporter.reviews import Reviewer, is_on_offer
from cimend_reporter.sections import marker, section, with_sections
from cimend_reporter.state import State, TrackedIssue
from cimend_reporter.tasks import Acknowledge, SyncComment, SyncIssue, Work, ending
from cimend_reporter.wording import issue as issue_text
from cimend_reporter.wording import pull as pull_text
from cimend_reporter.wording.parts import Links

CLOCK_SLACK = timedelta(minutes=10)
MAX_BODY = 65_000


@dataclass(frozen=True)
class Publisher:
    settings: Settings
    github: GitHub
    blobs: Blobs
    limiter: RateLimiter

    async def acknowledge(self, work: Acknowledge, rerun_problem: str | None, lease: HeldLease[State]) -> AnyEvent:
        """A reaction notifies nobody, and is the same however often it is made. Only a refusal needs words."""
        command, refusal = work.answer.command, pull_text.refusal(work.answer, rerun_problem)
        if self.settings.dry_run:
            return ending(work, "this is a dry run")
        writer = await self._writer(work, lease)
        try:
            if refusal:
                await writer.keep_comment(command.number, marker("answer", str(command.comment)), refusal)
            else:
                await writer.write("POST", f"/issues/comments/{command.comment}/reactions", {"content": "+1"})
        except Refused as refused:  # the comment may be deleted, or its thread locked
            return ending(work, str(refused))
        return ending(work)

    async def show(self, work: SyncIssue | SyncComment, lease: HeldLease[State]) -> AnyEvent:
        try:
            if isinstance(work, SyncIssue):
                return await self._show_issue(work, lease)
            return await self._show_comment(work, lease)
        except Refused as refusal:
            if permissions.is_archived(refusal):  # that is its owner's wish, and no fault for an operator to mend
                return ending(work, "the repository is archived, so it is read-only")
            raise

    async def _show_comment(self, work: SyncComment, lease: HeldLease[State]) -> CommentShown:
        patches = {issue.number: await self._patch(issue) for issue in work.issues}
        texts = {number: _text(patch) for number, patch in patches.items()}
        links = Links(work.numbers, self.settings.ledger_url)
        if self.settings.dry_run:
            return CommentShown(work.pull, work.revision, dry_run=pull_text.comment(work.issues, links, texts))
        writer, reviews = await self._writer(work, lease), {}
        for issue in work.issues:
            if is_on_offer(issue, work.pull) and issue.history and (patch := patches[issue.number]):
                contents = await self.github.repository(work.repository.name, contents="read")
                reviews[issue.number] = await Reviewer(writer, contents, work.pull).suggest(issue.history, patch)
        text = pull_text.comment(work.issues, links, texts, reviews)
        await writer.keep_comment(
            work.pull, marker("comment", str(work.pull)), text, add=not all(c.state.closure for c in work.issues)
        )
        return CommentShown(work.pull, work.revision)

    async def _writer(self, work: Work, lease: HeldLease[State]) -> GitHubWriter:
        api = await self.github.repository(work.repository.name, issues="write", pull_requests="write")
        return GitHubWriter(api, await self.github.login(), self.limiter, lease)

    async def _patch(self, issue: TrackedIssue) -> bytes | None:
        fix = issue.history and issue.history.fix
        digest = fix and (fix.partial.patch if fix.partial else fix.patch)
        return await self.blobs.get(digest) if digest else None

    async def _show_issue(self, work: SyncIssue, lease: HeldLease[State]) -> IssueShown:
        issue, history = work.issue, work.issue.history
        labels, links = issue.labels, Links(work.numbers, self.settings.ledger_url)
        sections = {"progress": issue_text.progress(issue, _text(await self._patch(issue)), links)}
        if history and (issue.opening or issue.incident):
            findings, reference = (
                issue_text.findings(issue, history, links),
                issue_text.reference(issue, history, links),
            )
            sections = {"findings": findings, **sections, "reference": reference}
        if self.settings.dry_run:
            text = "\n\n".join(filter(None, (issue_text.title(issue, history) if history else "", *sections.values())))
            return IssueShown(
                issue.number, work.revision, labels=labels, closed=bool(issue.state.closure), dry_run=text
            )

        writer = await self._writer(work, lease)
        number = work.numbers.get(issue.number)
        if (
            history and "findings" in sections
        ):  # also once it is filed: a request that timed out may still leave a duplicate
            number = await self._file(writer, work, history, sections) or number
        if not number or not (current := await writer.api.find(f"/issues/{number}")):
            return IssueShown(issue.number, work.revision, problem="the issue is gone, or issues are turned off")

        # Only what has changed in the log is changed here, so that what people have changed stays.
        present = {label["name"] for label in current["labels"]}
        for label in sorted((set(issue.shown_labels) - set(labels)) & present):
            await writer.remove(f"/issues/{number}/labels/{quote(label)}")
        if added := sorted(set(labels) - set(issue.shown_labels) - present):
            await writer.add_labels(number, added)
        body = with_sections(current["body"] or "", sections)
        change: dict[str, str] = {"body": body} if body != (current["body"] or "") and len(body) <= MAX_BODY else {}
        if issue.state.closure and not issue.shown_closed and current["state"] == "open":
            is_unfixed = issue.state.closure in (Closure.ABANDONED, Closure.BRANCH_DELETED)
            change |= {"state": "closed", "state_reason": "not_planned" if is_unfixed else "completed"}
        if change:
            await writer.write("PATCH", f"/issues/{number}", change)
        return IssueShown(issue.number, work.revision, number, labels, closed=bool(issue.state.closure))

    async def _file(
        self, writer: GitHubWriter, work: SyncIssue, history: FailureHistory, sections: Mapping[str, str]
    ) -> ForgeNumber | None:
        issue = work.issue
        assert issue.opened_at
        mark = marker("issue", issue.opening.failure_id if issue.opening else f"wider-{history.failure.failure_id}")
        since = (issue.opened_at - CLOCK_SLACK).strftime("%Y-%m-%dT%H:%M:%SZ")

        async def filed() -> list[Any]:
            listing = writer.api.each("/issues", state="all", creator=writer.login, since=since, direction="asc")
            return [each async for each in listing if mark in (each["body"] or "")]

        is_new = issue.number not in work.numbers
        if not (issues := await filed()) and is_new:
            parts = (*(section(name, text) for name, text in sections.items()), mark)
            body = "\n\n".join((*parts, issue_format.fingerprint_marker(history.failure.job.fingerprint)))
            try:
                author = history.failure.run.pull.author if history.failure.run.pull and not issue.incident else None
                created = await writer.create_issue(issue_text.title(issue, history), body, issue.labels, author)
            except Refused as refusal:
                if refusal.status == 410:
                    return None
                raise
            issues = await filed() or [created]
        if not issues:
            return None
        oldest, *duplicates = sorted(each["number"] for each in issues)
        for duplicate in duplicates:  # an issue cannot be deleted
            closing = {
                "state": "closed",
                "state_reason": "not_planned",
                "labels": [],
                "body": issue_text.duplicate_body(oldest),
            }
            await writer.remove_duplicate("PATCH", f"/issues/{duplicate}", closing)
        retried = issue.opening and issue.opening.retry_of_issue
        if is_new and issue.opening and retried and (earlier := work.numbers.get(retried)):
            said = issue_text.retry_comment(oldest, issue.opening.attempt_count)
            with suppress(Refused):  # it may be locked, or deleted
                await writer.keep_comment(earlier, marker("retry", issue.opening.failure_id), said)
        return ForgeNumber(oldest)


def _text(patch: bytes | None) -> str | None:
    return patch.decode(errors="replace") if patch else None
