import json

from tests.support.standins.github_base import NAME
from tests.support.standins.serving import Reply, StandIn, Storage, route

TOKEN = "a-circleci-token"
# A project that is connected through CircleCI's GitHub App. Its slug has its UUIDs in a shorter form.
ORGANIZATION, PROJECT = "00000000-0000-4000-8000-00000000000a", "00000000-0000-4000-8000-00000000000b"
APP_SLUG = "circleci/TeaShopTeaShopTeaShop1/ShopShopShopShopShop22"


class CircleCI(StandIn):
    def __init__(self):
        super().__init__()
        self.storage, self.workflows, self.jobs = Storage(), [], []

    def close(self):
        self.storage.close()
        super().close()

    def admit(self, request):
        assert request.headers["accept"] == "application/json"
        return (
            None if request.headers.get("circle-token") == TOKEN else Reply({"message": "You must log in first."}, 401)
        )

    def add_workflow(self, branch, commit, time, *jobs, through_app=False):
        """Gives the webhook that announces it."""
        id, url = f"w{len(self.workflows)}", f"https://github.com/{NAME}"
        self.workflows.append(
            {"id": id, "name": "ci", "created_at": time, "stopped_at": time, "pipeline_id": f"p-{id}"}
        )
        self.jobs += [(id, job) for job in jobs]
        vcs = {"revision": commit, "branch": branch, "origin_repository_url": url, "target_repository_url": url}
        source = (
            {"trigger_parameters": {"git": {"checkout_sha": commit, "branch": branch}}} if through_app else {"vcs": vcs}
        )
        return {
            "id": f"event-{id}",
            "type": "workflow-completed",
            "organization": {"id": ORGANIZATION},
            "project": {"id": PROJECT, "slug": APP_SLUG if through_app else f"github/{NAME}"},
            "workflow": {"id": id, "name": "ci", "url": f"{self.url}/workflows/{id}"},
            "pipeline": {"id": f"p-{id}", "created_at": time, "trigger": {"type": "webhook"}, **source},
        }

    @route("GET", "/api/v2/me")
    def me(self, request):
        return {"login": "mender"}

    @route("GET", r"/api/v2/pipeline/p-w(\d+)/workflow")
    def list_workflows(self, request, number):
        return {"items": [w for w in self.workflows if w["pipeline_id"] == f"p-w{number}"], "next_page_token": None}

    @route("GET", r"/api/v2/workflow/w(\d+)")
    def get_workflow(self, request, number):
        return self.workflows[int(number)]

    @route("POST", r"/api/v2/workflow/w(\d+)/rerun")
    def rerun(self, request, number):
        assert request.json == {"from_failed": True}
        self.workflows.append(self.workflows[int(number)] | {"id": f"w{len(self.workflows)}", "stopped_at": None})
        return Reply({"workflow_id": self.workflows[-1]["id"]}, 202)

    @route("GET", r"/api/v2/workflow/(\w+)/job")
    def list_jobs(self, request, id):
        items = [{"name": "hold", "status": "on_hold"}] + [
            {
                "job_number": number,
                "name": job.name,
                "status": {"failure": "failed"}.get(job.conclusion, job.conclusion),
            }
            for number, (workflow, job) in enumerate(self.jobs, 1)
            if workflow == id
        ]
        at = int(request.query.get("page-token", 0))
        return {"items": items[at : at + 1], "next_page_token": str(at + 1) if at + 1 < len(items) else None}

    @route("GET", rf"/api/v2/project/(?:github/{NAME}|{APP_SLUG})/(\d+)/tests")
    def list_tests(self, request, number):
        items = [
            {
                "classname": case.classname,
                "name": case.name,
                "file": "",
                "result": {"passed": "success"}.get(case.result, case.result),
                "message": case.trace,
                "run_time": case.seconds,
                "source": "",
            }
            for case in self.jobs[int(number) - 1][1].tests
        ]
        at = int(request.query.get("page-token", 0))
        return {"items": items[at : at + 3], "next_page_token": str(at + 3) if at + 3 < len(items) else None}

    @route("GET", rf"/api/v1\.1/project/(?:github/{NAME}|{APP_SLUG})/(\d+)")
    def get_job(self, request, number):
        job = self.jobs[int(number) - 1][1]
        parts = [{"type": "out", "message": f"{line}\r\n"} for line in job.output.splitlines()]
        failed = {
            "failed": True,
            "status": "failed",
            "bash_command": f"#!/bin/bash -eo pipefail\n{job.command}",
            "output_url": self.storage.link_to(json.dumps(parts).encode()),
        }
        passed = {"failed": None, "status": "success"}
        return {
            "steps": [{"name": "Checkout code", "actions": [passed]}, {"name": job.step, "actions": [passed, failed]}]
        }
