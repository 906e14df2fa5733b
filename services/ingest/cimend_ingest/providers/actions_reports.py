"""The JUnit XML and SARIF that a job of GitHub Actions has uploaded as artifacts.

GitHub does not say which job an artifact is from, but the job's log does: the upload prints the artifact's id.
"""

import asyncio
import io
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from cimend.core.errors import Problem
from cimend.evidence import files
from cimend.evidence.found import NOTHING, Evidence, combined
from cimend.forge.github import Api
from cimend.http.client import HttpClient
from cimend_ingest.providers import job_reports
from cimend_ingest.providers.actions_artifacts import download

MAX_ARCHIVE_BYTES = 20 << 20
MAX_ARTIFACTS = 5  # of one job

_UPLOADED = re.compile(
    rb"Z Artifact (.{1,300}) has been successfully uploaded! Final size is \d+ bytes\. Artifact ID is (\d{1,18})"
)
_DOWNLOADED = re.compile(rb"Z - (.{1,300}) \(ID: \d+, Size: ")
_LIKELY = re.compile(rb"(?i)junit|xunit|sarif|surefire|failsafe|\.xml|(?:tests?|lint|scan)[-_ /]?(?:result|report)")
_LIKELY_NAME = re.compile(rb"(?i)(?<!la)test|result|report|lint|scan|junit|sarif|surefire")
STEP_BYTES = 5000  # of an upload's log, which has its `path` input


def likely_ids(log: bytes) -> list[int]:
    """The artifacts that the job has uploaded, and whose name or path suggests a report."""
    if any(map(_LIKELY_NAME.search, _DOWNLOADED.findall(log))):
        return []  # it gathers the reports of other jobs
    ids = []
    for found in _UPLOADED.finditer(log):
        step = log[max(found.start() - STEP_BYTES, 0) : found.end()].rpartition(b"##[group]Run ")[2]
        if _LIKELY_NAME.search(found[1]) or _LIKELY.search(step):
            ids.append(int(found[2]))
    return list(dict.fromkeys(ids))[:MAX_ARTIFACTS]


@dataclass
class RunReports:
    api: Api
    http: HttpClient
    run: int
    _listed: dict[int, Any] | None = None

    async def artifacts(self) -> dict[int, Any]:
        if self._listed is None:
            listed = self.api.each(f"/actions/runs/{self.run}/artifacts", "artifacts")
            self._listed = {artifact["id"]: artifact async for artifact in listed}
        return self._listed

    async def of_failed(self, job: Any, log: bytes, patient: bool) -> Evidence:
        ids = await asyncio.to_thread(likely_ids, log)
        return combined([await job_reports.or_nothing(job["name"], self._read(job, id), patient) for id in ids])

    async def of_passed(self, job: Any) -> Evidence:
        if not any(_is_of(artifact, job) for artifact in (await self.artifacts()).values()):
            return NOTHING  # without the cost of its log
        log = await download(self.api, self.http, f"/actions/jobs/{job['id']}/logs")
        return await self.of_failed(job, log, patient=False)

    async def _read(self, job: Any, id: int) -> Evidence:
        # A log can quote another job's, so the artifact must also be this run's, and of this job's time.
        if not (artifact := (await self.artifacts()).get(id)) or not _is_of(artifact, job):
            return NOTHING
        name = f"the artifact {artifact['name']}"
        if artifact["expired"]:
            raise Problem(f"{name} has expired")
        if artifact["size_in_bytes"] > MAX_ARCHIVE_BYTES:
            raise Problem(f"{name} is larger than {MAX_ARCHIVE_BYTES >> 20} MB")
        archive = io.BytesIO(await download(self.api, self.http, f"/actions/artifacts/{id}/zip"))

        def warn(problem: str) -> None:
            job_reports.warn(job["name"], f"{name}: {problem}")

        try:
            return await asyncio.to_thread(files.parse_zip, archive, warn, datetime.fromisoformat(job["started_at"]))
        except Problem as problem:
            raise Problem(f"{name}: {problem}") from None


def _is_of(artifact: Any, job: Any) -> bool:
    return bool(job["started_at"] <= (artifact["created_at"] or "") <= (job["completed_at"] or ""))
