"""A workflow of CircleCI."""

import hashlib
import hmac
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from cimend.config.settings import Settings
from cimend.core.values import Value
from cimend.events.ci import Job, Result, Run
from cimend.http.circleci import CircleCIClient
from cimend.http.responses import Refused
from cimend.logs.redact import redact_text
from cimend_ingest.fetch.forge import Forge
from cimend_ingest.notices import Notice, WorkflowCompleted
from cimend_ingest.providers import Poll, Unmapped, circleci_reports, job_reports
from cimend_ingest.records import Build, Failed, LogIsLate, Source, plain_check
from cimend_ingest.workflows import deployment_names

FAILED = ("failed", "timedout", "infrastructure_fail")
Id = Annotated[str, Meta(pattern=r"^[\w-]+$")]  # it goes into a URL


class _Revision(Value):
    revision: str | None = None
    checkout_sha: str | None = None
    commit_sha: str | None = None
    branch: str | None = None
    target_repository_url: str | None = None
    origin_repository_url: str | None = None


class _Triggers(Value):
    git: _Revision | None = None
    github_app: _Revision | None = None


class _Trigger(Value):
    type: str = "webhook"


class _Pipeline(Value):
    id: Id
    created_at: datetime
    trigger: _Trigger | None = None
    vcs: _Revision | None = None
    trigger_parameters: _Triggers = _Triggers()


class _Workflow(Value):
    id: Id
    name: str
    url: str | None = None


class _Project(Value):
    slug: Annotated[str, Meta(pattern=r"^\w+/[\w-][\w.-]*/[\w-][\w.-]*$")]
    id: str = ""


class _Organization(Value):
    id: str = ""


class _Payload(Value):
    project: _Project
    pipeline: _Pipeline
    workflow: _Workflow
    organization: _Organization = _Organization()


class _Kind(Value):
    type: str = ""


@dataclass(frozen=True)
class CircleCI:
    settings: Settings
    api: CircleCIClient
    forge: Forge
    name = "circleci"
    notice_type = WorkflowCompleted

    @property
    def webhook_secret(self) -> str | None:
        return self.settings.circleci_webhook_secret

    def polls(self) -> Mapping[str, Poll]:
        return {}

    def is_authentic(self, secret: str, headers: Mapping[str, str], query: Mapping[str, str], body: bytes) -> bool:
        expected = "v1=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
        offered = headers.get("circleci-signature", "").split(",")
        return any(hmac.compare_digest(each.strip().encode(), expected.encode()) for each in offered)

    def notice_of(self, headers: Mapping[str, str], body: bytes) -> Notice | None:
        if msgspec.json.decode(body, type=_Kind).type != "workflow-completed":
            return None
        payload = msgspec.json.decode(body, type=_Payload)
        pipeline, workflow, slug = payload.pipeline, payload.workflow, payload.project.slug
        revision = (
            pipeline.vcs or pipeline.trigger_parameters.git or pipeline.trigger_parameters.github_app or _Revision()
        )
        commit = revision.revision or revision.checkout_sha or revision.commit_sha or ""
        host, _, name = slug.partition("/")
        # CircleCI's API takes the two UUIDs as a slug too, but a webhook's slug has shorter ids.
        keys = (slug, f"circleci/{payload.organization.id}/{payload.project.id}")
        mapped = next(filter(None, map(self.settings.circleci_projects.get, keys)), None)
        if not (repository := mapped or (name if host in ("gh", "github") else None)):
            raise Unmapped(f"the project {slug} is not in the server's `circleci_projects`")
        if not revision.branch or not re.fullmatch("[0-9a-f]{40}", commit):
            return None
        origin = revision.origin_repository_url
        fork = "/".join(origin.split("/")[-2:]) if origin and origin != revision.target_repository_url else None
        return WorkflowCompleted(
            repository,
            slug,
            pipeline.id,
            workflow.id,
            workflow.name,
            pipeline.created_at,
            revision.branch,
            commit,
            workflow.url,
            fork,
            (pipeline.trigger or _Trigger()).type,
        )

    async def fetch(self, source: Source, notice: WorkflowCompleted, patient: bool) -> Build:
        jobs = await self.api.items(f"v2/workflow/{notice.workflow}/job")
        # A re-run from failed may start any job that has not passed.
        left = [job["name"] for job in jobs if job["status"] != "success"]
        deploys = deployment_names.by_name("workflow", [notice.name]) or deployment_names.by_name("job", left)
        build = Build(replace(await self._run(source, notice), deploys=deploys))
        wants_passed = source.settings.settings.reports_of_passed_jobs
        # A re-run lists the jobs that it did not repeat.
        is_mixed = wants_passed and build.run.is_rerun
        began = (await self.api.get(f"v2/workflow/{notice.workflow}"))["created_at"] if is_mixed else ""
        for job in jobs:
            if job["status"] in FAILED and job.get("job_number"):
                build.failed.append(await self._failed(notice, job, patient))
                continue
            result = Result.PASSED if job["status"] == "success" else Result.NOT_RUN
            other = Job(job["name"], result)
            if (
                wants_passed
                and result is Result.PASSED
                and job.get("job_number")
                and (job.get("started_at") or "") >= began
            ):
                fetching = circleci_reports.fetch(self.api, notice.slug, job["job_number"])
                other = replace(other, flaky_tests=await job_reports.flaky_tests(other.name, fetching))
            build.others.append(other)
        return build

    async def _run(self, source: Source, notice: WorkflowCompleted) -> Run:
        # A re-run is a new workflow of the same pipeline.
        siblings = [
            each
            for each in await self.api.items(f"v2/pipeline/{notice.pipeline}/workflow")
            if each["name"] == notice.name
        ]
        ids = [each["id"] for each in sorted(siblings, key=lambda each: each["created_at"])]
        attempt = ids.index(notice.workflow) + 1 if notice.workflow in ids else len(ids) + 1
        run = Run(
            "circleci",
            notice.workflow,
            notice.name,
            notice.branch,
            notice.commit,
            notice.created,
            attempt,
            fork=notice.fork,
            url=notice.url,
            event=notice.trigger,
            first_id=ids[0] if attempt > 1 else None,
        )
        numbered = re.fullmatch(r"pull/(\d+)(?:/head)?", notice.branch)
        return await self.forge.with_pull(source, run, int(numbered[1]) if numbered else None)

    async def _failed(self, notice: WorkflowCompleted, job: Any, patient: bool) -> Failed:
        identity, passed = f"circleci {notice.slug} {job['job_number']}", []
        step = command = shebang = ""
        log = f"The job ended as {job['status']}, and its output is no longer available.".encode()
        try:
            for each in (await self.api.get(f"v1.1/project/{notice.slug}/{job['job_number']}"))["steps"]:
                # A step has one action for each parallel container.
                if action := next((a for a in each["actions"] if a.get("failed") or a.get("status") in FAILED), None):
                    step = redact_text(each["name"])
                    script = action.get("bash_command") or ""
                    shebang, _, command = script.partition("\n") if script.startswith("#!") else ("", "", script)
                    if action.get("output_url"):  # it is signed, so it gets no token
                        output = msgspec.json.decode(await self.api.http.get("CircleCI", action["output_url"]))
                        log = "".join(part["message"] for part in output).encode(errors="replace")
                    break
                passed.append(redact_text(each["name"]))
        except (Refused, msgspec.DecodeError) as trouble:
            if patient and isinstance(trouble, Refused) and trouble.status == 404:
                raise LogIsLate(f"the output of job {job['job_number']} is not there yet") from None
        failed = Job(job["name"], Result.FAILED, "", tuple(passed), step)
        fetching = circleci_reports.fetch(self.api, notice.slug, job["job_number"])
        return Failed(
            identity,
            failed,
            log,
            command.strip(),
            check=partial(plain_check, pipefail="pipefail" in shebang),
            evidence=await job_reports.or_nothing(failed.name, fetching, patient),
        )
