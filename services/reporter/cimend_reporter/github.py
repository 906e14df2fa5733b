"""Bringing an issue or a comment up to date.

Nothing here can be fenced or repeated safely, so everything looks before it writes: cimend knows its own
work by a hidden marker and by the author, since anyone can copy a marker.
"""

from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from cimend import issue_format
from cimend.bus.blobs import Blobs
from cimend.bus.slow import Shift
from cimend.events.catalogue import CommentShown, IssueShown
from cimend.events.vocabulary import Closure
from cimend.github import Api, GitHub
from cimend.remote import Refused
from cimend.settings import Settings
from cimend.story import Status, Story
from cimend_reporter import wording
from cimend_reporter.due import ShowIssue, Work
from cimend_reporter.pacing import Pacer
from cimend_reporter.sections import marker, section, with_section
from cimend_reporter.state import Case, State

CLOCK_SLACK = timedelta(minutes=10)
MAX_BODY = 65_000


@dataclass(frozen=True)
class Writer:
    settings: Settings
    github: GitHub
    blobs: Blobs
    pacer: Pacer

    async def show(self, work: Work, shift: Shift[State]) -> IssueShown | CommentShown:
        if isinstance(work, ShowIssue):
            return await self._show_issue(work, shift)
        patches = {case.issue: await self._patch(case) for case in work.cases}
        text = wording.comment(work.cases, work.numbers, patches)
        if self.settings.dry_run:
            return CommentShown(work.pull, work.revision, dry_run=text)
        pen = await self._pen(work, shift)
        await pen.keep_comment(
            work.pull, marker("comment", str(work.pull)), text, add=not all(c.closure for c in work.cases)
        )
        return CommentShown(work.pull, work.revision)

    async def _pen(self, work: Work, shift: Shift[State]) -> "Pen":
        api = await self.github.repository(work.repository.name, issues="write", pull_requests="write")
        return Pen(api, await self.github.login(), self.pacer, shift)

    async def _patch(self, case: Case) -> str | None:
        digest = case.story and case.story.fix and case.story.fix.patch
        patch = await self.blobs.get(digest) if digest else None
        return patch.decode(errors="replace") if patch else None

    async def _show_issue(self, work: ShowIssue, shift: Shift[State]) -> IssueShown:
        case, story = work.case, work.case.story
        labels = _labels(case)
        progress = wording.progress(case, await self._patch(case))
        findings = wording.findings(case, story, work.numbers) if story and case.opening else None
        if self.settings.dry_run:
            title = wording.issue_title(story) if story else ""
            text = "\n\n".join(filter(None, (title, findings, progress)))
            return IssueShown(case.issue, work.revision, labels=labels, closed=bool(case.closure), dry_run=text)

        pen = await self._pen(work, shift)
        number = work.numbers.get(case.issue)
        if story and findings:  # also once it is filed: a request that timed out may still leave a twin
            number = await self._file(pen, work, story, findings, progress) or number
        if not number or not (issue := await pen.api.find(f"/issues/{number}")):
            return IssueShown(case.issue, work.revision, problem="the issue is gone, or issues are turned off")

        # Only what has changed in the log is changed here, so that what people have changed stays.
        present = {label["name"] for label in issue["labels"]}
        if added := sorted(set(labels) - set(case.shown_labels) - present):
            await pen.write("POST", f"/issues/{number}/labels", {"labels": added})
        for label in sorted((set(case.shown_labels) - set(labels)) & present):
            await pen.remove(f"/issues/{number}/labels/{quote(label)}")
        body = with_section(issue["body"] or "", "progress", progress, add=not case.opening and bool(progress))
        body = with_section(body, "findings", findings) if findings else body
        change: dict[str, str] = {"body": body} if body != (issue["body"] or "") and len(body) <= MAX_BODY else {}
        if case.closure and not case.shown_closed and issue["state"] == "open":
            change |= {
                "state": "closed",
                "state_reason": "not_planned" if case.closure is Closure.ABANDONED else "completed",
            }
        if change:
            await pen.write("PATCH", f"/issues/{number}", change)
        return IssueShown(case.issue, work.revision, number, labels, closed=bool(case.closure))

    async def _file(self, pen: "Pen", work: ShowIssue, story: Story, findings: str, progress: str) -> int | None:
        case = work.case
        assert case.opening
        assert case.opened_at
        mark = marker("issue", case.opening.failure_id)
        since = (case.opened_at - CLOCK_SLACK).strftime("%Y-%m-%dT%H:%M:%SZ")

        async def filed() -> list[Any]:
            listing = pen.api.each("/issues", state="all", creator=pen.login, since=since, direction="asc")
            return [issue async for issue in listing if mark in (issue["body"] or "")]

        is_new = case.issue not in work.numbers
        if not (issues := await filed()) and is_new:
            parts = (section("findings", findings), section("progress", progress), mark)
            body = "\n\n".join((*parts, issue_format.fingerprint_marker(story.failure.job.fingerprint)))
            try:
                created = await pen.create_issue(wording.issue_title(story), body, _labels(case), story)
            except Refused as refusal:
                if refusal.status == 410:
                    return None
                raise
            issues = await filed() or [created]
        if not issues:
            return None
        oldest, *twins = sorted(issue["number"] for issue in issues)
        for twin in twins:  # an issue cannot be deleted
            closing = {
                "state": "closed",
                "state_reason": "not_planned",
                "labels": [],
                "body": wording.twin_body(oldest),
            }
            await pen.write("PATCH", f"/issues/{twin}", closing)
        if is_new and (earlier := work.numbers.get(case.opening.retry_of_issue or 0)):
            said = wording.retry_comment(oldest, case.opening.attempt_count)
            with suppress(Refused):  # it may be locked, or deleted
                await pen.keep_comment(earlier, marker("retry", case.opening.failure_id), said)
        return int(oldest)


def _labels(case: Case) -> tuple[str, ...]:
    needs_person = case.story and case.story.status is Status.ESCALATED and not (case.label or case.closure)
    return (
        issue_format.FAILURE,
        *([case.label] if case.label else []),
        *([issue_format.NEEDS_HUMAN] if needs_person else []),
    )


@dataclass(frozen=True)
class Pen:
    """Writes to one repository: in its turn, and only while the lease is held."""

    api: Api
    login: str
    pacer: Pacer
    shift: Shift[State]

    async def write(self, method: str, path: str, body: dict[str, Any] | None = None) -> Any:
        await self.pacer.turn(creates=method == "POST" and not path.endswith("/labels"))
        await self.shift.confirm()
        reply = await self.api.send(method, path, json=body)
        return reply.json() if reply.content else None

    async def remove(self, path: str) -> None:
        try:
            await self.write("DELETE", path)
        except Refused as refusal:
            if not refusal.is_gone:
                raise

    async def create_issue(self, title: str, body: str, labels: tuple[str, ...], story: Story) -> Any:
        issue = {"title": title, "body": body, "labels": list(labels)}
        author = story.failure.run.pull and story.failure.run.pull.author
        try:
            return await self.write("POST", "/issues", issue | ({"assignees": [author]} if author else {}))
        except Refused as refusal:
            if refusal.status != 422 or not author:
                raise
        return await self.write("POST", "/issues", issue)  # a stranger or a bot cannot be assigned

    async def keep_comment(self, number: int, mark: str, text: str, *, add: bool = True) -> None:
        async def own() -> list[Any]:
            comments = [each async for each in self.api.each(f"/issues/{number}/comments")]
            return [c for c in comments if (c["user"] or {}).get("login") == self.login and c["body"].startswith(mark)]

        body = f"{mark}\n{text}"
        if not (comments := await own()) and add:
            await self.write("POST", f"/issues/{number}/comments", {"body": body})
            comments = await own()
        for twin in comments[1:]:
            await self.remove(f"/issues/comments/{twin['id']}")
        if comments and comments[0]["body"] != body:
            await self.write("PATCH", f"/issues/comments/{comments[0]['id']}", {"body": body})
