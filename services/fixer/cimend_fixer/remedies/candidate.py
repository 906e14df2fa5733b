"""The input and the output of a remedy."""

from collections.abc import AsyncGenerator, Callable, Collection, Sequence
from dataclasses import dataclass, replace

from cimend.commands import kinds
from cimend.commands.process import Process
from cimend.events.ci import Check
from cimend.events.enums import Category
from cimend_fixer.guard.changes import Author
from cimend_fixer.repair import explanations
from cimend_fixer.repair.checks import Checks
from cimend_fixer.repair.explanations import Obstacle, quoted
from cimend_fixer.repair.ports import Worktree
from cimend_fixer.repair.runs import Run

TEST_WORDS = frozenset({"test", "tests", "run", "unit", "e2e", "integration", "all", "ci", "sh", "spec", "golden"})


@dataclass(frozen=True)
class Edit:
    tool: str
    author: Author
    files: Collection[str]  # the files that it changed, if any
    command: Check | Process | None = None  # that makes the same change


@dataclass(frozen=True)
class Candidate:
    tree: str
    edits: Sequence[Edit]
    is_speculative: bool = False  # it may be unrelated to the failure, so it is kept only if the failure changes
    error: Obstacle | None = None  # why a tool could not do its work


@dataclass(frozen=True)
class Context:
    checks: Checks
    failed: Run
    banned: Collection[str]  # the tools that have been found to loop

    @property
    def worktree(self) -> Worktree:
        return self.checks.ports.worktree

    @property
    def is_failing_test(self) -> bool:
        """Whether a test failed. Its output shows the broken behaviour, so using that as a fix would hide the bug."""
        calls = [process.call for process in self.failed.processes if process.may_have_failed]
        if self.failed.reading.category is Category.TEST or any(c.checker and c.checker.runs_tests for c in calls):
            return True
        names = (name for call in calls if call.program != "test" for name in kinds.tasks(call) or [call.program])
        is_named_so = any({"test", "tests"} & (words := set(kinds.words_of(n))) and words <= TEST_WORDS for n in names)
        return is_named_so and not any(call.checker or call.program in ("pre-commit", "git") for call in calls)

    async def try_command(self, name: str, command: Check | Process, author: Author = Author.COMMAND) -> Candidate:
        """Runs a command on the failing tree and returns its changes, whatever its exit status."""
        await self.checks.start_from(self.failed, self.failed.tree)
        run = await self.checks.execute(command)
        may_prime = run.lacked_network and not self.checks.request.installation.has_model_edits
        if may_prime and await self.checks.installer.prime(replace(run, tree=self.failed.tree)):
            return await self.try_command(name, command, author)
        tree = await self.worktree.snapshot(new_files=self.failed.sees_new_files)
        changed = await self.worktree.changed(self.failed.tree, tree)
        is_stopped = not changed and (not run.has_verdict or run.lacked_network)
        error = explanations.cannot_run(self.checks, run) or Obstacle(f"{name} cannot run: {quoted(run.complaint)}.")
        return Candidate(
            tree, [Edit(name, author, changed, command)], is_speculative=True, error=error if is_stopped else None
        )


Remedy = Callable[[Context], AsyncGenerator[Candidate]]
