"""What `cimend rehearse` does."""

import os
import re
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from pathlib import Path

from cimend.config import policy
from cimend.config.settings import Sandboxing, Settings
from cimend.core import conda_forge
from cimend.core.errors import Problem, UsageError
from cimend.core.git import Git, GitError
from cimend.events.ci import Pull, Run, Toolchain
from cimend.events.ids import ForgeNumber
from cimend.events.repository_settings import RepositorySettings
from cimend_cli.commands.rehearse import plans
from cimend_cli.commands.rehearse.plans import JobPlan
from cimend_cli.embedded import programs
from cimend_cli.terminal.console import notes
from cimend_cli.terminal.output import BAD, CARE, GOOD, QUIET, Output
from cimend_fixer.rehearsal import first_failure
from cimend_fixer.repair.plan import TOOLCHAIN_VIRTUALENV, Plan
from cimend_fixer.sandbox import Sandbox, find_sandbox
from cimend_fixer.sandbox.unsandboxed import NoSandbox
from cimend_fixer.workspace.clone import Remote
from cimend_ingest.workflows import derive, files
from cimend_ingest.workflows.workflow import Workflow

FOLDER = ".github/workflows"
_STYLES = {"planned": GOOD, "ready": GOOD, "failed": BAD, "unsupported": CARE}


class Commit:
    """The checkout's current commit. Like CI, a rehearsal does not see uncommitted changes."""

    def __init__(self, git: Git, id: str, branch: str, repository: str) -> None:
        self.git, self.id, self.branch, self.repository = git, id, branch, repository

    @classmethod
    async def current(cls) -> "Commit":
        git = Git(Path.cwd(), dict(os.environ))
        try:
            top, id, branch = (await git("rev-parse", "--show-toplevel", "HEAD", "--abbrev-ref", "HEAD")).split("\n")
        except GitError:
            raise UsageError("run this in a git checkout that has a commit") from None
        named = re.search(r"(?m)^origin\s.*[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/? ", await git("remote", "-v"))
        return cls(Git(Path(top), dict(os.environ)), id, branch, named[1] if named else f"local/{Path(top).name}")

    async def read(self, path: str) -> bytes | None:
        try:
            return await self.git.raw("cat-file", "blob", f"{self.id}:{path}")
        except GitError:
            return None

    async def job_plans(self, wanted: str | None) -> AsyncIterator[tuple[str, JobPlan]]:
        listed = await self.git.paths("ls-tree", "--name-only", self.id, f"{FOLDER}/")
        if not (paths := [path for path in listed if path.endswith((".yml", ".yaml"))]):
            raise UsageError(f"the current commit has no workflow in {FOLDER}; commit one first")
        for path in paths:
            workflow = Workflow.parse(await self.read(path))
            if not workflow.jobs and not wanted:
                yield path, JobPlan("", "", reason=f"cimend cannot use the file: {workflow.fault or 'it has no jobs'}.")
            if workflow.events != ["workflow_call"]:  # its jobs are listed under those that call it
                used = await files.used_by(workflow, self.read)
                for plan in plans.of_workflow(
                    derive.Definitions(workflow, used, self.repository, self._run(workflow)), wanted
                ):
                    yield path, plan

    def _run(self, workflow: Workflow) -> Run:
        event = "pull_request" if "pull_request" in workflow.events else "push"
        pull = Pull(ForgeNumber(1), base=self.branch)
        return Run("actions", "", "", self.branch, self.id, datetime.now(UTC), pull=pull, event=event)


async def rehearse_all(settings: Settings, wanted: str | None, only_plan: bool, output: Output) -> int:
    commit = await Commit.current()
    own = policy.parse(await commit.read(policy.FILE) or b"")
    if not (found := [each async for each in commit.job_plans(wanted)]):
        raise UsageError(
            f"no job is called {wanted}; `cimend rehearse --plan` lists them" if wanted else "there is no job"
        )
    if await commit.git("status", "--porcelain", "--untracked-files=no"):
        notes.warn("uncommitted changes are left out, as they are in CI")
    sandbox = await _sandbox(settings) if not only_plan and any(plan.checks for _, plan in found) else None
    has_failed = False
    for path, job in found:
        status, reason = "planned" if job.checks else "unsupported", job.reason
        if sandbox and job.checks:
            origin = Remote(commit.git.directory.as_uri(), commit.repository.partition("/")[2])
            with notes.progress(f"Rehearsing {job.name}"):
                checks = [Plan(check, (job.name,), own) for check in job.checks]
                failure = await first_failure(settings, sandbox, origin, commit.id, checks)
            status, reason = "failed" if failure else "ready", f"{failure or ''} {reason}".strip()
        has_failed |= status == "failed"
        commands = [check.command for check in job.checks]
        output.result({"workflow": path, "job": job.id, "status": status, "checks": commands, "reason": reason or None})
        output.row(status, f"{path.removeprefix(f'{FOLDER}/')}: {job.name}".removesuffix(": "), _STYLES[status])
        for label, line in (*_rows(job, own, only_plan), *([("", reason)] if reason else [])):
            output.row(label, line.replace("\n", "\n" + " " * 13), QUIET)
    return int(has_failed)


def _rows(job: JobPlan, own: RepositorySettings, with_setup: bool) -> list[tuple[str, str]]:
    rows = []
    for check in job.checks:
        if with_setup:
            rows += [("toolchain", _shown(each)) for each in check.toolchains]
            steps = Plan(check, (job.name,), own).setups()
            rows += [("set-up", step.command) for step in steps if step.command != TOOLCHAIN_VIRTUALENV]
        rows.append(("check", check.command))
    return list(dict.fromkeys(rows))


def _shown(toolchain: Toolchain) -> str:
    source = toolchain.file and f"(the version in {toolchain.file}, if it gives one)"
    return f"{toolchain.name} {toolchain.version or source}".strip()


async def _sandbox(settings: Settings) -> Sandbox:
    is_wanted = settings.sandbox is not Sandboxing.NONE
    sandbox = await find_sandbox(
        settings, await programs.bubblewrap(conda_forge.folder(settings.programs_dir)) if is_wanted else None
    )
    if is_wanted and isinstance(sandbox, NoSandbox):
        raise Problem(f"no sandbox can start: {sandbox.why}. `cimend rehearse --plan` needs none")
    return sandbox
