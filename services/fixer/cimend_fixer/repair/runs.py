"""One run of a command, and what its output shows."""

import posixpath
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from cimend.commands.process import Process
from cimend.commands.script import commands_of
from cimend.events.ci import Check
from cimend.events.enums import Category
from cimend.events.findings import Reading
from cimend.events.fingerprints import are_comparable
from cimend.logs.shapes import essence
from cimend.logs.text import Log

TIMED_OUT, NOT_EXECUTABLE, NOT_FOUND = 124, 126, 127
LAST_CHARACTERS = 100_000  # how much of the end of the output is searched for the reason of a failure

_MISSING = re.compile(
    r"(?m)([\w.+-]+): (?:command )?not found$|(?:Failed to spawn:|Executable) `([^`\n]+)`|^make\S*: (\S+): No such file"
    r"|: No module named (\w+)$|no such command: `([\w-]+)`|env: .([\w.+-]+).: No such file"
)
_OFFLINE = re.compile(
    r"(?i)network (?:was|connectivity is|is) (?:disabled|unreachable)|ENOTCACHED|NO_OFFLINE|--offline|offline mode"
    r"|GOPROXY=off|name resolution|could not resolve|name or service not known|EAI_AGAIN|ENOTFOUND"
    r"|no matching distribution|failed to (?:fetch|download|connect)|not found in the cache|urlopen error"
    r"|no matching (?:version|package)"  # what a cache knows of a package may be out of date
)
_NOT_IN_REGISTRY = re.compile(
    r"(?i)\bE40[134]\b|ERR_PNPM_FETCH|no solution found|40[134] (?:not found|forbidden|unauthorized)"
    r"|couldn't find (?:package|any versions)|repository .* not found"
)
_HOST_REFUSED = re.compile(r"(?m)^error: (cimend's sandbox may not reach .*)")
_CAUSE = re.compile(r"(?i).*\n\s*(?:cause:|caused by:|╰─▶|(?:npm (?:error|ERR!)\s+)+)\s*(.+)")


@dataclass(frozen=True)
class Execution:
    status: int
    output: bytes
    root: str  # the top of the tree, as the command saw it
    processes: tuple[Process, ...] | None  # None where nothing can trace


@dataclass(frozen=True, eq=False)
class Run:
    check: Check
    execution: Execution
    log: Log
    reading: Reading
    seconds: float
    tree: str = ""  # the tree that it ran on
    left: str = ""  # the tree that it left behind

    @property
    def passed(self) -> bool:
        return self.execution.status == 0

    @property
    def has_verdict(self) -> bool:
        """False if the command timed out or could not start, so that its status says nothing about the tree."""
        return self.execution.status not in (TIMED_OUT, NOT_EXECUTABLE, NOT_FOUND)

    def fails_only_by(self, tests: Collection[str]) -> bool:
        """Whether tests failed, all of them are among these, and there is no other error."""
        failed = self.reading.failed_tests
        is_of_tests = not self.passed and self.has_verdict and self.reading.category is Category.TEST
        return (
            is_of_tests and bool(failed) and not self.reading.has_other_errors and all(test in tests for test in failed)
        )

    @property
    def complaint(self) -> str:
        said = self.reading.summary or f"exit status {self.execution.status}"
        # uv, cargo and npm say what failed on one line, and why on the next.
        if self.reading.summary and (cause := _CAUSE.match(self.text.partition(said)[2])):
            said = f"{said}: {cause[1][:300].rstrip('.')}"
        refused = _HOST_REFUSED.search(self.text[-LAST_CHARACTERS:])
        return f"{said} ({refused[1]})" if refused and refused[1] not in said else said

    @cached_property
    def text(self) -> str:
        return self.log.data.decode(errors="replace")

    @cached_property
    def processes(self) -> tuple[Process, ...]:
        traced = self.execution.processes
        return tuple(commands_of(self.check)) if traced is None else traced

    @cached_property
    def directories(self) -> list[str]:
        """The directories that paths in the output may be relative to, innermost first."""
        failed = (process.directory for process in reversed(self.processes) if process.may_have_failed)
        return [folder for folder in dict.fromkeys([*failed, self.check.directory]) if not folder.startswith("/")][:20]

    @property
    def sees_new_files(self) -> bool:
        """Whether the check asked git about untracked files. If not, new files are by-products, like test reports."""
        calls = (process.call for process in self.processes)
        listing = {"-o", "--others"}
        return any(
            c.is_any("git status", "git add") or (c.program == "git" and listing & {*c.arguments}) for c in calls
        )

    @property
    def missing_program(self) -> str | None:
        found = None if self.passed else _MISSING.search(self.text[-LAST_CHARACTERS:])
        return found and found[found.lastindex or 0]

    @cached_property
    def lacked_network(self) -> bool:
        # A linter that quotes the source may quote these words too.
        has_findings = self.reading.category in (Category.LINT, Category.TYPE) and self.reading.locations
        return not self.passed and not has_findings and bool(_OFFLINE.search(self.text[-LAST_CHARACTERS:]))

    @property
    def could_not_fetch(self) -> bool:
        return self.lacked_network or (not self.passed and bool(_NOT_IN_REGISTRY.search(self.text[-LAST_CHARACTERS:])))

    @cached_property
    def _names(self) -> set[str]:
        """Every word of the output that could be a path, and each of its suffixes after a "/"."""
        words = {word.rstrip(".") for word in set(re.findall(r"[\w@+./-]+", self.text)) if len(word) < 500}
        tails = {word[found.end() :] for word in words for found in re.finditer("/", word)}
        return {*words, *tails, *self.reading.files}

    def mentions(self, paths: Iterable[str]) -> set[str]:
        """Returns the files among these that the output mentions."""
        prefixes = ["", *(f"{folder}/" for folder in self.directories)]
        return {path for path in paths for prefix in prefixes if path.removeprefix(prefix) in self._names}

    def locate(self, name: str, tracked: Collection[str]) -> str | None:
        """Returns the tracked file that a path in the output refers to, or None."""
        beside = (posixpath.normpath(posixpath.join(folder, name)) for folder in self.directories)
        return next((path for path in beside if path in tracked), None) or locate(name, ".", tracked)


def locate(name: str, directory: str, tracked: Collection[str]) -> str | None:
    """Finds the tracked file for a path in a log, which is relative to the tool or absolute on another machine."""
    name = name.replace("\\", "/")
    if (beside := posixpath.normpath(posixpath.join(directory, name))) in tracked:
        return beside
    parts = PurePosixPath(name).parts
    for tail in ("/".join(parts[n:]) for n in range(len(parts) if name.startswith("/") else 1)):
        if tail in tracked:
            return tail
    longer = [path for path in tracked if path.endswith(f"/{name}")]
    return longer[0] if len(longer) == 1 else None


def fails_the_same_way(reported: Reading, run: Run, tracked: Collection[str], set_aside: Collection[str] = ()) -> bool:
    """Returns whether the run has the reported failure, or one of the same tool that shares a test, file or error."""
    here = run.reading
    # A fingerprint leaves out an absolute path's folders, so whole paths are compared even when it is the same.
    there, ours = ({run.locate(name, tracked) or name for name in each.files[:50]} for each in (reported, here))
    shares_file = bool(ours & there or set(reported.files) & set(here.files))
    if reported.log_fingerprint == here.fingerprint and not here.files:
        return True  # only a report named the files, and here the log alone is read
    if here.fingerprint in (reported.fingerprint, reported.log_fingerprint):
        return shares_file or not any(path in tracked for path in there)
    if not are_comparable(reported.fingerprint, here.fingerprint) and _prints_headline(run, reported):
        return True  # an earlier release read it, and its log has expired since
    if not set(reported.tools) & set(here.tools):
        return False
    if real := set(reported.failed_tests).difference(set_aside):
        return bool(real & set(here.failed_tests))
    if reported.failed_tests and not (reported.has_other_errors and here.has_other_errors):
        return False  # the two can share nothing but flakes
    return shares_file if reported.files else bool(set(reported.causes) & set(here.causes))


def _prints_headline(run: Run, reported: Reading) -> bool:
    if not reported.headline:
        return not run.reading.headline
    said = essence(reported.headline.text.removeprefix("##[error]"))
    return any(essence(line) == said for line in run.text[-LAST_CHARACTERS:].splitlines())


def adds_no_failure(before: Reading, after: Reading) -> bool:
    same = before.fingerprint == after.fingerprint or (bool(after.causes) and set(after.causes) <= set(before.causes))
    return same and after.errors <= before.errors
