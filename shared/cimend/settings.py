"""The operator's settings: cimend.toml, overridden by CIMEND_* variables."""

import re
from collections.abc import Mapping
from enum import auto
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, inspect

from cimend import tomlfile
from cimend.errors import Problem
from cimend.policy import Policy, Positive
from cimend.values import Word

FILE = "cimend.toml"
PREFIX = "CIMEND_"

Seconds = Annotated[float, Meta(gt=0)]


class DuplicateKey(Word):
    FINGERPRINT = auto()
    LOG_LINES = auto()


class Sandboxing(Word):
    AUTO = auto()
    NONE = auto()


class LogLevel(Word):
    DEBUG = auto()
    INFO = auto()
    WARNING = auto()
    ERROR = auto()


class Settings(Policy):
    url: str | None = None  # of the server that the command line talks to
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

    feature_pattern: str = r"^(?:feature|bug)/(\d+)"
    duplicate_key: DuplicateKey = DuplicateKey.FINGERPRINT

    sandbox: Sandboxing = Sandboxing.AUTO
    toolchains: tuple[str, ...] = ()  # more folders that the sandbox may read
    fix_slots: Positive = 2
    check_seconds: Seconds = 900
    check_memory_mb: Positive = 8192

    def __post_init__(self) -> None:
        try:
            groups = re.compile(self.feature_pattern).groups
        except re.error as error:
            raise ValueError(f"feature_pattern: {error}") from None
        if groups != 1:
            raise ValueError("feature_pattern: needs exactly one group, for the feature id")


def load(file: Path | None, environ: Mapping[str, str]) -> Settings:
    table: dict[str, Any] = {}
    if file:
        try:
            data = file.read_bytes()
        except OSError as error:
            raise Problem(f"{file}: {error.strerror}") from None
        table = msgspec.to_builtins(tomlfile.convert(tomlfile.parse(data, str(file)), Settings, str(file)))
    for setting in msgspec.structs.fields(Settings):
        variable = PREFIX + setting.name.upper()
        if text := environ.get(variable, "").strip():
            is_list = isinstance(inspect.type_info(setting.type), inspect.VarTupleType)
            table[setting.name] = [item.strip() for item in text.split(",")] if is_list else text
            # Checked alone, so that the message names the variable.
            tomlfile.convert({setting.name: table[setting.name]}, Settings, variable)
    return tomlfile.convert(table, Settings, FILE)
