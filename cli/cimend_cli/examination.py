"""What `cimend doctor` examines for each service, in which order, and what it advises."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cimend import policy
from cimend.errors import Unavailable, describe
from cimend.git import Git
from cimend.settings import Settings
from cimend_cli import probes, server
from cimend_cli.output import BAD, GOOD, Output
from cimend_ingest.downloads import Downloads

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
            "server",
            partial(probes.running_server, settings),
            "Check CIMEND_URL and CIMEND_API_TOKEN, and the server's log.",
        )
    yield Examination(
        "NATS", partial(probes.nats, settings), "Point CIMEND_NATS_URL at NATS 2.12+ with JetStream, or unset it."
    )
    if concerns("ledger"):
        yield Examination(
            "Postgres",
            partial(probes.ledger_database, settings),
            "Point CIMEND_DATABASE_URL at Postgres 14+, or unset it.",
        )
    if concerns("fixer"):
        yield Examination("sandbox", partial(probes.sandbox, settings), SANDBOX_ADVICE)
    if not service:
        yield Examination(f"this checkout's {policy.FILE}", probes.own_wishes, "Mend the file.")
    prompts = [settings.prompts_dir] if settings.prompts_dir and concerns("analyzer", "fixer") else []
    if folders := [*prompts, *(settings.toolchains if concerns("fixer") else ())]:
        yield Examination("folders", partial(probes.folders, folders), "Check `prompts_dir` and `toolchains`.")
    if (settings.anthropic_api_key or settings.openai_base_url) and concerns("analyzer", "fixer"):
        advice = "Check CIMEND_ANTHROPIC_API_KEY, or CIMEND_OPENAI_API_KEY, and the base URL."
        yield Examination("model", partial(probes.models, settings), advice)
    if settings.repositories and concerns("ingest", "analyzer", "fixer", "reporter"):
        advice = "Set or renew CIMEND_GITHUB_TOKEN, or check the App's id and key."
        yield Examination("GitHub", partial(probes.login, settings), advice, _repositories(settings))
    if settings.repositories and concerns("ingest"):
        yield Examination(
            "news",
            partial(probes.news, settings),
            "Set CIMEND_GITHUB_WEBHOOK_SECRET, or name repositories and poll them.",
        )
    if settings.channels and concerns("reporter"):
        yield Examination(
            "notify",
            partial(probes.channels, settings),
            "Mend the URL; Apprise's documentation has each service's form.",
        )
    if not concerns("ingest"):
        return
    downloads = Downloads(settings.request_seconds)
    if settings.circleci_token or settings.circleci_webhook_secret:
        advice = "Set CIMEND_CIRCLECI_TOKEN to a personal token, and CIMEND_CIRCLECI_WEBHOOK_SECRET."
        yield Examination("CircleCI", partial(probes.circleci_access, settings, downloads), advice)
    for job in settings.jenkins_jobs:
        advice = "Check the job's full name, its repository, and CIMEND_JENKINS_URL, _USER and _TOKEN."
        yield Examination(f"Jenkins {job}", partial(probes.jenkins_job, settings, downloads, job), advice)


def _repositories(settings: Settings) -> Iterator[Examination]:
    needs = ", ".join(f"{what} ({level})" for what, level in probes.NEEDED.items())
    for name in (name for name in settings.repositories if "*" not in name):
        file = Examination(
            f"{name} {policy.FILE}", partial(probes.hosted_wishes, settings, name), "Mend it on the default branch."
        )
        access = Examination(
            f"{name} access", partial(probes.access, settings, name), f"Give the token or the App: {needs}"
        )
        advice = "Check its spelling, and that the token or the App is for it."
        yield Examination(name, partial(probes.repository, settings, name), advice, (access, file))
