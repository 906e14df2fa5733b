"""Writing a `cimend …` command so that, pasted into a shell, it reaches the server that it is about."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

import platformdirs

from cimend.config.settings import Settings


def default_data_dir() -> Path:
    return platformdirs.user_data_path("cimend").expanduser().resolve()


@dataclass(frozen=True)
class CommandLine:
    """`CommandLine.local(settings)("replay", id)` gives `cimend replay ID --data-dir '/my data'`."""

    variables: tuple[str, ...] = ()  # assignments, quoted for the shell
    options: tuple[str, ...] = ()

    @classmethod
    def local(cls, settings: Settings) -> Self:
        """For a server that commands find through its data folder."""
        is_default = not settings.data_dir or Path(settings.data_dir) == default_data_dir()
        return cls(options=() if is_default else ("--data-dir", str(settings.data_dir)))

    @classmethod
    def deployed(cls, settings: Settings) -> Self:
        """For services that run apart. If they do not know their address, the reader's shell must."""
        if not settings.url:
            return cls(("CIMEND_URL=${CIMEND_URL:?}",))  # unset, the command would open a new, empty store
        urls = {"CIMEND_URL": settings.url, "CIMEND_LEDGER_URL": settings.ledger_url}
        return cls(tuple(f"{name}={shlex.quote(_without_password(url))}" for name, url in urls.items() if url))

    @classmethod
    def in_this_shell(cls, settings: Settings, config: Path | None = None) -> Self:
        """For a hint that a command prints. The next one has the same variables, but not the same options."""
        folder = () if settings.url and settings.api_token else cls.local(settings).options
        return cls(options=(*folder, *(("--config", str(config.resolve())) if config else ())))

    def __call__(self, *words: object) -> str:
        given = list(map(str, words))
        end = given.index("--") if "--" in given else len(given)
        return " ".join([*self.variables, shlex.join(["cimend", *given[:end], *self.options, *given[end:]])])


def _without_password(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
