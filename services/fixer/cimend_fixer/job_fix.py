"""Judging a fix that the failed job made itself. None of the repository's code runs here, so it suits a fork too."""

import asyncio
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from cimend.commands.script import commands_of, is_same_command
from cimend.config.policy import Policy
from cimend.core import untrusted
from cimend.core.errors import Problem
from cimend.events.catalogue import FixAttempted
from cimend.events.ci import Check
from cimend.events.enums import ProofLocation, Unproved
from cimend.events.findings import CheckResult, Gap
from cimend.events.job_fix import MAX_LISTED, JobFix, JobProof
from cimend.logs.redact import redact
from cimend_fixer.guard import scripts
from cimend_fixer.guard.changes import Change, identify
from cimend_fixer.guard.rules import Guard
from cimend_fixer.proof import diff
from cimend_fixer.repair.plan import FAILING, Plan
from cimend_fixer.repair.ports import Blobs
from cimend_fixer.repair.session import DECLINED, MAX_LISTED_FILES
from cimend_fixer.state import FixOrder
from cimend_fixer.workspace.worktree import GitWorktree

MAX_ADDED_BYTES = 200_000
EXPIRED = "its patch has expired"
DOES_NOT_APPLY = "its patch does not apply to this commit, or names a path outside the repository"
OTHER_TREE = "its patch does not give the files that the job proved it on"


@dataclass(frozen=True)
class Judged:
    attempt: FixAttempted
    tree: str = ""


async def judge(
    order: FixOrder, fix: JobFix, worktree: GitWorktree, blobs: Blobs, limits: Policy, declined: Collection[str]
) -> Judged:
    proof, failure = fix.proof, order.failure
    attempt = FixAttempted(
        failure.failure_id, order.attempts + 1, proof.strategy, proof.summary, False, proof.seconds, patch=fix.patch
    )
    attempt = replace(attempt, proved_in=ProofLocation.JOB)
    try:
        tree = await _apply(await blobs.get(fix.patch), proof, worktree, limits)
    except Problem as problem:
        return Judged(replace(attempt, refusals=(str(problem),)))
    files, patch = await worktree.changed(worktree.base, tree), await worktree.patch(worktree.base, tree)
    # What people are shown is git's own diff of the tree that would be pushed, and not the job's text.
    stored = await blobs.put(await asyncio.to_thread(redact, patch))
    attempt = replace(
        attempt, files=tuple(files[:MAX_LISTED_FILES]), file_count=len(files), patch=stored, change=identify(patch)
    )
    if attempt.change in declined:
        return Judged(replace(attempt, refusals=(DECLINED,)))

    plan = Plan(failure.check or Check(proof.checks[0].command), failure.job.titles, order.settings)
    commands = [process for _, check in plan.validations(files) for process in commands_of(check)]
    started = scripts.started_by(commands, "", await worktree.files())
    guard = Guard(limits, {script for script, is_check in started.items() if is_check})
    gaps: dict[Gap, None] = {}
    for old, new in await _sides(worktree, tree):
        changes = await worktree.changes(old, new)
        if refusals := await asyncio.to_thread(list, guard.of_model(changes)):
            return Judged(replace(attempt, refusals=tuple(refusal.text for refusal in refusals[:MAX_LISTED])))
        gaps |= dict.fromkeys(await asyncio.to_thread(_gaps, proof, plan, changes, started))
    return Judged(replace(attempt, validated=True, checks=tuple(_results(proof)), gaps=tuple(gaps)), tree)


async def _apply(patch: bytes | None, proof: JobProof, worktree: GitWorktree, limits: Policy) -> str:
    """Its size is checked first, since git and the guard take time and memory for each file and each byte."""
    if not patch:
        raise Problem(EXPIRED)
    if (count := await worktree.count_files_in(patch)) > limits.max_changed_files:
        raise Problem(f"it changes {count} files, and max_changed_files is {limits.max_changed_files}")
    if sum(len(line) for line in patch.split(b"\n") if line.startswith(b"+")) > MAX_ADDED_BYTES:
        raise Problem(f"it adds more than {MAX_ADDED_BYTES:,} bytes")
    if not (tree := await worktree.patched(worktree.base, patch)):
        raise Problem(DOES_NOT_APPLY)
    if tree != proof.tree or tree == worktree.base:
        raise Problem(OTHER_TREE)
    return tree


async def _sides(worktree: GitWorktree, tree: str) -> list[tuple[str, str]]:
    """The same lines may mean something else on a pull request's head than on its merge, so both are judged."""
    if not (head := worktree.unmerged):
        return [(worktree.base, tree)]
    fixed = await worktree.git("commit-tree", tree, "-p", worktree.base_commit.id, "-m", "A job's fix")
    picked = await worktree.cherry_pick(fixed, head)
    return [(worktree.base, tree), *([(head.tree, picked.tree)] if picked else [])]


def _results(proof: JobProof) -> Iterator[CheckResult]:
    for position, check in enumerate(proof.checks):
        name = "another step" if position else FAILING
        yield CheckResult(name, check.command, check.passed, check.seconds, "", failed_before=not check.passed)


def _gaps(proof: JobProof, plan: Plan, changes: Sequence[Change], started: Collection[str]) -> tuple[Gap, ...]:
    """The job may have left some out, so those that the diff and the default branch's settings show are added."""
    passed = [Check(each.command) for each in proof.checks if each.passed]
    own = [
        *diff.gaps_of_unseen_proof(changes, started),
        *(
            Gap(Unproved.EXCUSED, f"`{untrusted.cut(check.command, 100)}` did not pass in the job")
            for _, check in plan.validations([change.path for change in changes])[1:]
            if not any(is_same_command(check, each) for each in passed)
        ),
    ]
    admitted = {gap.kind for gap in proof.gaps}
    return (*proof.gaps, *(gap for gap in own if gap.kind not in admitted))[: 2 * MAX_LISTED]
