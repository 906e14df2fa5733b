"""Run the check, apply the first remedy that changes something, and repeat until it passes or nothing is left."""

from collections import Counter
from collections.abc import Collection
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from cimend.commands.process import shown_from_top
from cimend_fixer.guard.changes import Author
from cimend_fixer.remedies import stale_lockfile
from cimend_fixer.remedies.candidate import Candidate, Context, Remedy
from cimend_fixer.remedies.fix_modes import own_tools, rewrites_and_fix_modes, unseen_tools
from cimend_fixer.remedies.fix_tasks import fix_commands, fix_tasks, without_check_option
from cimend_fixer.remedies.printed_diff import printed_diff
from cimend_fixer.repair import explanations
from cimend_fixer.repair.checks import Checks
from cimend_fixer.repair.runs import Run

REMEDIES: tuple[Remedy, ...] = (
    rewrites_and_fix_modes,
    own_tools,
    fix_commands,
    fix_tasks,
    unseen_tools,
    printed_diff,
    stale_lockfile.stale_lockfile,
    without_check_option,
)
MAX_PASSES = 5  # of one tool over one file
MAX_STEPS = 25


@dataclass(frozen=True)
class Step:
    failed: Run
    candidate: Candidate

    @property
    def tools(self) -> list[str]:
        return list(dict.fromkeys(edit.tool for edit in self.candidate.edits if edit.files))

    def only(self, files: set[str]) -> "Step":
        edits = [replace(edit, files=files.intersection(edit.files)) for edit in self.candidate.edits]
        return Step(self.failed, replace(self.candidate, edits=edits))


@dataclass
class Loop:
    checks: Checks
    first: Run
    steps: list[Step] = field(default_factory=list)
    tried: dict[str, None] = field(default_factory=dict)  # the tools that ran, in order
    error: explanations.Obstacle | None = None  # the first error that was not caused by the code itself
    _banned: set[str] = field(default_factory=set)
    _has_narrowed: bool = False

    @property
    def names(self) -> str:
        return " and ".join(dict.fromkeys(tool for step in self.steps for tool in step.tools) or self.tried)

    @property
    def commands(self) -> list[str]:
        """What a person runs, at the top of the repository, to make these changes. Empty if a step has no command."""
        commands = [edit.command for step in self.steps for edit in step.candidate.edits if edit.files]
        return list(dict.fromkeys(shown_from_top(each) for each in commands if each)) if all(commands) else []

    def summary(self, where: str) -> str:
        return (
            "bring the lockfile up to date" if self.names == stale_lockfile.NAME else f"apply {self.names} to {where}"
        )

    @property
    def why_unchanged(self) -> str:
        return self.error.why if self.error else f"cimend tried {self.names}, which fixes nothing here."

    @property
    def authors(self) -> dict[str, Author]:
        """For each changed file, the least trusted of the authors that changed it."""
        edits = sorted((edit for step in self.steps for edit in step.candidate.edits), key=lambda edit: edit.author)
        return {file: edit.author for edit in edits for file in edit.files}

    def named(self, files: Collection[str]) -> set[str]:
        """Returns the files among these that any failure so far has mentioned."""
        return {file for step in self.steps for file in step.failed.mentions(files)}

    async def run_from(self, run: Run) -> Run:
        """Applies remedies until the check passes or none is left, and returns the check's last run."""
        while not run.passed and (following := await self.advance(run)):
            run = following
        return run

    async def advance(self, failed: Run) -> Run | None:
        """Applies one more remedy and returns the check's next run, or None if no remedy applies."""
        for remedy in REMEDIES:
            async with aclosing(remedy(Context(self.checks, failed, self._banned))) as candidates:
                async for candidate in candidates:
                    self.tried |= dict.fromkeys(edit.tool for edit in candidate.edits)
                    self.error = self.error or candidate.error
                    if candidate.tree == failed.tree:
                        continue
                    step = Step(failed, candidate)
                    if looping := self._looping(step):
                        # Their changes are worth nothing, so the other tools start again without them.
                        self._banned.update(looping)
                        self.steps.clear()
                        return self.first
                    run = await self.checks.run(failed.check, candidate.tree)
                    if run.passed or not candidate.is_speculative or not _fails_alike(run, failed):
                        self.steps.append(step)
                        return run
        return None

    def _looping(self, step: Step) -> list[str]:
        """Returns the tools that would never stop changing the files."""
        steps, trees = [*self.steps, step], [each.failed.tree for each in self.steps]
        passes = Counter((e.tool, path) for each in steps for e in each.candidate.edits for path in e.files)
        (tool, path), count = passes.most_common(1)[0]
        if step.candidate.tree in trees:
            tools = list(dict.fromkeys(t for each in steps[trees.index(step.candidate.tree) :] for t in each.tools))
        elif count > MAX_PASSES or len(steps) > MAX_STEPS:
            tools = [tool if count > MAX_PASSES else step.tools[0]]
        else:
            return []
        self.error = (
            explanations.undo_each_other(tools) if len(tools) > 1 else explanations.never_settles(tools[0], path)
        )
        return tools

    async def narrow(self, run: Run) -> Run:
        """If more files changed than the failures mention, tries once whether the mentioned ones are enough."""
        worktree = self.checks.ports.worktree
        if self._has_narrowed:
            return run
        self._has_narrowed = True
        changed = await worktree.changed(worktree.head, run.tree)
        named = self.named(changed)
        for step in self.steps:
            named.update(await worktree.changed(step.failed.tree, step.failed.left))
        # What the check still rewrites, such as a time stamp, was never the cause.
        noise = set(await worktree.changed(run.tree, run.left))
        kept = ((named - noise) & set(changed)) or set(changed) - noise
        if not kept or len(kept) == len(changed):
            return run
        narrower = await self.checks.run(run.check, await worktree.graft(worktree.head, run.tree, kept))
        if not narrower.passed and (run.passed or not _fails_alike(narrower, run)):
            return run
        self.steps = [step.only(kept) for step in self.steps]
        return narrower


def _fails_alike(one: Run, other: Run) -> bool:
    return (one.reading.fingerprint, one.reading.errors) == (other.reading.fingerprint, other.reading.errors)
