"""Whether the tests load a changed file at all. They do if they fail once it is broken, as in mutation testing."""

from collections.abc import Sequence

from cimend_fixer.repair.checks import Checks
from cimend_fixer.repair.runs import Run

MAX_FILES = 20  # each costs a test run, though one that fails as soon as the file is loaded
BROKEN = ")]} broken on purpose\n"


async def why_not_reached(checks: Checks, tree: str, files: Sequence[str], passed: Sequence[Run]) -> str | None:
    if len(files) > MAX_FILES:
        return f"it can alter behaviour in {len(files):,} files, too many to see whether the tests load each"
    for file in files:
        if not await _fails_when_broken(checks, await checks.ports.worktree.write(tree, {file: BROKEN}), passed):
            return f"its change to {file} can alter behaviour, and no test loads that file"
    return None


async def _fails_when_broken(checks: Checks, broken: str, passed: Sequence[Run]) -> bool:
    for run in passed:
        if not checks.holds(await checks.run(run.check, broken)):
            return True
    return False
