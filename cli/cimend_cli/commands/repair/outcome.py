"""What came of a repair in a job, in a form that may leave the job: it holds none of the job's secrets."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

from cimend.api.job_fixes import MAX_PATCH_BYTES
from cimend.core.untrusted import cut
from cimend.events.catalogue import FixAttempted
from cimend.events.findings import Advice, Gap, Location
from cimend.events.job_fix import MAX_LISTED, JobCheck, JobProof
from cimend.logs.redact import redact, redact_text, redact_values
from cimend_fixer.in_job.worktree import JobWorktree
from cimend_fixer.repair.request import Fixed, Result

HOLDS_SECRET = "The fix's patch would show a secret, so it was thrown away."


@dataclass(frozen=True)
class Outcome:
    patch: bytes = b""  # without a proof, it fixes only a part
    proof: JobProof | None = None
    detail: str = ""  # why there is no proved fix
    advice: tuple[Advice, ...] = ()
    commands: tuple[str, ...] = ()  # that made the patch
    applies_here: bool = True  # False if the check has itself changed files of the patch
    command: str = ""  # the check
    directory: str = "."
    headline: str = ""
    place: Location | None = None
    seconds: float = 0


def masked(text: str, environment: Mapping[str, str]) -> str:
    return cut(redact_text(redact_values(text, environment)), 1000)


async def of(result: Result, worktree: JobWorktree, environment: Mapping[str, str]) -> Outcome:
    tree = result.tree if isinstance(result, Fixed) else result.partial_tree or worktree.base
    patch = await worktree.patch(worktree.base, tree)
    # What is committed is no news to those who can read the patch, but an uncommitted file may hold credentials.
    uncommitted = await worktree.graft(worktree.base, tree, await worktree.changed(worktree.committed, worktree.base))
    text, private = patch.decode(errors="replace"), await worktree.patch(worktree.base, uncommitted)
    if redact_values(text, environment) != text or redact(private) != private:
        return Outcome(detail=HOLDS_SECRET)
    if len(patch) > MAX_PATCH_BYTES:
        return Outcome(detail=f"The fix's patch is larger than {MAX_PATCH_BYTES:,} bytes.")
    if not isinstance(result, Fixed):
        advice = (Advice(each.text, masked(each.paste, environment), each.language) for each in result.advice)
        return Outcome(patch, detail=masked(result.detail, environment), advice=tuple(advice))
    rewritten = set(await worktree.changed(worktree.base, worktree.left))
    applies_here = rewritten.isdisjoint(await worktree.changed(worktree.base, tree))
    commands = tuple(masked(command, environment) for command in result.attempt.commands)
    proof = await _proof(result.attempt, worktree, tree, patch, environment)
    return Outcome(patch, proof, commands=commands, applies_here=applies_here)


async def _proof(
    attempt: FixAttempted, worktree: JobWorktree, tree: str, patch: bytes, environment: Mapping[str, str]
) -> JobProof:
    commit = worktree.checkout.commit
    # From the commit's own header, since git shows no parents in a shallow clone.
    header = (await worktree.git("cat-file", "commit", commit)).partition("\n\n")[0].split("\n")
    checks = [JobCheck(masked(each.command, environment), each.passed, each.seconds) for each in attempt.checks]
    return JobProof(
        version=1,
        commit=commit,
        parents=tuple(line.removeprefix("parent ") for line in header if line.startswith("parent "))[:MAX_LISTED],
        tree=await worktree.as_committed(tree),
        patch_sha256=hashlib.sha256(patch).hexdigest(),
        strategy=masked(attempt.strategy, environment),
        summary=masked(attempt.summary, environment),
        checks=tuple(checks[:MAX_LISTED]),
        gaps=tuple(Gap(gap.kind, masked(gap.detail, environment)) for gap in attempt.gaps[:MAX_LISTED]),
        seconds=attempt.seconds,
    )
