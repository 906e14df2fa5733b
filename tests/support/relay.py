"""A connection to one of a test's servers that can be cut and mended. While it is cut, connecting is refused."""

import asyncio
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

from anyio.from_thread import start_blocking_portal


class Relay:
    def __init__(self, portal, url):
        self.portal, self.target, self.port, self.writers = portal, urlsplit(url), 0, []
        self.mend()
        self.url = url.replace(f"{self.target.hostname}:{self.target.port}", f"127.0.0.1:{self.port}")

    def mend(self):
        self.server = self.portal.call(asyncio.start_server, self._join, "127.0.0.1", self.port)
        self.port = self.server.sockets[0].getsockname()[1]

    def cut(self):
        def close():
            for each in (self.server, *self.writers):
                each.close()

        self.portal.call(close)

    async def _join(self, reader, writer):
        async def copy(source, sink):
            self.writers.append(sink)
            with suppress(OSError):
                while data := await source.read(1 << 16):
                    sink.write(data)
            sink.close()

        answers, requests = await asyncio.open_connection(self.target.hostname, self.target.port)
        await asyncio.gather(copy(reader, requests), copy(answers, writer))


@contextmanager
def relay(url):
    with start_blocking_portal() as portal:
        made = Relay(portal, url)
        try:
            yield made
        finally:
            made.cut()
