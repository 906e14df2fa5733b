"""The strategy that needs no model: apply remedies until the checks pass, or hand over a partial fix. It is one try."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace

from cimend.events.findings import PartialFix
from cimend.observability import telemetry
from cimend_fixer.guard.changes import Author
from cimend_fixer.guard.rules import Refusal
from cimend_fixer.remedies.loop import Loop
from cimend_fixer.repair import explanations
from cimend_fixer.repair.checks import Validation
from cimend_fixer.repair.plan import FAILING
from cimend_fixer.repair.ports import Attempt
from cimend_fixer.repair.request import Fixed, NotFixed, Result
from cimend_fixer.repair.runs import Run
from cimend_fixer.repair.session import DECLINED, Session, Verdict, counted

MAX_REMAINING = 10


async def apply_free_remedies(session: Session) -> Result | None:
    started, worktree = time.monotonic(), session.ports.worktree
    loop = Loop(session.checks, session.failure)
    verdict, allowed = await _converge(session, loop)
    if not verdict.files and not loop.tried:
        return None

    summary = loop.summary(counted(verdict.files)) if verdict.files else loop.why_unchanged
    attempt = await session.record(loop.names, summary, verdict, started, commands=loop.commands)
    if attempt.event.validated:
        return Fixed(attempt.tree, attempt.event)
    ending = _explain(session, loop, attempt)
    if DECLINED in verdict.refusals:
        return None if session.request.wants_another_change and session.ports.agent else ending

    failed = verdict.validation.failed
    # A change that breaks another check is not a partial fix.
    if allowed != worktree.head and (not failed or failed.check == session.request.plan.failing):
        remaining = [*verdict.refusals, *(_findings(failed) if failed else ())]
        ending = await _with_partial(session, ending, allowed, remaining)
    if verdict.refusals and not failed:
        return ending  # the rest is a change that an agent may not make either
    if allowed != worktree.head and failed:
        session.failure, session.tools_applied = await session.checks.run(failed.check, allowed), loop.names
        session.authors = loop.authors
    session.hand_over = ending
    return None


async def _converge(session: Session, loop: Loop) -> tuple[Verdict, str]:
    """Returns the verdict on the remedies' changes, and the tree with only those that the guard allows."""
    worktree, checks, run = session.ports.worktree, session.checks, session.failure
    while True:
        with telemetry.span("fix change", strategy="free remedies"):
            run = await loop.narrow(await loop.run_from(run))
        files = await worktree.changed(worktree.head, run.tree)
        refusals, allowed = await _guard(session, loop, run.tree)
        if run.passed and refusals and allowed != worktree.head:
            is_needed = loop.named([each.path for each in refusals if each.path])
            if not is_needed and (without := await checks.run(run.check, allowed)).passed:
                refusals, run = [], without
        if refusals or not run.passed:
            name = FAILING if run.check == checks.plan.failing else "another check"
            validation = (
                Validation((await checks.result(name, run),), run) if files and not run.passed else Validation()
            )
            return Verdict(run.tree, files, [refusal.text for refusal in refusals], validation=validation), allowed
        verdict = await session.judge(run.tree, loop.authors)
        # Another check may now have work for its own tool, as when a linter's fix leaves a blank line.
        if not (failed := verdict.validation.failed) or not (following := await loop.advance(failed)):
            return verdict, verdict.tree
        run = following


async def _guard(session: Session, loop: Loop, tree: str) -> tuple[list[Refusal], str]:
    worktree = session.ports.worktree
    if tree == worktree.head:
        return [], tree
    with telemetry.span("fix guard"):
        # A model's code, in an earlier fix, could make a generator write anything.
        distrusted = Author.CHECK if session.request.head_has_model_edits else None
        authors = {path: author for path, author in loop.authors.items() if author is not distrusted}
        found = (await session.guard()).of_tools(await worktree.changes(worktree.head, tree), authors)
        refusals = await asyncio.to_thread(list, found)
    if any(refusal.path is None for refusal in refusals):
        return refusals, worktree.head
    return refusals, await worktree.graft(tree, worktree.head, {refusal.path for refusal in refusals if refusal.path})


def _explain(session: Session, loop: Loop, attempt: Attempt) -> NotFixed:
    ending = explanations.after(attempt)
    if attempt.event.refusals:
        return ending
    failed, checks = attempt.failed, session.checks
    stopped = explanations.cannot_run(checks, failed) if failed else explanations.never_started(checks, session.failure)
    if obstacle := loop.error or stopped:
        return obstacle.ending(ending.reason)
    cause = _lent_file(session, failed or session.failure)
    return NotFixed(ending.reason, cause) if cause else ending


def _lent_file(session: Session, failed: Run) -> str | None:
    lent = session.ports.worktree.lent
    named = (name for name in failed.reading.files for path in lent if f"{name}/".startswith(f"{path}/"))
    name = next(named, None)
    return name and f"cimend does not change {name}, which is in a submodule, ignored, or stored through a git filter."


def _findings(failed: Run) -> list[str]:
    places = [f"{place.path}:{place.line}" if place.line else place.path for place in failed.reading.locations[1:]]
    return [failed.complaint, *(f"another finding at {place}" for place in places)]


async def _with_partial(session: Session, ending: NotFixed, tree: str, remaining: Sequence[str]) -> NotFixed:
    worktree = session.ports.worktree
    digest = await session.store_patch(await worktree.patch(worktree.head, tree))
    count = len(await worktree.changed(worktree.head, tree))
    return replace(ending, partial=PartialFix(digest, count, tuple(remaining[:MAX_REMAINING])), partial_tree=tree)
