"""A patch that cimend offered, and a person has told it to apply. It is guarded and validated like any other."""

from contextlib import suppress
from dataclasses import dataclass

from cimend.git import GitError
from cimend.logs.redact import MASK
from cimend_fixer.attempt import Changed, Judge


@dataclass(frozen=True)
class Offer:
    patch: str  # digest
    name = "the patch that was offered"

    async def change(self, judge: Judge) -> Changed:
        workspace, patch = judge.checks.workspace, await judge.checks.blobs.get(self.patch)
        # What is stored is redacted, so it may not be the patch that was validated.
        if patch and MASK.encode() not in patch:
            with suppress(GitError):
                await workspace.git("apply", "--index", stdin=patch)
        excuse = "The patch has expired, or does not apply to this commit. `/cimend fix` makes a new one."
        return Changed(await workspace.git("write-tree"), "apply the patch that was offered", excuse)
