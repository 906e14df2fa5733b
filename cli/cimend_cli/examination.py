"""What `cimend doctor` does. Each examination says what it found, or raises."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import httpx

from cimend import policy
from cimend.bus.connection import connect
from cimend.errors import Problem, Unavailable, describe
from cimend.git import Git
from cimend.github import GitHub
from cimend.policy import RepositorySettings
from cimend.remote import is_loopback
from cimend.settings import Sandboxing, Settings
from cimend_cli import client, explaining, server
from cimend_cli.embedded import postgres, programs
from cimend_cli.output import BAD, GOOD, Output
from cimend_fixer.sandbox import NoSandbox, find_sandbox
from cimend_ingest import wishes
from cimend_ingest.downloads import Downloads
from cimend_ingest.providers import circleci, jenkins
from cimend_ledger import database
from cimend_reporter import notify

NEEDED = {"actions": "write", "checks": "read", "contents": "write", "issues": "write", "pull_requests": "write"}
SANDBOX_ADVICE = (
    "Allow user namespaces (on Ubuntu: sysctl kernel.apparmor_restrict_unprivileged_userns=0; "
    "in a container, see docs/deploying.md). "
    "Until then, only local runs are fixed."
)


class Examination(NamedTuple):
    name: str
    check: Callable[[], Awaitable[str]]
    advice: str
    then: Iterable["Examination"] = ()  # which would only repeat this one's problem


async def examine(settings: Settings, service: str | None, output: Output) -> int:
    return int(not await _all_pass(_examinations(settings, service), output))


async def _all_pass(examinations: Iterable[Examination], output: Output) -> bool:
    passes = []
    for name, check, advice, then in examinations:
        try:
            ok, found = True, await check()
        except Exception as error:
            ok, found = False, describe(error)
            if isinstance(error, Unavailable) and "credentials" not in found:
                advice = "Check its address and the network, or try again later."
        output.result({"check": name, "ok": ok, "found": found, "mend": None if ok else advice})
        output.row("ok" if ok else "problem", f"{name}: {found}", GOOD if ok else BAD)
        if not ok:
            output.row("mend", advice)
        passes.append(ok and await _all_pass(then, output))
    return all(passes)


def _examinations(settings: Settings, service: str | None) -> Iterator[Examination]:
    def concerns(*services: str) -> bool:
        return service in (None, *services)

    yield Examination("git", partial(Git(Path("/")), "--version"), "Install git 2.35 or newer.")
    if not service and server.is_running(settings):
        yield Examination(
            "server", partial(_server, settings), "Check CIMEND_URL and CIMEND_API_TOKEN, and the server's log."
        )
    yield Examination(
        "NATS", partial(_nats, settings), "Point CIMEND_NATS_URL at NATS 2.12+ with JetStream, or unset it."
    )
    if concerns("ledger"):
        yield Examination(
            "Postgres", partial(_postgres, settings), "Point CIMEND_DATABASE_URL at Postgres 14+, or unset it."
        )
    if concerns("fixer"):
        yield Examination("sandbox", partial(_sandbox, settings), SANDBOX_ADVICE)
    if not service:
        yield Examination(f"this checkout's {policy.FILE}", _own_wishes, "Mend the file.")
    if (settings.prompts_dir and concerns("analyzer", "fixer")) or (settings.toolchains and concerns("fixer")):
        folders = [
            *([settings.prompts_dir] if settings.prompts_dir else []),
            *(settings.toolchains if concerns("fixer") else ()),
        ]
        yield Examination("folders", partial(_folders, folders), "Check `prompts_dir` and `toolchains`.")
    if (settings.anthropic_api_key or settings.openai_base_url) and concerns("analyzer", "fixer"):
        advice = "Check CIMEND_ANTHROPIC_API_KEY, or CIMEND_OPENAI_API_KEY, and the base URL."
        yield Examination("model", partial(_models, settings), advice)
    if settings.repositories and concerns("ingest", "analyzer", "fixer", "reporter"):
        advice = "Set or renew CIMEND_GITHUB_TOKEN, or check the App's id and key."
        yield Examination("GitHub", partial(_login, settings), advice, _repositories(settings))
    if settings.repositories and concerns("ingest"):
        yield Examination(
            "news", partial(_news, settings), "Set CIMEND_GITHUB_WEBHOOK_SECRET, or name repositories and poll them."
        )
    if settings.channels and concerns("reporter"):
        yield Examination(
            "notify", partial(_channels, settings), "Mend the URL; Apprise's documentation has each service's form."
        )
    if not concerns("ingest"):
        return
    downloads = Downloads(settings.request_seconds)
    if settings.circleci_token or settings.circleci_webhook_secret:
        advice = "Set CIMEND_CIRCLECI_TOKEN to a personal token, and CIMEND_CIRCLECI_WEBHOOK_SECRET."
        yield Examination("CircleCI", partial(_circleci, settings, downloads), advice)
    for job in settings.jenkins_jobs:
        advice = "Check the job's full name, its repository, and CIMEND_JENKINS_URL, _USER and _TOKEN."
        yield Examination(f"Jenkins {job}", partial(_jenkins, settings, downloads, job), advice)


def _repositories(settings: Settings) -> Iterator[Examination]:
    needs = ", ".join(f"{what} ({level})" for what, level in NEEDED.items())
    for name in (name for name in settings.repositories if "*" not in name):
        file = Examination(f"{name} {policy.FILE}", partial(_wishes, settings, name), "Mend it on the default branch.")
        access = Examination(f"{name} access", partial(_access, settings, name), f"Give the token or the App: {needs}")
        advice = "Check its spelling, and that the token or the App is for it."
        yield Examination(name, partial(_repository, settings, name), advice, (access, file))


async def _server(settings: Settings) -> str:
    async with server.find_or_start(settings) as address, client.connect(address) as api:
        await api.check_health()
        return f"ready at {api.url}"


async def _nats(settings: Settings) -> str:
    if not settings.nats_url:
        return f"embedded, from {await programs.obtain(programs.NATS, programs.folder(settings.programs_dir))}"
    async with connect(settings.nats_url, settings) as bus:
        return f"connected, with {await bus.dead_letters.count()} dead letters"


async def _postgres(settings: Settings) -> str:
    if not settings.database_url:
        wanted = programs.postgres(postgres.version_of_data(Path(str(settings.data_dir), "postgres")))
        return f"embedded, from {await programs.obtain(wanted, programs.folder(settings.programs_dir))}"
    async with database.connect(settings.database_url):
        return "connected, and its schema is current"


async def _sandbox(settings: Settings) -> str:
    if settings.sandbox is Sandboxing.NONE:
        return "turned off in the settings"
    sandbox = await find_sandbox(settings, await programs.bubblewrap(programs.folder(settings.programs_dir)))
    if isinstance(sandbox, NoSandbox):
        raise Problem(sandbox.why)
    return "it starts"


async def _own_wishes() -> str:
    return "valid" if explaining.repository_settings() != RepositorySettings() else "none, or the defaults"


async def _folders(folders: Sequence[str]) -> str:
    if missing := [folder for folder in folders if not Path(folder).expanduser().is_dir()]:
        raise Problem(f"there is no folder {', '.join(missing)}")
    return ", ".join(folders)


async def _models(settings: Settings) -> str:
    """Asks for the list of models, which is free. A gateway may not have one, so only a refusal counts."""
    listings: dict[str, dict[str, str]] = {}
    if key := settings.anthropic_api_key:
        headers = {"x-api-key": key, "anthropic-version": "2023-06-01"}
        listings[f"{settings.anthropic_base_url.rstrip('/')}/v1/models"] = headers
    if base := settings.openai_base_url:
        key = settings.openai_api_key
        listings[f"{base.rstrip('/')}/models"] = {"Authorization": f"Bearer {key}"} if key else {}
    for url, headers in listings.items():
        try:
            async with httpx.AsyncClient(timeout=settings.request_seconds, trust_env=not is_loopback(url)) as http:
                if (await http.get(url, headers=headers)).status_code == 401:
                    raise Problem(f"{httpx.URL(url).host} does not accept the key")
        except httpx.HTTPError:
            raise Unavailable(f"{httpx.URL(url).host} cannot be reached") from None
    return "its API answers, and does not refuse the key"


async def _login(settings: Settings) -> str:
    return f"signed in as {await GitHub(settings).login()}"


async def _news(settings: Settings) -> str:
    polled = settings.poll_seconds and not any("*" in name for name in settings.repositories)
    ways = [way for way, is_on in (("webhooks", settings.github_webhook_secret), ("polling", polled)) if is_on]
    if not ways:
        raise Problem("some repositories are neither polled nor able to send webhooks")
    return "by " + " and ".join(ways)


async def _repository(settings: Settings, name: str) -> str:
    await (await GitHub(settings).repository(name, metadata="read")).get("")
    return "found"


async def _access(settings: Settings, name: str) -> str:
    github = GitHub(settings)
    if github.is_app:
        granted = (await github.installation(name))["permissions"]
        if missing := [
            f"{what} ({level})" for what, level in NEEDED.items() if granted.get(what) not in (level, "write")
        ]:
            raise Problem(f"the App lacks {', '.join(missing)}")
    api = await github.repository(name, actions="read", issues="read", pull_requests="read")
    found = await api.get("")
    for path in ("/actions/runs", "/issues", "/pulls"):
        await api.get(path, per_page=1)
    if not github.is_app and not found.get("permissions", {}).get("push"):
        raise Problem("the token's owner cannot push, so fixes become patches and labels are dropped")
    if not found["has_issues"]:
        return "reachable; issues are turned off, so only pull requests get reports"
    return (
        "all permissions granted"
        if github.is_app
        else "readable, and its owner may push (a token's right to write cannot be asked)"
    )


async def _wishes(settings: Settings, name: str) -> str:
    api = await GitHub(settings).repository(name, contents="read")
    data = await api.file(policy.FILE, (await api.get(""))["default_branch"])
    if problem := wishes.settings_read(data).problem:
        raise Problem(problem)
    return "valid" if data is not None else "none, so a failed step's own command is the check"


async def _channels(settings: Settings) -> str:
    notify.check(settings.channels)
    return f"{len(settings.channels)} well-formed; nothing was sent"


async def _circleci(settings: Settings, downloads: Downloads) -> str:
    if not settings.circleci_webhook_secret:
        raise Problem("there is no webhook secret")
    return f"signed in as {(await circleci.Api(settings, downloads).get('v2/me'))['login']}"


async def _jenkins(settings: Settings, downloads: Downloads, job: str) -> str:
    if not settings.allows(repository := settings.jenkins_jobs[job]):
        raise Problem(f"{repository} is not in `repositories`")
    if not await jenkins.Api(settings, downloads).json(f"{jenkins.path_of(job)}api/json"):
        raise Problem("there is no such job")
    return f"readable, for {repository}"
