"""Running services in this process, behind one HTTP port."""

import asyncio
import errno
import gc
import signal
import socket
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path

import uvicorn
from msgspec.structs import replace

from cimend.bus.connection import connect, once_ready
from cimend.config.settings import Settings
from cimend.core.errors import Problem
from cimend.server import web
from cimend.server.service import Context, Service, Start

# They stop in reverse order: ingest first, so that no more events arrive, and the ledger last, so that it sees all.
SERVICES = ("ledger", "reporter", "fixer", "analyzer", "detector", "ingest")


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise Problem(f"port {port} is in use; choose another with --port") from None
        raise Problem(f"cannot serve on {host}:{port}: {error.strerror}") from None
    # Accepted connections inherit it. Without it, a reply's body waits for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def load(names: Sequence[str]) -> list[Start]:
    # Imports make many objects and no garbage, so the collector need not look at them, now or later.
    gc.disable()
    try:
        return [import_module(f"cimend_{name}.service").start for name in names]
    finally:
        gc.freeze()
        gc.set_threshold(700)  # Python's default, which `main` has raised
        gc.enable()


@asynccontextmanager
async def hosting(
    starts: Sequence[Start],
    settings: Settings,
    listener: socket.socket,
    *,
    local: bool,
    bubblewrap: Path | None,
    transient: bool = False,
    folders: Sequence[Path] = (),
) -> AsyncIterator[None]:
    if local and not transient and not settings.ledger_url:
        settings = replace(settings, ledger_url=url_of(listener))  # so that comments can link to the pages
    if not settings.nats_url:
        raise Problem("set CIMEND_NATS_URL, or use `cimend up`, which brings its own NATS")
    async with AsyncExitStack() as stack:
        bus = await stack.enter_async_context(connect(settings.nats_url, settings))
        context = Context(settings, bus, local, bubblewrap, transient, folders)

        async def begin(start: Start) -> Service:
            return await stack.enter_async_context(start(context))

        services = [await once_ready(settings.nats_url, partial(begin, start)) for start in starts]
        server = _Server(
            uvicorn.Config(
                web.application(context, services),
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_graceful_shutdown=2,
            )
        )
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield
        finally:
            server.should_exit = True
            await serving


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the command handles signals, since it must stop more than the HTTP server


def stop_requested() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number is not signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # nohup
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop
