"""A build of Jenkins."""

import asyncio
import base64
import hmac
import html
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import quote, unquote

import msgspec
import structlog

from cimend.config.settings import Settings
from cimend.core.errors import Problem, Unavailable
from cimend.core.values import Value
from cimend.events.ci import Job, Merge, Result, Run
from cimend.evidence.found import Evidence
from cimend.http.client import HttpClient
from cimend.logs.redact import redact_text
from cimend_ingest.fetch.forge import Forge
from cimend_ingest.notices import BuildCompleted, Notice
from cimend_ingest.providers import Poll, Unmapped, jenkins_reports, job_reports
from cimend_ingest.records import Build, Failed, Source

FAILED = ("FAILURE", "FAILED", "UNSTABLE")
_PATH = re.compile(r"(?:job/(?!\.\.?/)[^/?#\s]+/)+\d+/$")
_TIMED_OUT = re.compile(rb"Timeout has been exceeded|Build timed out")
_REPEATS = re.compile(r"(?:Replayed|Rebuilds build|Restarted from build) #(\d{1,9})")
MAX_ATTEMPTS = MAX_EARLIER_BUILDS = 10
# Jenkins leaves `revision` out unless it is asked for by name.
BUILD_FIELDS = (
    "result,building,timestamp,previousBuild[number],"
    "actions[causes[shortDescription],revision[hash,pullHash],remoteUrls,lastBuiltRevision[SHA1,branch[name]]]"
)

logger = structlog.get_logger()


class _Build(Value):
    phase: str = ""
    url: str = ""


class _Payload(Value):
    build: _Build


def _notice(settings: Settings, url: str) -> Notice | None:
    # Only the path is taken. Credentials go to the configured server, never to one that a payload names.
    path = _PATH.search(url) if len(url) < 2000 else None
    mapped = path and _mapping(settings, path[0])
    return BuildCompleted(settings.jenkins_jobs[mapped[0]], path[0]) if path and mapped else None


def _names(path: str) -> list[str]:
    return [unquote(segment) for segment in path.split("/")[1:-2:2]]


def _mapping(settings: Settings, path: str) -> tuple[str, str | None] | None:
    """The configured job that a build belongs to and, in a multibranch one, the branch's own job."""
    names = _names(path)
    if "/".join(names) in settings.jenkins_jobs:
        return "/".join(names), None
    return ("/".join(names[:-1]), unquote(names[-1])) if "/".join(names[:-1]) in settings.jenkins_jobs else None


async def first_attempt(path: str, listed: Any, read: Callable[[str], Awaitable[Any]]) -> str | None:
    """The build that this one runs again, if its cause names one. Another build of the commit is no re-run."""
    job, first = path.rstrip("/").rpartition("/")[0], None
    for _ in range(MAX_ATTEMPTS):
        causes = (cause for action in listed.get("actions", ()) if action for cause in action.get("causes", ()))
        named = [int(found[1]) for cause in causes if (found := _REPEATS.match(cause.get("shortDescription") or ""))]
        if not named:
            break
        listed = await read(first := f"{job}/{min(named)}/")
    return first


def _merge_in(console: bytes, head: str) -> Merge | None:
    """With the merge strategy, the checkout merges the base into the pull request, and says so."""
    found = re.search(rb"Merging \S+ commit ([0-9a-f]{40}) into PR head commit ([0-9a-f]{40})", console)
    return Merge(found[1].decode()) if found and found[2].decode() == head else None


def path_of(job: str) -> str:
    return "".join(f"job/{quote(name)}/" for name in job.split("/"))


@dataclass(frozen=True)
class Api:
    settings: Settings
    http: HttpClient

    async def _find(self, path: str, **params: str) -> bytes | None:
        if not self.settings.jenkins_url:
            raise Problem("set CIMEND_JENKINS_URL")
        auth = (self.settings.jenkins_user, self.settings.jenkins_token or "") if self.settings.jenkins_user else None
        url = f"{self.settings.jenkins_url.rstrip('/')}/{path}"
        return await self.http.find("Jenkins", url, auth=auth, params=params or None)

    async def json(self, path: str, **params: str) -> Any:
        return msgspec.json.decode(await self._find(path, **params) or b"{}")

    async def build(self, path: str) -> Any:
        return await self.json(f"{path}api/json", tree=BUILD_FIELDS)

    async def completed_since(self, job: str, since: datetime) -> AsyncIterator[Notice]:
        builds = "builds[url,result,timestamp,duration,building]{0,100}"
        listed = await self.json(f"{path_of(job)}api/json", tree=f"{builds},jobs[{builds}]")
        for build in (build for each in (listed, *listed.get("jobs", ())) for build in each.get("builds", ())):
            ended = datetime.fromtimestamp((build["timestamp"] + build["duration"]) / 1000, UTC)
            if not build.get("building") and ended >= since and (notice := _notice(self.settings, build["url"])):
                yield notice


@dataclass(frozen=True)
class Jenkins(Api):
    forge: Forge
    name = "jenkins"
    notice_type = BuildCompleted

    @property
    def webhook_secret(self) -> str | None:
        return self.settings.jenkins_webhook_secret

    def is_authentic(self, secret: str, headers: Mapping[str, str], query: Mapping[str, str], body: bytes) -> bool:
        """The Notification plugin cannot sign, so the secret is in its URL: as the password, or as `?token=`."""
        offered = query.get("token", "").encode()
        with suppress(ValueError):
            offered = (
                offered or base64.b64decode(headers.get("authorization", "").removeprefix("Basic ")).partition(b":")[2]
            )
        return hmac.compare_digest(offered, secret.encode())

    def notice_of(self, headers: Mapping[str, str], body: bytes) -> Notice | None:
        build = msgspec.json.decode(body, type=_Payload).build
        if build.phase not in ("COMPLETED", "FINALIZED"):
            return None
        if not (notice := _notice(self.settings, build.url)) and (path := _PATH.search(build.url[:2000])):
            raise Unmapped(f"the job {'/'.join(_names(path[0]))} is not in the server's `jenkins_jobs`")
        return notice

    def polls(self) -> Mapping[str, Poll]:
        jobs = (job for job, repository in self.settings.jenkins_jobs.items() if self.settings.allows(repository))
        return {f"jenkins {job}": partial(self.completed_since, job) for job in jobs}

    async def fetch(self, source: Source, notice: BuildCompleted, patient: bool) -> Build | None:
        path, mapped = notice.path, _mapping(self.settings, notice.path)
        listed = await self.build(path)
        if listed.get("building"):  # a pipeline may announce its end early, and the later notice is the same
            raise Unavailable(f"{path} is still running")
        if not listed or not mapped:
            return None
        name, result, console = mapped[0].rpartition("/")[2], listed["result"], b""
        if result != "SUCCESS":
            console = await self._find(f"{path}consoleText") or b"The build's log is no longer available."
        timed_out = result == "ABORTED" and _TIMED_OUT.search(console)
        if (result not in ("SUCCESS", *FAILED) and not timed_out) or not (
            run := await self._run(source, notice, listed, *mapped)
        ):
            return None
        if result == "SUCCESS":
            wanted = source.settings.settings.reports_of_passed_jobs
            flaky = await job_reports.flaky_tests(name, self._tests(path, None)) if wanted else ()
            return Build(run, others=[Job(name, Result.PASSED, flaky_tests=flaky)])

        stages = (await self.json(f"{path}wfapi/describe")).get("stages", [])
        passed = tuple(stage["name"] for stage in stages if stage["status"] == "SUCCESS")
        parallel = b"[Pipeline] parallel" in console
        baseline = await self._find(f"{path.rstrip('/').rpartition('/')[0]}/lastSuccessfulBuild/consoleText")
        build, merge = Build(run), _merge_in(console, run.commit)
        stage_ids = []  # of each failure
        for stage in (stage for stage in stages if stage["status"] in (*FAILED, "ABORTED" if timed_out else "")):
            nodes = (await self.json(f"{path}execution/node/{int(stage['id'])}/wfapi/describe")).get(
                "stageFlowNodes", []
            )
            # Stages that were skipped after a failure are listed as failed too, but no step of theirs is.
            if node := next((node for node in nodes if node["status"] in (*FAILED, "ABORTED")), None):
                command = node.get("parameterDescription") or "" if node["name"] == "Shell Script" else ""
                own = await self.json(f"{path}execution/node/{int(node['id'])}/wfapi/log")
                # A step's own log is its last 10 kB. The console has it all, but mixes parallel branches.
                use_own = command and own.get("text") and not timed_out and (parallel or not own.get("hasMore"))
                log = (
                    html.unescape(re.sub(r"<[^<>]*>", "", own["text"])).encode(errors="replace") if use_own else console
                )
                stage_ids.append(str(stage["id"]))
                job = Job(name, Result.FAILED, stage["name"] if parallel else "", passed, redact_text(stage["name"]))
                build.failed.append(
                    Failed(f"jenkins {path} {stage['id']}", job, log, command, baseline=baseline, merge=lambda _: merge)
                )
        if not build.failed:
            build.failed.append(
                Failed(
                    f"jenkins {path}",
                    Job(name, Result.FAILED, "", passed),
                    console,
                    baseline=baseline,
                    merge=lambda _: merge,
                )
            )
        # Results are often recorded after the stage that made them. That is safe to assume only of a lone failure.
        is_alone = len(build.failed) == 1 and not parallel
        for position, stage_id in enumerate([None] if is_alone else stage_ids):
            evidence = await job_reports.or_nothing(name, self._tests(path, stage_id), patient)
            build.failed[position] = replace(build.failed[position], evidence=evidence)
        return build

    async def _tests(self, path: str, stage: str | None) -> Evidence:
        report = await self._find(f"{path}testReport/api/json", tree=jenkins_reports.FIELDS)
        return await asyncio.to_thread(jenkins_reports.parse, report, stage)

    async def _run(
        self, source: Source, notice: BuildCompleted, listed: Any, job: str, branch: str | None
    ) -> Run | None:
        created = datetime.fromtimestamp(listed["timestamp"] / 1000, UTC)
        commit, named = await self._checkout(source, listed)
        branch = branch or named
        numbered = re.fullmatch(r"PR-(\d+)(?:-head|-merge)?", branch or "")
        if not commit and listed["result"] != "SUCCESS":
            # It failed before its checkout, so it is filed under the commit that it was about to build.
            branch = branch or await self._usual_branch(source, notice.path, listed)
            ref = f"refs/pull/{numbered[1]}/head" if numbered else branch
            commit = await self.forge.head_at(source, ref, created) if ref else None
        if not commit or not branch:
            logger.warning("build ignored: nothing shows which branch and commit it is of", build=notice.path)
            return None
        url = f"{self.settings.jenkins_url}".rstrip("/")
        first = await first_attempt(notice.path, listed, self.build)
        run = Run("jenkins", notice.path, job, branch, commit, created, url=f"{url}/{notice.path}", first_id=first)
        return await self.forge.with_pull(source, run, int(numbered[1]) if numbered else None)

    async def _checkout(self, source: Source, listed: Any) -> tuple[str | None, str]:
        """The commit and the branch that a build is of. It lists the checkouts of its shared libraries too."""
        actions = [action for action in listed.get("actions", ()) if action]
        revision: Any = next((action["revision"] for action in actions if action.get("revision")), {})
        commit = revision.get("pullHash") or revision.get("hash")
        suffix = re.compile(rf"[/:]{re.escape(source.repository.name)}(?:\.git)?/?$", re.IGNORECASE)
        checkouts = [action for action in actions if action.get("lastBuiltRevision")]
        own = [action for action in checkouts if any(map(suffix.search, action.get("remoteUrls", ())))]
        for built in (action["lastBuiltRevision"] for action in own or checkouts):
            if (
                own or built["SHA1"] == commit or await self.forge.has_commit(source, built["SHA1"])
            ):  # as when it builds from a mirror
                named = next((each["name"] for each in built.get("branch", ())), "")
                return commit or built["SHA1"], re.sub(r"^(?:refs/)?(?:remotes/)?(?:origin/|heads/)", "", named)
        return commit, ""

    async def _usual_branch(self, source: Source, path: str, listed: Any) -> str | None:
        """The branch of the job's recent builds, if they all had the same one."""
        branches = set()
        for _ in range(MAX_EARLIER_BUILDS):
            if previous := listed.get("previousBuild"):
                listed = await self.build(f"{path.rstrip('/').rpartition('/')[0]}/{int(previous['number'])}/")
                branches.add((await self._checkout(source, listed))[1])
        branches.discard("")
        return branches.pop() if len(branches) == 1 else None
