"""Running the checks on a tree: to reproduce the failure, and to validate a change."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from cimend.commands.process import Process
from cimend.events.ci import Check
from cimend.events.findings import CheckResult, NotRun
from cimend.logs.redact import redact_text
from cimend_fixer.repair.execute import execute
from cimend_fixer.repair.further_checks import FurtherChecks
from cimend_fixer.repair.installer import Installer
from cimend_fixer.repair.plan import Plan
from cimend_fixer.repair.ports import Ports
from cimend_fixer.repair.request import Request
from cimend_fixer.repair.runs import Run, adds_no_failure, fails_the_same_way

FLAKE_RUNS = 3  # how often a check is run while only tests that were set aside fail it


@dataclass(frozen=True)
class Validation:
    results: tuple[CheckResult, ...] = ()
    failed: Run | None = None  # the run of the check that failed
    runs: tuple[Run, ...] = ()  # one for each result, if no check failed
    not_run: tuple[NotRun, ...] = ()

    @property
    def passed(self) -> bool:
        return bool(self.results) and not self.failed


@dataclass
class Checks:
    request: Request
    ports: Ports
    installer: Installer = field(init=False)
    _further: FurtherChecks = field(init=False)
    trusted_runs: list[Run] = field(default_factory=list)  # on trees that no model had edited
    _known: list[tuple[int, Run]] = field(default_factory=list)  # cached runs, each with the installation's revision
    _tracked: Collection[str] = ()
    _latest: Run | None = None  # the run that left the files as they are

    def __post_init__(self) -> None:
        self.installer = Installer(self.ports, self.plan, self.request.installation)
        self._further = FurtherChecks(self.run, self.request.further_checks_seconds, self.holds)
        if run := self.request.first_run:
            self._known.append((self.request.installation.revision, run))
            self.trusted_runs.append(run)
            self._latest = run

    @property
    def plan(self) -> Plan:
        return self.request.plan

    def only_flakes(self, run: Run) -> bool:
        return run.fails_only_by(self.request.set_aside)

    def holds(self, run: Run) -> bool:
        """Whether a run lets a change through. One that flakes alone fail leaves a gap in the proof."""
        return run.passed or self.only_flakes(run)

    async def reproduce(self) -> Run:
        """Returns the run of the failing check on the base, or that of the set-up command that failed first."""
        base, installer = self.ports.worktree.base, self.installer
        self._tracked = await self.ports.worktree.files()
        while True:
            if failed := await installer.set_up(base):
                return failed
            run = await self._run_once(self.plan.failing, base)
            if self.is_reproduced(run):
                # A download that fails offline may fail with the network too, and only that run shows why.
                may_differ = run.lacked_network and not self.plan.is_installing and await installer.prime(run)
            else:
                is_primed = not run.passed and await installer.prime(run)
                may_differ = is_primed or installer.discard_cached() or await installer.set_up_own_dependencies()
            if not may_differ:
                return run

    def is_reproduced(self, run: Run) -> bool:
        is_failing = run.check == self.plan.failing and not self.holds(run)
        return is_failing and fails_the_same_way(self.request.reported, run, self._tracked, self.request.set_aside)

    async def run(self, check: Check, tree: str, files: Sequence[str] = ()) -> Run:
        """Runs a check offline on exactly this tree, after installing or fetching whatever it needs."""
        while True:
            if failed := await self.installer.set_up(tree, files):
                return replace(failed, tree=tree, left=tree)
            run = await self._run_once(check, tree)
            lacks = (run.lacked_network or run.missing_program) and check not in self.plan.further_checks
            if not lacks or not await self._fetch_missing(run):
                return run

    async def _fetch_missing(self, run: Run) -> bool:
        base, state = self.ports.worktree.base, self.request.installation
        if state.has_model_edits and run.tree != base:
            # A model's code could start anything, so a run on the base decides what may be fetched.
            run = await self._run_once(run.check, base)
        if (run.lacked_network or run.missing_program) and await self.installer.prime(run):
            return True
        return bool(run.missing_program) and await self.installer.set_up_own_dependencies()

    async def _run_once(self, check: Check, tree: str) -> Run:
        worktree, state = self.ports.worktree, self.request.installation
        for revision, known in self._known:
            if (revision, known.check, known.tree) == (state.revision, check, tree):
                return known
        if check == self.plan.failing and self.plan.is_installing:
            run = await self.installer.install(check, await self.installer.network_tree(tree))
            run = replace(run, tree=tree, left=tree)
        else:
            for _ in range(FLAKE_RUNS):
                await worktree.check_out(tree)
                if not self.only_flakes(run := await execute(self.ports, self.plan, check)):
                    break
            run = self._latest = replace(run, tree=tree, left=await worktree.snapshot(new_files=run.sees_new_files))
        self._known.append((state.revision, run))
        if tree == worktree.base or not state.has_model_edits:
            self.trusted_runs.append(run)
        return run

    async def start_from(self, run: Run, tree: str) -> None:
        """Prepares the files for a remedy, keeping the run's build output where possible."""
        if not (self._latest is run and tree == run.left and await self.ports.worktree.snapshot() == tree):
            await self.ports.worktree.check_out(tree)
        self._latest = None

    async def execute(self, command: Check | Process) -> Run:
        return await execute(self.ports, self.plan, command)

    async def validate(self, tree: str, files: Sequence[str]) -> Validation:
        """Runs each check on exactly the tree that would be committed, whatever the previous check wrote."""
        plan, results, runs = self.plan, [], []
        for name, check in plan.validations(files):
            run = await self.run(check, tree, files)
            is_another = run.check == check != plan.failing
            excused = is_another and not self.holds(run) and await self._failed_before(run, files)
            results.append(await self.result(name if run.check == check else "setup", run, excused))
            runs.append(run)
            if not self.holds(run) and not excused:
                return Validation(tuple(results), run)
        for other in self.request.fixed_before:
            if not other.is_installing and not (run := await self._run_as(other, tree, files)).passed:
                results.append(await self.result("fixed before", run))
                runs.append(run)
                if not self.holds(run):
                    return Validation(tuple(results), run)
        done = [(run.check.command, run.check.directory) for run in runs]
        earlier, further = (
            [check for check in group if (check.command, check.directory) not in done]
            for group in (plan.earlier_checks, plan.further_checks)
        )
        more, not_run = await self._further.on(further, tree, self.ports.worktree.head, required=earlier)
        results += [await self.result("another step", run) for run in more]
        if more and not self.holds(more[-1]):
            return Validation(tuple(results), more[-1])
        return Validation(tuple(results), None, (*runs, *more), tuple(not_run))

    async def _run_as(self, other: Plan, tree: str, files: Sequence[str]) -> Run:
        """Runs another job's failing check, with that job's own toolchains."""
        run = await Checks(replace(self.request, plan=other), self.ports).run(other.failing, tree, files)
        self.installer.toolchains, self._latest = None, None
        return run

    async def _failed_before(self, after: Run, files: Sequence[str]) -> bool:
        if self.plan.is_in_job and after.missing_program:
            return True  # a job installs only what its own check needs
        if not after.has_verdict:
            return False
        before = await self.run(after.check, self.ports.worktree.head, files)
        return not before.passed and adds_no_failure(before.reading, after.reading)

    async def result(self, name: str, run: Run, failed_before: bool = False) -> CheckResult:
        log = await self.ports.blobs.put(run.log.data)
        command = redact_text(run.check.command)
        return CheckResult(name, command, run.passed, run.seconds, log, failed_before, self.only_flakes(run))
