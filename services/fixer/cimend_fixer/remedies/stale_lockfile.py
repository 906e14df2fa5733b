"""A lockfile, or a go.mod, that its package manager says is out of date."""

from collections.abc import AsyncGenerator

from cimend.commands import lockfiles
from cimend_fixer.guard.changes import Author
from cimend_fixer.remedies.candidate import Candidate, Context, Edit
from cimend_fixer.repair.explanations import Obstacle, quoted

NAME = "a new lockfile"


async def stale_lockfile(context: Context) -> AsyncGenerator[Candidate]:
    failed, worktree = context.failed, context.worktree
    tracked = await worktree.files()
    for lockfile in () if NAME in context.banned else lockfiles.called_stale(failed.text):
        folders = (lockfiles.nearest(lockfile, directory, tracked) for directory in failed.directories)
        if folder := next(filter(None, folders), None):
            tree, (run,) = await context.checks.installer.renew(failed.tree, [(lockfile, folder)], tidy=True)
            why = f"{lockfile.name} is out of date, and cannot be renewed: {quoted(run.complaint, 400)}."
            error = None if run.passed else Obstacle(why)
            yield Candidate(
                tree, [Edit(NAME, Author.KNOWN_TOOL, await worktree.changed(failed.tree, tree), run.check)], error=error
            )
