"""Offering a proposed fix on its pull request, as one review of suggestions."""

from dataclasses import dataclass
from typing import Any

import structlog

from cimend.core.values import derive_id
from cimend.events.ids import ForgeNumber
from cimend.forge.github import Api
from cimend.http.responses import Refused
from cimend.projections.failure_history import FailureHistory
from cimend.projections.issue_state import Delivered, Patch
from cimend_reporter import suggestions
from cimend_reporter.github_writer import GitHubWriter
from cimend_reporter.sections import marker
from cimend_reporter.state import TrackedIssue
from cimend_reporter.suggestions import Inexpressible, Suggestion
from cimend_reporter.wording.pull import review as review_text

logger = structlog.get_logger()


def is_on_offer(issue: TrackedIssue, pull: ForgeNumber) -> bool:
    """Whether the issue has a validated patch for this pull request, which is not that of a dry run."""
    state, history = issue.state, issue.history
    is_offered = state.is_open and isinstance(state.fix, Patch) and isinstance(state.outcome, Delivered)
    if not is_offered or state.blocked_by or not history or history.reason:
        return False
    return bool(history.failure.run.pull and history.failure.run.pull.number == pull)


@dataclass(frozen=True)
class Reviewer:
    writer: GitHubWriter
    contents: Api  # may read files
    pull: ForgeNumber

    async def suggest(self, history: FailureHistory, patch: bytes) -> str | None:
        """Returns the address of the review that suggests the patch, or None if only the patch can be shown."""
        try:
            review = await self._review(history, patch)
        except (Inexpressible, Refused) as why:
            logger.info("a fix is not offered as suggestions", pull=self.pull, why=str(why))
            return None
        return str(review["html_url"]) if review else None

    async def _review(self, history: FailureHistory, patch: bytes) -> Any:
        api, path, commit = self.writer.api, f"/pulls/{self.pull}", history.failure.run.commit
        edited, pull = suggestions.edits(patch), await api.get(path)
        if pull["state"] != "open" or pull["head"]["sha"] != commit:
            return None
        mark = marker("review", derive_id(commit, patch.decode()))  # two jobs may have the same fix
        async for review in api.each(f"{path}/reviews"):
            if (review["user"] or {}).get("login") == self.writer.login and review["body"].startswith(mark):
                return review
        diffs = {each["filename"]: each.get("patch", "") async for each in api.each(f"{path}/files")}
        files = {name: await self.contents.file(name, commit) or b"" for name in edited}
        comments = [as_comment(each) for each in suggestions.convert(patch, files, diffs)]
        body = f"{mark}\n{review_text(history, len(comments))}"
        wanted = {"commit_id": commit, "event": "COMMENT", "body": body, "comments": comments}
        return await self.writer.write("POST", f"{path}/reviews", wanted)


def as_comment(suggestion: Suggestion) -> dict[str, str | int]:
    last: dict[str, str | int] = {
        "path": suggestion.path,
        "body": suggestion.body,
        "line": suggestion.last,
        "side": "RIGHT",
    }
    return (
        last | {"start_line": suggestion.first, "start_side": "RIGHT"} if suggestion.first < suggestion.last else last
    )
