"""Running a repository's commands in its scratch clone, and judging what they say."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from posixpath import basename, dirname

from cimend import telemetry
from cimend.bus.blobs import Blobs
from cimend.events.ci import Check
from cimend.events.findings import CheckResult, Reading
from cimend.logs import reader, text
from cimend.logs.redact import redact_text
from cimend_fixer import manifests
from cimend_fixer.caches import Cache
from cimend_fixer.plan import Plan
from cimend_fixer.shell import TIMED_OUT, Shell
from cimend_fixer.workspace import Workspace

NOT_EXECUTABLE, NOT_FOUND = 126, 127
ADVICE = "If it needs more than the repository's files, give `setup`, `environment` or `borrow` in .cimend.toml."


class NotReproduced(Exception):
    pass


@dataclass(frozen=True)
class Ran:
    check: Check
    status: int
    log: text.Log
    reading: Reading
    seconds: float

    @property
    def passed(self) -> bool:
        return self.status == 0

    @property
    def complaint(self) -> str:
        return self.reading.summary or f"exit status {self.status}"


@dataclass
class Checks:
    workspace: Workspace
    shell: Shell
    blobs: Blobs
    plan: Plan
    earlier: Sequence["Checks"] = ()  # of the fixes that this one is made upon, which must keep passing
    cache: Cache | None = None
    _broken_steps: dict[str, str] = field(default_factory=dict)  # of the job's own, with what each said
    _before: list[Ran] = field(default_factory=list)

    async def run(self, check: Check, *, network: bool = False) -> Ran:
        started = time.monotonic()
        status, output = await self.shell.run(check, network=network)
        log = await asyncio.to_thread(text.clean, output, str(self.shell.root / check.directory))
        reading = await asyncio.to_thread(reader.read, log, reader.Known(check.command, rules=self.plan.wishes.rules))
        return Ran(check, status, log, reading, round(time.monotonic() - started, 3))

    async def reproduce(self, commit: str, reported: Reading) -> Ran:
        with telemetry.span("fix reproduce"):
            if self.cache and not self.workspace.prepared:
                await self.cache.restore(self.workspace)
            if failed := await self._prepare(()):
                raise NotReproduced(f"The set-up, `{failed.check.command}`, fails: {failed.complaint}")
            if self.cache:
                await self.cache.save(self.workspace)
            await self.workspace.reset(commit)
            ran = await self.run(self.plan.failing, network=self.plan.is_installing)
        broken = (
            f"the step `{step[:80]}`, which fails here ({said[:150]})" for step, said in self._broken_steps.items()
        )
        lacks = [*self.plan.reported.needs, *broken]
        advice = f"In CI it also had {', '.join(lacks)}. {ADVICE}" if lacks else ADVICE
        if ran.passed:
            raise NotReproduced(f"The check passes in a fresh clone of the commit. {advice}")
        if not fails_the_same_way(reported, ran.reading):
            how = "cannot start" if ran.status == NOT_FOUND else "fails in another way"
            raise NotReproduced(f"In a fresh clone the check {how}: {ran.complaint}. {advice}")
        return ran

    async def reinstall(self, tree: str, changed: Sequence[str]) -> tuple[str, tuple[CheckResult, ...], Ran | None]:
        """Renew the lockfiles and install again. That has the network, so of the change it sees the manifests alone."""
        workspace, failing = self.workspace, self.plan.failing
        await workspace.uninstall_if_stale()
        installing = await self._base_with_manifests_of(tree)
        locks = dict(manifests.relocking(changed, failing.directory, set(await workspace.git.paths("ls-files"))))
        steps = [
            ("lockfile", Check(command, dirname(lock) or ".", failing.environment)) for lock, command in locks.items()
        ]
        steps += [("setup", setup) for setup in self.plan.setups(changed)]
        steps += [("failing check", failing)] * self.plan.is_installing
        workspace.is_stale = True
        results = []
        for name, check in steps:
            ran = await self.run(check, network=True)
            results.append(await self._result(name, ran))
            if not ran.passed and not (name == "setup" and self.plan.is_derived):
                return tree, tuple(results), ran
            if name == "lockfile":
                installing = await workspace.capture(locks)
        await workspace.keep_untracked()
        return await workspace.graft(tree, installing, list(locks)), tuple(results), None

    async def validate(
        self, tree: str, files: Sequence[str], *, reinstalled: bool = False
    ) -> tuple[tuple[CheckResult, ...], Ran | None]:
        """What was run on `tree`, and the check that turned it down, if one did."""
        if not reinstalled and (failed := await self._prepare(files)):
            return (await self._result("setup", failed),), failed
        results = []
        # An installation that has just passed is not repeated without its network.
        ran_first = [step for step in self.plan.earlier_checks if step.command not in self._broken_steps]
        wanted = [*self.plan.validations(files), *(("earlier step", step) for step in ran_first)]
        for name, check in wanted[reinstalled and self.plan.is_installing :]:
            # Each check gets exactly the tree that would be committed, whatever the one before it wrote.
            await self.workspace.reset(tree)
            ran = await self.run(check)
            excused = not ran.passed and check != self.plan.failing and await self._failed_before(ran)
            results.append(await self._result(name, ran, excused))
            if not ran.passed and not excused:
                return tuple(results), ran
        for other in (other for other in self.earlier if not other.plan.is_installing):
            await self.workspace.reset(tree)
            if not (ran := await other.run(other.plan.failing)).passed:
                return (*results, await self._result("mended before", ran)), ran
        return tuple(results), None

    def start_over(self) -> None:
        """The workspace is on another commit, which may need other dependencies and fail in other ways."""
        self.workspace.is_stale = True
        self._before.clear()

    async def _prepare(self, files: Sequence[str]) -> Ran | None:
        # A checkout that lends its installed dependencies is set up already.
        if self.workspace.has_dependencies:
            return None
        await self.workspace.uninstall_if_stale()
        for setup in self.plan.setups(files):
            if setup not in self.workspace.prepared:
                await self._base_with_manifests_of(self.workspace.commit)
                ran = await self.run(setup, network=True)
                if not ran.passed and not self.plan.is_derived:
                    return ran
                if not ran.passed:  # such as one that needs root; the check may do without
                    self._broken_steps[setup.command] = ran.complaint
                await self.workspace.keep_untracked()
                await self.workspace.reset()
                self.workspace.prepared.append(setup)
        return None

    async def _base_with_manifests_of(self, tree: str) -> str:
        """All that a command with the network may see of any fix. The work tree is left at it."""
        changed = await self.workspace.git.paths("diff-tree", "-r", "--name-only", self.workspace.base, tree)
        return await self.workspace.graft(self.workspace.base, tree, list(filter(manifests.lists_packages, changed)))

    async def _failed_before(self, after: Ran) -> bool:
        if after.status in (TIMED_OUT, NOT_EXECUTABLE, NOT_FOUND):
            return False  # it has judged neither tree
        before = next((ran for ran in self._before if ran.check == after.check), None)
        if not before:
            await self.workspace.reset()
            self._before.append(before := await self.run(after.check))
        return not before.passed and adds_no_failure(before.reading, after.reading)

    async def _result(self, name: str, ran: Ran, failed_before: bool = False) -> CheckResult:
        log = await self.blobs.put(ran.log.data)
        return CheckResult(name, redact_text(ran.check.command), ran.passed, ran.seconds, log, failed_before)


def fails_the_same_way(reported: Reading, here: Reading) -> bool:
    """The same failure, or one of the same tool in a test or file that the report names too."""
    if reported.fingerprint == here.fingerprint:
        return True
    if not set(reported.tools) & set(here.tools):
        return False
    if reported.failed_tests:
        return bool(set(reported.failed_tests) & set(here.failed_tests))
    return bool({basename(file) for file in reported.files} & {basename(file) for file in here.files})


def adds_no_failure(before: Reading, after: Reading) -> bool:
    same = before.fingerprint == after.fingerprint or (bool(after.causes) and set(after.causes) <= set(before.causes))
    return same and after.errors <= before.errors
