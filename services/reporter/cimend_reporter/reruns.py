"""Running a run's failed jobs again. Neither provider can be asked twice safely, so each is looked at first."""

from dataclasses import dataclass
from typing import Any

import httpx

from cimend import remote, telemetry
from cimend.bus.slow import Shift
from cimend.errors import Unavailable
from cimend.events.catalogue import AnyEvent
from cimend.github import GitHub
from cimend.remote import Refused
from cimend.settings import Settings
from cimend_reporter.memory import State
from cimend_reporter.work import RunAgain, ending


@dataclass(frozen=True)
class Rerunner:
    settings: Settings
    github: GitHub

    async def run_again(self, work: RunAgain, shift: Shift[State]) -> AnyEvent:
        if self.settings.dry_run:
            return ending(work, "this is a dry run")
        try:
            await (self._on_actions if work.run.provider == "actions" else self._on_circleci)(work, shift)
        except Refused as refusal:
            return ending(work, str(refusal))
        return ending(work)

    async def _on_actions(self, work: RunAgain, shift: Shift[State]) -> None:
        api, path = await self.github.repository(work.repository.name, actions="write"), f"/actions/runs/{work.run.id}"
        now = await api.get(path)
        if now["run_attempt"] == work.run.attempt and now["status"] == "completed":
            await shift.confirm()
            await api.send("POST", f"{path}/rerun-failed-jobs")

    async def _on_circleci(self, work: RunAgain, shift: Shift[State]) -> None:
        # A re-run is a new workflow of the same pipeline.
        workflow = await self._circleci("GET", f"workflow/{work.run.id}")
        siblings = (await self._circleci("GET", f"pipeline/{workflow['pipeline_id']}/workflow"))["items"]
        if sum(each["name"] == workflow["name"] for each in siblings) <= work.run.attempt:
            await shift.confirm()
            await self._circleci("POST", f"workflow/{work.run.id}/rerun", json={"from_failed": True})

    async def _circleci(self, method: str, path: str, **options: Any) -> Any:
        url = f"{self.settings.circleci_url.rstrip('/')}/api/v2/{path}"
        headers = {"Circle-Token": self.settings.circleci_token or "", "Accept": "application/json"}
        try:
            with telemetry.request("CircleCI", method, path) as answered:
                async with httpx.AsyncClient(
                    timeout=self.settings.request_seconds, trust_env=not remote.is_loopback(url)
                ) as http:
                    reply = await http.request(method, url, headers=headers, **options)
                answered(reply.status_code)
        except httpx.HTTPError as error:
            raise Unavailable(f"CircleCI is not answering: {type(error).__name__}") from None
        if reply.status_code == 401:  # a person is better off told than kept waiting for a token
            raise Refused("CircleCI", reply)
        return remote.checked("CircleCI", reply).json()
