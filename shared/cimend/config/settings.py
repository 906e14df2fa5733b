"""The operator's settings: cimend.toml, overridden by CIMEND_* variables."""

import difflib
import re
from collections.abc import Mapping
from enum import auto
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, field, inspect

from cimend.config import tomlfile
from cimend.config.policy import Policy
from cimend.core.errors import Problem
from cimend.core.values import LenientEnum, Value, derive_id
from cimend.events.enums import Reason
from cimend.events.repository_settings import Positive

FILE = "cimend.toml"
PREFIX = "CIMEND_"
USUAL_VARIABLES = {
    "github_token": "GITHUB_TOKEN",
    "circleci_token": "CIRCLE_TOKEN",
    "anthropic_api_key": "ANTHROPIC_API_KEY",
    "anthropic_base_url": "ANTHROPIC_BASE_URL",
    "openai_api_key": "OPENAI_API_KEY",
}

Url = Annotated[str, Meta(pattern=r"^https?://[^\s/]+", extra={"form": "https://host"})]
AppriseUrl = Annotated[str, Meta(pattern=r"^\w+://", extra={"form": "a URL of Apprise's, such as slack://…"})]
Repository = Annotated[str, Meta(pattern=r"^[\w.-]+/[\w.*-]+$", extra={"form": "owner/name"})]
Host = Annotated[
    str,
    Meta(
        pattern=r"^(?:(?:\*\.)?[\w-]+(?:\.[\w-]+)*|\[[0-9a-fA-F:]+\])(?::\d{1,5})?$",
        extra={"form": "host, *.host or host:port"},
    ),
]
# git drops some punctuation from the ends of a name, which would then differ from the one in a sign-off.
_EDGE = r"""[^\x00-\x20<>.,:;"'\\]"""
Author = Annotated[
    str,
    Meta(
        pattern=rf"^{_EDGE}(?:[^\x00-\x1f<>]{{0,100}}{_EDGE})? <\w[\w.+\[\]-]*@[\w-]+(?:\.[\w-]+)+>\Z",
        extra={"form": "Name <address@example.com>, with no punctuation at either end of the name"},
    ),
]
Dollars = Annotated[float, Meta(ge=0)]
Seconds = Annotated[float, Meta(gt=0)]


class DuplicateKey(LenientEnum):
    FINGERPRINT = auto()
    LOG_LINES = auto()


class Sandboxing(LenientEnum):
    AUTO = auto()
    NONE = auto()


class Analysis(LenientEnum):
    AUTO = auto()
    ALWAYS = auto()
    NEVER = auto()


class LogLevel(LenientEnum):
    DEBUG = auto()
    INFO = auto()
    WARNING = auto()
    ERROR = auto()


class Channel(Value):
    """One `[[notify]]` entry: where escalations go."""

    url: AppriseUrl
    repositories: tuple[str, ...] = ("*",)
    reasons: tuple[Reason, ...] = ()  # all, if empty

    @property
    def id(self) -> str:
        return derive_id(self.url, self.repositories, self.reasons)

    def wants(self, repository: str, reason: Reason) -> bool:
        return _is_among(repository, self.repositories) and (not self.reasons or reason in self.reasons)


def _is_among(repository: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(repository.lower(), pattern.lower()) for pattern in patterns)


class Decisions(Policy):
    """What filing and routing depend on. None of it is secret."""

    feature_pattern: str = r"^(?:feature|bug)/(\d+)"
    duplicate_key: DuplicateKey = DuplicateKey.FINGERPRINT
    settle_seconds: Annotated[float, Meta(ge=0, le=3600)] = 30
    flake_days: Annotated[int, Meta(ge=0, le=90)] = 14
    outage_branches: Annotated[int, Meta(ge=0, le=200)] = 5  # 0 turns outages off
    outage_jobs: Annotated[int, Meta(ge=2, le=200)] = 50
    outage_minutes: Annotated[float, Meta(gt=0, le=1440)] = 15


class Settings(Decisions):
    url: str | None = None  # of the server that the command line talks to
    ledger_url: Url | None = None  # where the ledger is not at `url`, or people reach it by another name
    jaeger_url: Url | None = None
    api_token: str | None = None
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8340
    data_dir: str | None = None
    programs_dir: str | None = None
    nats_url: str | None = None
    database_url: str | None = None
    log_level: LogLevel = LogLevel.INFO

    nats_replicas: Annotated[int, Meta(ge=1, le=5)] = 1
    blob_days: Positive = 90
    lease_seconds: Annotated[float, Meta(ge=1)] = 15

    repositories: tuple[Repository, ...] = ()
    dry_run: bool = False
    push_reported_fixes: bool = False  # with it, a token that may only report can write code
    commit_author: Author | None = None
    github_api_url: Url = "https://api.github.com"
    github_token: str | None = None
    github_app_id: int | None = None
    github_app_key: str | None = None
    github_webhook_secret: str | None = None
    circleci_url: Url = "https://circleci.com"
    circleci_token: str | None = None
    circleci_webhook_secret: str | None = None
    circleci_projects: dict[str, str] = field(default_factory=dict)  # slug to repository
    jenkins_url: Url | None = None
    jenkins_user: str | None = None
    jenkins_token: str | None = None
    jenkins_webhook_secret: str | None = None
    jenkins_jobs: dict[str, str] = field(default_factory=dict)  # full name to repository
    poll_seconds: Annotated[float, Meta(ge=0)] = 60
    request_seconds: Seconds = 30
    log_wait_seconds: Annotated[float, Meta(ge=0)] = 120
    burst_seconds: Annotated[float, Meta(ge=0)] = 3
    write_seconds: Annotated[float, Meta(ge=0)] = 1
    issues_an_hour: Annotated[int, Meta(ge=1, le=500)] = 10
    notify: tuple[Channel, ...] = ()
    notify_url: AppriseUrl | None = None  # one more, which gets everything
    notify_seconds: Annotated[float, Meta(ge=0, le=86_400)] = 300

    analysis: Analysis = Analysis.AUTO
    analysis_model: str = "claude-sonnet-5-5"
    agent_model: str = "claude-sonnet-5-5"
    anthropic_api_key: str | None = None
    anthropic_base_url: Url = "https://api.anthropic.com"
    openai_base_url: Url | None = None  # when set, it diagnoses in Anthropic's place
    openai_api_key: str | None = None
    prices: dict[str, tuple[Dollars, Dollars]] = field(default_factory=dict)  # for a million tokens in, and out
    prompts_dir: str | None = None
    context_tokens: Annotated[int, Meta(ge=1000)] = 24_000
    model_seconds: Seconds = 300
    daily_budget_usd: Dollars = 20
    repository_daily_budget_usd: Dollars = 5
    agent_turns: Positive = 40
    agent_budget_usd: Annotated[float, Meta(gt=0)] = 1
    agent_seconds: Seconds = 900

    sandbox: Sandboxing = Sandboxing.AUTO
    sandbox_nesting: bool = False  # for containers whose /proc/sys is read-only, where it cannot be forbidden
    toolchains: tuple[str, ...] = ()  # more folders that the sandbox may read
    allowed_hosts: tuple[Host, ...] = ()  # more hosts that set-up may reach
    fix_slots: Positive = 2
    check_seconds: Seconds = 900
    further_checks_seconds: Annotated[float, Meta(ge=0)] = 120  # for CI's checks other than the one that failed
    check_memory_mb: Positive = 8192

    @property
    def has_model(self) -> bool:
        return bool(self.anthropic_api_key or self.openai_base_url)

    @property
    def has_analysis_model(self) -> bool:
        return self.analysis is not Analysis.NEVER and self.has_model

    @property
    def channels(self) -> tuple[Channel, ...]:
        return (*self.notify, *([Channel(self.notify_url)] if self.notify_url else []))

    def allows(self, repository: str) -> bool:
        return _is_among(repository, self.repositories)

    def __post_init__(self) -> None:
        try:
            groups = re.compile(self.feature_pattern).groups
        except re.error as error:
            raise ValueError(f"feature_pattern: {error}") from None
        if groups != 1:
            raise ValueError("feature_pattern: needs exactly one group, for the feature id")


def load(file: Path | None, environ: Mapping[str, str]) -> Settings:
    _refuse_typos(environ)
    table: dict[str, Any] = {}
    if file:
        try:
            data = file.read_bytes()
        except OSError as error:
            raise Problem(f"{file}: {error.strerror}") from None
        table = msgspec.to_builtins(tomlfile.convert(tomlfile.parse(data, str(file)), Settings, str(file)))
    for setting in msgspec.structs.fields(Settings):
        variable = PREFIX + setting.name.upper()
        if not environ.get(variable) and table.get(setting.name, setting.default) == setting.default:
            variable = USUAL_VARIABLES.get(setting.name, variable)
        if text := environ.get(variable, "").strip():
            table[setting.name] = _from_text(text, inspect.type_info(setting.type), variable)
            # Checked alone, so that the message names the variable.
            tomlfile.convert({setting.name: table[setting.name]}, Settings, variable)
    return tomlfile.convert(table, Settings, FILE)


def _refuse_typos(environ: Mapping[str, str]) -> None:
    """Rejects near misses, since a misspelt CIMEND_DRY_RUN would mean real writes. Others may be an orchestrator's."""
    for variable in (variable for variable in environ if variable.startswith(PREFIX)):
        near = difflib.get_close_matches(variable.removeprefix(PREFIX).lower(), Settings.__struct_fields__, 1, 0.88)
        if near and variable != (meant := PREFIX + near[0].upper()):
            raise Problem(f"{variable}: no such setting; did you mean {meant}?")


def _from_text(text: str, shape: inspect.Type, variable: str) -> object:
    if text.startswith(("[", "{")) and isinstance(shape, inspect.DictType | inspect.VarTupleType):
        return tomlfile.parse(f"value = {text}".encode(errors="replace"), variable)["value"]
    items = [item.strip() for item in text.split(",") if item.strip()]
    if isinstance(shape, inspect.DictType):
        return dict(item.partition("=")[::2] for item in items)
    return items if isinstance(shape, inspect.VarTupleType) else text
