"""What the passing checks do not prove about a change."""

import re
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from cimend.events.enums import Category, Unproved
from cimend.events.findings import Gap
from cimend_fixer.guard import manifests, meaning, tests
from cimend_fixer.guard.changes import Author, Change
from cimend_fixer.proof import diff, reach, setup, versions
from cimend_fixer.proof.test_counts import TestCounts
from cimend_fixer.repair.checks import FLAKE_RUNS, Checks, Validation
from cimend_fixer.repair.plan import CHECKS
from cimend_fixer.repair.runs import Run, adds_no_failure

_MISSING_MODULE = re.compile(r"(?:No module named|Cannot find (?:module|package)) ['\"](\w+)")


@dataclass
class Grader:
    checks: Checks
    tree: str
    validation: Validation  # a validation that has passed
    changes: Sequence[Change]  # relative to the head
    authors: Mapping[str, Author]  # a file that is not listed was changed by a model
    scripts: frozenset[str] = frozenset()  # scripts that the checks run, which may also be the code under repair

    def _author(self, change: Change) -> Author:
        return self.authors.get(change.path, Author.MODEL)

    def _by(self, least: Author, changes: Sequence[Change]) -> list[Change]:
        """The changes of this author and of those that are trusted less."""
        return [change for change in changes if self._author(change) >= least]

    @cached_property
    def _meaningful(self) -> list[Change]:
        """The changes that are more than formatting."""
        return list(filter(self._is_meaningful, self.changes))

    def _is_meaningful(self, change: Change) -> bool:
        author = self._author(change)
        if author is Author.FORMATTER or (author is Author.KNOWN_TOOL and manifests.is_renewable(change.path)):
            return False
        # In a test's files, even a comment or a line of prose may be the expected output.
        if author >= Author.CHECK and tests.is_expectation(change.path) and not meaning.is_white_space(change):
            return True
        return meaning.can_alter_behaviour(change) or tests.SNAPSHOTS.match_file(change.path)

    @cached_property
    def _test_runs(self) -> list[Run]:
        return [
            run
            for result, run in zip(self.validation.results, self.validation.runs, strict=True)
            if (counts := TestCounts.of(run.text)).ran != 0
            if counts.ran
            or result.name == "test"
            or self._was_the_failure(run)
            or (counts.names["package"] or any(p.call.checker and p.call.checker.runs_tests for p in run.processes))
        ]

    async def lost_tests(self, failure: Run) -> str | None:
        """Returns why a model's change is refused if tests that ran before it no longer run, or None."""
        if self.checks.plan.is_installing:
            return None  # no test could run before it
        duplicates = sum(map(tests.duplicates_removed, self.changes))
        for run in self.validation.runs:
            counts, is_known = TestCounts.of(run.text), run.check == failure.check
            if is_known or run in self._test_runs or counts.ran == 0:
                earlier = failure if is_known else await self.checks.run(run.check, failure.tree)
                if lost := counts.lost_since(TestCounts.of(earlier.text), duplicates):
                    return f"it keeps tests from running: {lost}"
        return None

    async def gaps(self) -> list[Gap]:
        runs, files = self.validation.runs, [change.path for change in self._meaningful]
        code = [file for file in files if not manifests.lists_packages(file) and not tests.is_expectation(file)]
        return [
            *[gap async for gap in self._changed_tests()],
            *diff.changed_examples(self._by(Author.CHECK, self.changes)),
            *diff.changed_checks(self._by(Author.CHECK, self._meaningful), self.scripts),
            *diff.new_packages(self._by(Author.COMMAND, self.changes)),
            *self._replaced_modules(),
            *[gap async for gap in self._untested()],
            *self._suppressed(),
            *self._flakes(),
            *setup.failed_steps(self.checks, runs, is_layout=not files),
            *setup.stale_builds(self.checks, code, self._test_runs),
            *[gap async for gap in versions.other_versions(self.checks, runs[0])],
        ]

    async def _changed_tests(self) -> AsyncIterator[Gap]:
        """A changed test passes by construction. What counts is whether the original passes on the new source."""
        worktree = self.checks.ports.worktree
        whole = [change for change in self._meaningful if tests.is_expectation(change.path)]
        inline = {c.path: text for c in self._meaningful if c not in whole and (text := tests.with_original_tests(c))}
        changed = [*whole, *(change for change in self._meaningful if change.path in inline)]
        if not changed or (not self._test_runs and all(self._author(each) is Author.KNOWN_TOOL for each in changed)):
            return
        restored = await worktree.write(await worktree.graft(self.tree, worktree.head, [c.path for c in whole]), inline)
        if self._test_runs and all([await self._passes_on(restored, run) for run in self._test_runs]):
            # The source is correct, but the changed tests must not be weaker than the original ones.
            sides = [tests.assertions(change) for change in changed if self._author(change) >= Author.COMMAND]
            if set[str]().union(*(old for old, _ in sides)).difference(*(new for _, new in sides)):
                yield Gap(
                    Unproved.TESTS, f"it changes an assertion in {changed[0].path} that the fix did not need changed"
                )
            return
        for change in changed:
            if tests.changes_only_values(change):
                yield diff.changed_expectation(change)
            else:
                how = "do not pass on the new source" if self._test_runs else "were not run"
                yield Gap(Unproved.TESTS, f"it changes {change.path}, and the original tests {how}")

    async def _passes_on(self, tree: str, run: Run) -> bool:
        again = await self.checks.run(run.check, tree)
        return again.passed or (not run.passed and adds_no_failure(run.reading, again.reading))

    def _replaced_modules(self) -> Iterator[Gap]:
        missing = set(_MISSING_MODULE.findall(self.checks.request.reported.summary))
        for change in self.changes:
            if change.before is None and missing.intersection(PurePosixPath(change.path).with_suffix("").parts):
                yield Gap(Unproved.PACKAGE, f"it writes {change.path} in place of a module that could not be found")

    async def _untested(self) -> AsyncIterator[Gap]:
        risky = [change for change in self._meaningful if not self._is_tested_by_installing(change)]
        passed = [run for run in self._test_runs if self.checks.holds(run)]
        if risky and not passed:
            others = f" and {len(risky) - 1:,} more" if risky[1:] else ""
            yield Gap(
                Unproved.BEHAVIOUR,
                f"its change to {risky[0].path}{others} can alter behaviour, and no test passed on it",
            )
        # A test that now passes must have loaded the change.
        elif risky and not any(map(self._was_the_failure, passed)):
            code = [c.path for c in risky if c.after is not None and not manifests.lists_packages(c.path)]
            if why := await reach.why_not_reached(self.checks, self.tree, code, passed):
                yield Gap(Unproved.BEHAVIOUR, why)

    def _was_the_failure(self, run: Run) -> bool:
        return self.checks.request.reported.category is Category.TEST and run.check == self.checks.plan.failing

    def _is_tested_by_installing(self, change: Change) -> bool:
        is_of_versions = manifests.is_lockfile(change.path) or manifests.changes_dependencies(change)
        return self.checks.plan.is_installing and is_of_versions and not manifests.removed_packages(change)

    def _flakes(self) -> Iterator[Gap]:
        """The change may have broken a flaky test for good, and its failure may have kept other tests from running."""
        for run in filter(self.checks.only_flakes, self.validation.runs):
            first, *others = run.reading.failed_tests
            which = f"`{first[:200]}`" + (f" and {len(others)} more" if others else "")
            said = f"`{run.check.command[:100]}` did not pass in {FLAKE_RUNS} runs, with only known flakes failing"
            yield Gap(Unproved.EXCUSED, f"{said}: {which}")

    def _suppressed(self) -> Iterator[Gap]:
        for result in self.validation.results:
            if result.failed_before and result.name in CHECKS:
                yield Gap(Unproved.EXCUSED, f"`{result.command[:100]}` failed before the fix, and still does")
        for check in self.checks.plan.not_run([change.path for change in self.changes]):
            yield Gap(Unproved.EXCUSED, f"`{check.command[:100]}` was not run, since there is no sandbox")
