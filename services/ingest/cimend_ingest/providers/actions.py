"""A run of GitHub Actions."""

import asyncio
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import structlog
from msgspec.structs import replace

from cimend.config.settings import Settings
from cimend.core.errors import Unavailable
from cimend.events.ci import Job, Merge, Result, Run
from cimend.forge.github import Api
from cimend.forge.permissions import MissingPermission
from cimend.http.client import HttpClient
from cimend.http.responses import Refused
from cimend.logs import text
from cimend.logs.redact import redact_text
from cimend_ingest.fetch.forge import Forge
from cimend_ingest.notices import Notice, RunCompleted
from cimend_ingest.providers import Poll, github_webhooks, job_reports
from cimend_ingest.providers.actions_artifacts import download, fix_of
from cimend_ingest.providers.actions_endings import TIMED_OUT, invalid_file, time_out_by_duration
from cimend_ingest.providers.actions_reports import RunReports
from cimend_ingest.providers.github_polling import RepositoryPoll
from cimend_ingest.records import Build, Failed, LogIsLate, Source
from cimend_ingest.workflows import deployment_names, derive, files
from cimend_ingest.workflows.job_log import JobLog
from cimend_ingest.workflows.workflow import Workflow

READ = {"actions": "read", "checks": "read", "contents": "read"}
CHECKOUT_BYTES = 200_000  # the start of a log, which has the checkout step
FAILED = ("failure", "timed_out")
GONE = "The job's log is no longer available."

logger = structlog.get_logger()


@dataclass(frozen=True)
class Actions:
    settings: Settings
    http: HttpClient
    forge: Forge
    name = "github"
    notice_type = RunCompleted

    @property
    def webhook_secret(self) -> str | None:
        return self.settings.github_webhook_secret

    def is_authentic(self, secret: str, headers: Mapping[str, str], query: Mapping[str, str], body: bytes) -> bool:
        return github_webhooks.is_authentic(secret, headers, body)

    def notice_of(self, headers: Mapping[str, str], body: bytes) -> Notice | None:
        return github_webhooks.notice_of(headers, body)

    def polls(self) -> Mapping[str, Poll]:
        names = (name for name in self.settings.repositories if "*" not in name)
        return {name.lower(): RepositoryPoll(self.forge.github, name) for name in names}

    async def fetch(self, source: Source, notice: RunCompleted, patient: bool) -> Build | None:
        api = await self.forge.github.repository(source.repository.name, **READ)
        listed = await api.find(f"/actions/runs/{notice.run}")
        if not listed or not listed["head_branch"]:
            return None
        jobs = [job async for job in api.each(f"/actions/runs/{notice.run}/attempts/{notice.attempt}/jobs", "jobs")]
        # The run tells of its latest attempt, which may have passed since.
        is_latest = listed.get("run_attempt", 1) == notice.attempt
        attempt = listed if is_latest else await api.find(f"/actions/runs/{notice.run}/attempts/{notice.attempt}")
        is_green = attempt and attempt["conclusion"] == "success"  # then what failed has `continue-on-error`
        timed_out = {} if is_green else await _time_outs(api, listed, jobs)
        broken = [] if is_green else [job for job in jobs if job["conclusion"] in FAILED or job["id"] in timed_out]
        logs = {job["id"]: await self._evidence(api, job, timed_out.get(job["id"]), patient) for job in broken}
        # A pull request's run has the merge's copy of the workflow, which the base may have changed.
        merge = await asyncio.to_thread(_merge_in, logs.values(), listed["head_sha"])
        path, commit = listed["path"].partition("@")[0], (merge and merge.commit) or listed["head_sha"]
        if (data := await api.file(path, commit)) is None and merge:
            data = await api.file(path, commit := listed["head_sha"])
        workflow = Workflow.parse(data)
        stopped = [job["name"] for job in jobs if job in broken or job["conclusion"] == "cancelled"]
        failing = [job["name"] for job in jobs if job["conclusion"] not in ("success", "skipped")]
        used = await files.used_by(workflow, lambda path: api.file(path, commit)) if broken else {}
        deploys = _deployment(listed["path"], workflow, used, failing) if broken else None
        first = await api.find(f"/actions/runs/{notice.run}/attempts/1") if notice.attempt > 1 else None
        waited = bool(first and first["conclusion"] == "action_required")
        run = replace(await self._run(source, notice, listed, workflow), deploys=deploys, needed_approval=waited)
        build, known = Build(run), derive.Definitions(workflow, used, source.repository.name, run)
        green = [job["name"] for job in jobs if job["conclusion"] == "success"]
        on_base = await _passing_on_base(api, listed["workflow_id"], run) if broken else set()
        changed = await self.forge.changed_files(source, run) if on_base else []
        reports, wants_passed = RunReports(api, self.http, notice.run), source.settings.settings.reports_of_passed_jobs
        began = (attempt or {}).get("run_started_at") or ""  # a re-run lists the jobs that it did not repeat

        for job in jobs:
            (name, leg), shown = workflow.name_and_leg(job["name"]), redact_text(job["name"])
            steps = job.get("steps") or []
            passed = tuple(redact_text(step["name"]) for step in steps if step["conclusion"] == "success")
            if job not in broken:
                result = Result.PASSED if job["conclusion"] == "success" else Result.NOT_RUN
                has_news = wants_passed and result is Result.PASSED and job["started_at"] >= began
                flaky = await job_reports.flaky_tests(shown, reports.of_passed(job)) if has_news else ()
                build.others.append(Job(name, result, leg, shown=shown, flaky_tests=flaky))
                continue
            step = next((s for s in steps if s["conclusion"] in ("failure", "timed_out", "cancelled")), None)
            log = logs[job["id"]]
            line = _line_of_error(log, step) if step else None
            fix, why_no_fix = await fix_of(api, self.http, listed, log, patient)
            build.failed.append(
                Failed(
                    # A re-run lists the jobs that it did not repeat under new ids, but with their old times.
                    identity=f"actions {notice.run} {job['name']} {job['started_at']}",
                    job=Job(name, Result.FAILED, leg, passed, redact_text(step["name"]) if step else "", shown=shown),
                    log=log,
                    failing_line=line,
                    baseline=await self._last_green(api, source, listed["workflow_id"], job["name"]),
                    check=partial(derive.of_failure, known, job["name"], step["name"] if step else "", line, green),
                    merge=lambda log: JobLog.read(log).merge_of(run.commit),
                    suspects=changed if job["name"] in on_base else (),
                    follows_failure=workflow.needs_any(job["name"], stopped),
                    fix=fix,
                    why_no_fix=why_no_fix,
                    evidence=await reports.of_failed(job, log, patient),
                )
            )
        if attempt and not broken and (invalid := invalid_file(attempt, jobs, run, workflow)):
            build.failed.append(invalid)
        return build

    async def _run(self, source: Source, notice: RunCompleted, listed: Any, workflow: Workflow) -> Run:
        branch, commit, head = listed["head_branch"], listed["head_sha"], listed["head_repository"]
        created = datetime.fromisoformat(listed["created_at"])
        fork = (
            None if head and head["id"] == listed["repository"]["id"] else (head or {}).get("full_name", "deleted/fork")
        )
        run = Run(
            "actions",
            str(notice.run),
            listed["path"],
            branch,
            commit,
            created,
            notice.attempt,
            fork=fork,
            url=listed["html_url"],
            event=listed["event"],
            workflow_name=deployment_names.shown(workflow.name or listed["name"] or ""),
        )
        return await self.forge.with_pull(source, run)

    async def _evidence(self, api: Api, job: Any, time_out: str | None, patient: bool) -> bytes:
        async def notes() -> str:
            with suppress(MissingPermission):
                return time_out or await _annotations(api, job)
            return ""

        try:
            log = await self._log(api, job["id"])
        except Refused as refusal:
            if refusal.status != 410 and patient:
                raise LogIsLate(f"the log of job {job['id']} is not there yet") from None
            return f"{GONE}\n{await notes()}".encode()
        # A job that was stopped from outside learns why only from its annotations.
        return log + (await notes()).encode() if job["conclusion"] != "failure" else log

    async def _log(self, api: Api, job_id: int) -> bytes:
        return await download(api, self.http, f"/actions/jobs/{job_id}/logs")

    async def _last_green(self, api: Api, source: Source, workflow_id: int, name: str) -> bytes | None:
        with suppress(Refused, Unavailable):  # a help, and never a reason to wait
            wanted = {"status": "success", "branch": str(source.repository.default_branch), "event": "push"}
            for run in (await api.get(f"/actions/workflows/{workflow_id}/runs", per_page=1, **wanted))["workflow_runs"]:
                async for job in api.each(f"/actions/runs/{run['id']}/jobs", "jobs"):
                    if job["name"] == name:
                        return await self._log(api, job["id"])
        return None


def _merge_in(logs: Iterable[bytes], head: str) -> Merge | None:
    starts = (text.clean(log[:CHECKOUT_BYTES]).data.decode(errors="replace") for log in logs if b" Merge " in log)
    return next(filter(None, (JobLog.read(start).merge_of(head) for start in starts)), None)


def _deployment(path: str, workflow: Workflow, used: Mapping[str, Workflow], failing: list[str]) -> str | None:
    names = workflow.name, path.partition("@")[0].rpartition("/")[2]
    return deployment_names.by_name("workflow", names) or workflow.deployment(failing, used)


async def _passing_on_base(api: Api, workflow_id: int, run: Run) -> set[str]:
    """The jobs that passed in the latest run on a pull request's base."""
    with suppress(Refused, Unavailable):
        if run.pull and run.pull.base:
            wanted = {"status": "completed", "branch": run.pull.base, "event": "push"}
            for latest in (await api.get(f"/actions/workflows/{workflow_id}/runs", per_page=1, **wanted))[
                "workflow_runs"
            ]:
                jobs = api.each(f"/actions/runs/{latest['id']}/jobs", "jobs")
                return {job["name"] async for job in jobs if job["conclusion"] == "success"}
    return set()


async def _time_outs(api: Api, listed: Any, jobs: list[Any]) -> dict[int, str]:
    """What is said of each job that timed out. It ends as cancelled, just as a sibling of a failed leg does."""
    cancelled = [job for job in jobs if job["conclusion"] == "cancelled"]
    try:
        said = {job["id"]: await _annotations(api, job) for job in cancelled}
    except MissingPermission:
        workflow = Workflow.parse(await api.file(listed["path"].partition("@")[0], listed["head_sha"]))
        said = {job["id"]: time_out_by_duration(job, workflow) for job in cancelled}
        logger.warning(
            "without the permission Checks (read), a time-out is known only by the job's duration; see `cimend doctor`",
            run=listed["html_url"],
        )
    return {id: notes for id, notes in said.items() if TIMED_OUT in notes}


async def _annotations(api: Api, job: Any) -> str:
    lines = []
    try:
        async for note in api.each(f"/check-runs/{job['check_run_url'].rpartition('/')[2]}/annotations"):
            if note["annotation_level"] == "failure":
                place = "" if note["path"] == ".github" else f"{note['path']}:{note['start_line']}: "
                message = note["message"] or ""
                lines.append(f"##[error]{'' if message.startswith(note['path']) else place}{message}\n")
    except MissingPermission:
        raise
    except Refused:
        pass  # they have expired
    return "".join(lines)


def _line_of_error(log: bytes, step: Any) -> int | None:
    """An earlier step may have failed too, and been allowed to. Times tell them apart."""
    first, last = ((step.get(key) or "")[:19].encode() for key in ("started_at", "completed_at"))
    errors = [found for found in re.finditer(rb"\n(\S{19})\S{0,12} ##\[error\]", log) if first <= found[1] <= last]
    return log.count(b"\n", 0, errors[-1].end()) + 1 if errors else None
