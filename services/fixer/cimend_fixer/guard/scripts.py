"""Finding the repository's own scripts that its checks run. A fix may not change the script that checks it."""

import posixpath
from collections.abc import Collection, Iterable

from cimend.commands import kinds
from cimend.commands.calls import SHELLS
from cimend.commands.process import Process
from cimend_fixer.guard import tests

TOOLING_WORDS = frozenset({"scripts", "script", "tools", "ci", "hack", "verify", "validate", "runtests"})


def started_by(processes: Iterable[Process], root: str, tracked: Collection[str]) -> dict[str, bool]:
    """Maps each script to whether it is certainly part of the check: `python app.py` may be the code under repair."""
    found: dict[str, bool] = {}
    for process in processes:
        call = process.call
        written = process.argv[call.position] if process.argv else ""
        path = posixpath.normpath(posixpath.join(process.directory, written)).removeprefix(f"{root}/")
        is_under_test = any(each.call.checker and each.call.checker.runs_tests for each in process.ancestors())
        if path not in tracked or is_under_test or not (call.launchers or "/" in written):
            continue
        is_interpreted = bool(call.launchers) and call.launchers[-1] not in SHELLS
        if is_interpreted and tests.TEST_FILES.match_file(path):
            continue  # it is guarded as a test
        is_tooling = bool(set(kinds.words_of(path)) & (kinds.CHECK_WORDS | TOOLING_WORDS))
        found[path] = found.get(path, False) or not is_interpreted or is_tooling
    return found
