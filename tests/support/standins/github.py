"""GitHub as a whole, with Actions."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain

from tests.support.standins import runner_log
from tests.support.standins.github_base import REPO, Base
from tests.support.standins.github_forks import ForkSide
from tests.support.standins.github_git import GitSide
from tests.support.standins.github_issues import IssueSide
from tests.support.standins.github_reviews import ReviewSide
from tests.support.standins.serving import Reply, Storage, route
from tests.support.standins.shapes import shaped

WORKFLOW = ".github/workflows/ci.yml"


@dataclass
class Job:
    name: str
    conclusion: str
    command: str = "true"
    output: str | None = ""  # None once it has expired
    step: str = "Check"
    annotation: str = ""
    minutes: int = 0  # how long it ran
    continues_on_error: bool = False  # it is listed as failed, but its run is not
    steps: tuple = ()  # the log's lines for each step up to the last, if there is more than the command
    lines: tuple = ()  # the whole log instead, as a simulated job has printed it
    after: tuple = ()  # the log's lines for the steps after the command
    tests: tuple = ()  # the test cases that CircleCI or Jenkins has recorded for it

    def log(self, time):
        ending = ["##[error]Process completed with exit code 1."] * (self.conclusion == "failure")
        steps = self.steps or [runner_log.run(self.command)]
        lines = [
            *(self.lines or [*chain(*steps), *self.output.splitlines(), *ending]),
            *self.after,
            "Post job cleanup.",
        ]
        return "".join(f"{time[:-1]}.1234567Z {line}\n" for line in lines).encode("utf-8-sig")


class GitHub(Base, GitSide, ForkSide, ReviewSide, IssueSide):
    def __init__(self, folder, app_key=None):
        super().__init__(app_key)
        self.create_repository(folder)
        self.start_issues()
        self.storage, self.runs, self.jobs, self.artifacts = Storage(), [], [], []
        self._waits = []

    def close(self):
        self.storage.close()
        super().close()

    def add_run(self, branch, *jobs, commit=None, fork=None, event="push"):
        """Gives the webhook that announces it."""
        id, now = len(self.runs) + 1, self.now()
        run = {
            "id": id,
            "run_attempt": 1,
            "workflow_id": 9,
            "name": "CI",
            "path": WORKFLOW,
            "event": event,
            "status": "completed",
            "head_branch": branch,
            "head_sha": commit or self.head(branch),
            "created_at": now,
            "updated_at": now,
            "html_url": f"{self.repository['html_url']}/actions/runs/{id}",
            "repository": self.repository,
            "head_repository": {"id": 1, "full_name": fork} if fork else self.repository,
        }
        self.runs.append(run)
        return self.finish(run, *jobs)

    def finish(self, run, *jobs):
        """Ends the run's latest attempt with these jobs."""
        ends = {job.conclusion for job in jobs if not job.continues_on_error} - {"success", "skipped"}
        conclusion = "success" if not ends else "cancelled" if ends == {"cancelled"} else "failure"
        run |= {"status": "completed", "conclusion": conclusion, "updated_at": self.now()}
        self.jobs += [(dict(run), job) for job in jobs]
        return "workflow_run", {"action": "completed", "workflow_run": dict(run)}

    def add_jobless_run(self, branch, conclusion, *, is_named=True, **about):
        """A run that awaits approval, or did so in vain, or whose file is invalid. If GitHub reads no name in the
        file, the run is named by its path."""
        self.add_run(branch, **about)
        self.runs[-1] |= {"conclusion": conclusion, "name": "CI" if is_named else WORKFLOW}
        return self.runs[-1]

    def approve(self, run, *jobs):
        """The wait stays on record as the first attempt."""
        self._waits.append(dict(run))
        run["run_attempt"] += 1
        return self.finish(run, *jobs)

    @route("POST", rf"{REPO}/actions/runs/(\d+)/rerun-failed-jobs")
    def rerun(self, request, id):
        if not 0 < int(id) <= len(self.runs):
            return None
        run = self.runs[int(id) - 1]
        if run["status"] != "completed":
            return Reply({"message": "This workflow is already running"}, 403)
        run |= {"status": "queued", "run_attempt": run["run_attempt"] + 1}
        return Reply({}, 201)

    @route("GET", f"{REPO}/actions/(?:workflows/9/)?runs")
    def list_runs(self, request):
        created = request.query.get("created", "<=9")
        assert created.startswith("<=")
        wanted = [
            run
            for run in reversed(self.runs)
            if request.query.get("status", "completed") in (run["status"], run["conclusion"])
            and request.query.get("branch", run["head_branch"]) == run["head_branch"]
            and run["created_at"] <= created[2:]
        ]
        is_search = {"status", "branch", "created", "event"} & set(request.query)
        return self.paged(request, "WorkflowRun", wanted[:1000] if is_search else wanted, "workflow_runs")

    @route("GET", rf"{REPO}/actions/runs/(\d+)")
    def get_run(self, request, id):
        return shaped("WorkflowRun", self.runs[int(id) - 1])

    @route("GET", rf"{REPO}/actions/runs/(\d+)/attempts/(\d+)")
    def get_attempt(self, request, id, attempt):
        attempts = (*self._waits, *(run for run, _ in self.jobs))
        ended = (run for run in attempts if (run["id"], run["run_attempt"]) == (int(id), int(attempt)))
        return next((shaped("WorkflowRun", run) for run in ended), None)

    @route("GET", rf"{REPO}/actions/runs/(\d+)(?:/attempts/(\d+))?/jobs")
    def list_jobs(self, request, id, attempt):
        def listed(number, run, job):
            start = datetime.fromisoformat(run["updated_at"]) - timedelta(minutes=job.minutes)
            times = {
                "status": "completed",
                "started_at": f"{start:%Y-%m-%dT%H:%M:%SZ}",
                "completed_at": run["updated_at"],
            }
            steps = [{"name": "Set up job", "conclusion": "success"}, {"name": job.step, "conclusion": job.conclusion}]
            named = {"id": number, "name": job.name, "check_run_url": f"{self.url}{REPO}/check-runs/{number}"}
            return named | times | {"conclusion": job.conclusion, "steps": [step | times for step in steps]}

        jobs = [
            listed(number, run, job)
            for number, (run, job) in enumerate(self.jobs)
            if (run["id"], run["run_attempt"]) == (int(id), int(attempt or 1))
        ]
        return self.paged(request, "Job", jobs, "jobs")

    @route("GET", rf"{REPO}/actions/jobs/(\d+)/logs")
    def get_log(self, request, id):
        run, job = self.jobs[int(id)]
        if job.output is None:
            return Reply({"message": "Gone"}, 410)
        return Reply(b"", 302, {"Location": self.storage.link_to(job.log(run["updated_at"]))})

    @route("GET", rf"{REPO}/check-runs/(\d+)/annotations")
    def list_annotations(self, request, id):
        said = self.jobs[int(id)][1].annotation
        notes = [{"path": ".github", "annotation_level": "failure", "message": said}] if said else []
        return self.paged(request, "CheckAnnotation", notes)

    @route("GET", f"{REPO}/commits/.+/check-runs")
    def list_check_runs(self, request):
        return self.paged(request, "CheckRun", [{"id": id} for id in range(len(self.jobs))], "check_runs")

    def add_artifact(self, run, name, data, expired=False):
        listed = {"id": len(self.artifacts), "name": name, "size_in_bytes": len(data), "expired": expired}
        self.artifacts.append((run, listed := listed | {"created_at": self.now()}, data))
        return listed

    @route("GET", rf"{REPO}/actions/runs/(\d+)/artifacts")
    def list_artifacts(self, request, id):
        of_run = [listed for run, listed, _ in self.artifacts if run == int(id)]
        named = [listed for listed in of_run if request.query.get("name", listed["name"]) == listed["name"]]
        return self.paged(request, "Artifact", named, "artifacts")

    @route("GET", rf"{REPO}/actions/artifacts/(\d+)/zip")
    def download_artifact(self, request, id):
        _, listed, data = self.artifacts[int(id)]
        if listed["expired"]:
            return Reply({"message": "Artifact has expired"}, 410)
        return Reply(b"", 302, {"Location": self.storage.link_to(data)})
