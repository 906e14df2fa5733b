"""How a reader takes a fix: what to do, in order, with commands that work as pasted."""

from dataclasses import dataclass
from shlex import quote

from cimend.events.ci import OnDisk
from cimend.events.enums import Outcome
from cimend.projections.failure_history import FailureHistory
from cimend_ledger.local_fixes import LocalFix
from cimend_ledger.pages.diffs import Diff


@dataclass(frozen=True)
class Step:
    text: str
    paste: str | None = None
    patch: str | None = None  # the digest of one to download
    pull: int | None = None  # to open


def file_name(patch: str) -> str:
    return f"cimend-{patch[:8]}.patch"


def steps(
    history: FailureHistory, local: LocalFix | None, diff: Diff | None, is_gone: str = "has expired"
) -> list[Step]:
    """Takes the round that made the fix, and its stored patch or else what has become of that."""
    fix, run, location = history.fix, history.failure.run, history.failure.repository.location
    assert fix
    if fix.outcome is Outcome.PUSHED:
        return [Step(f"Pull `{run.branch}` before you push to it again.", "git pull --rebase")]
    if fix.pull:
        return [Step("Review the pull request, and merge it.", pull=fix.pull)]
    if isinstance(location, OnDisk) and local and local.has_branch and fix.branch:
        enter, branch = f"cd {quote(location.path)} && ", quote(fix.branch)
        enter += f"git switch {quote(run.branch)} && " * local.must_switch
        if run.uncommitted:
            # The branch rests on a commit of the uncommitted work, which a merge would bring along.
            text = (
                "Apply it to your working files. Your uncommitted changes stay as they are, and nothing is committed."
            )
            return [Step(text, f"{enter}git diff-tree -p --binary {quote(str(fix.commit)[:12])} | git apply")]
        if local.is_ahead:
            return [Step(f"Merge it into `{run.branch}`.", f"{enter}git merge --ff-only {branch}")]
        text = f"`{run.branch}` has moved on since, so copy the fix's commit to it."
        return [Step(text, f"{enter}git cherry-pick {quote(str(fix.commit)[:12])}")]
    by_comment = history.can_be_applied
    where = "the pull request" if run.pull else "its issue"
    comment = [Step(f"Or have cimend commit it: comment on {where}.", "/cimend apply")] * by_comment
    return [_with_patch(history, diff, is_gone), *comment]


def patch_of(history: FailureHistory) -> str | None:
    return next((each.patch for each in (history.fix, history.proved) if each and each.patch), None)


def _with_patch(history: FailureHistory, diff: Diff | None, is_gone: str) -> Step:
    if (patch := patch_of(history)) and diff and not diff.flaw:
        text = f"Download the patch to the top of your checkout of `{history.failure.run.branch}`, and apply it there."
        return Step(text, f"git apply {file_name(patch)}", patch)
    why = diff.flaw if diff else f"The stored patch {is_gone}."
    if history.proved and history.proved.commands:
        text = f"{why} To make the same change, run this at the top of your checkout."
        return Step(text, "\n".join(history.proved.commands))
    return Step(f"{why} Make the change by hand, from the diff below." if diff else str(why))
