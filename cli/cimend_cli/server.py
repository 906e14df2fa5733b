"""Which server a command talks to: the one at CIMEND_URL, the one on the data folder, or one of its own."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from cimend.errors import Problem
from cimend.settings import Settings
from cimend_cli.embedded.data_dir import Address, DataDir
from cimend_cli.terminal import notes

MAX_LOG_BYTES = 10 << 20


@asynccontextmanager
async def claim_or_find(data: DataDir, patience: float) -> AsyncIterator[int | Address]:
    """The folder's lock, or the address of the `cimend up` that holds it."""
    started, told = time.monotonic(), False
    while (waited := time.monotonic() - started) < patience:
        with data.claim() as lock:
            if found := lock or data.advertised():
                yield found
                return
        if waited > 3 and not told:
            notes.say(f"Waiting for another cimend that is using {data.path}")
            told = True
        await asyncio.sleep(0.05)
    raise Problem(f"another cimend is still using {data.path}; wait for it, or choose another --data-dir")


@asynccontextmanager
async def find_or_start(settings: Settings, patience: float = 600) -> AsyncIterator[Address]:
    data = DataDir(Path(str(settings.data_dir)))
    if settings.url:
        yield Address(settings.url.rstrip("/"), settings.api_token or _token_for(settings.url, data))
        return
    async with claim_or_find(data, patience) as found:
        if isinstance(found, Address):
            yield found
            return
        from cimend_cli.embedded import stack

        log_to_file(settings, data)
        # It is not advertised: it may stop at any moment, so another `cimend run` waits its turn instead.
        async with stack.running(settings, data, found) as address:
            yield address


def _token_for(url: str, data: DataDir) -> str:
    local = data.advertised()
    if not local or local.url != url.rstrip("/").replace("//localhost:", "//127.0.0.1:"):
        raise Problem("CIMEND_URL is set, so CIMEND_API_TOKEN must be too")
    return local.token


def log_to_file(settings: Settings, data: DataDir) -> None:
    from cimend import telemetry

    data.create()
    file = data.path / "cimend.log"
    if file.exists() and file.stat().st_size > MAX_LOG_BYTES:
        file.replace(file.with_suffix(".old.log"))
    telemetry.start("cimend", settings.log_level, file.open("a", encoding="utf-8"))
