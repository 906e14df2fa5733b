"""For a lockfile that no longer matches its manifest: no edit is needed, only a new lockfile."""

from cimend_fixer.attempt import Changed, Judge


class Relock:
    name = "a new lockfile"

    async def change(self, judge: Judge) -> Changed:
        tree = await judge.checks.workspace.capture(())
        return Changed(tree, "bring the lockfile up to date", "A new lockfile is no different.", relock=True)
