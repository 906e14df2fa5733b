"""Starting cimend from a process that has imported it already, which saves most tests several seconds.

It is still a process of its own, with the environment that it is given and no other. The tests of the command
line, of packaging and of deployment start it cold.
"""

import gc
import multiprocessing
import os
import pkgutil
import subprocess
import sys
import tempfile

import cimend_cli
from cimend_cli.server.hosting import SERVICES

# What cimend and its libraries would otherwise import as they first need it.
HEAVY = [
    *("pytest", "anthropic", "claude_agent_sdk", "githubkit", "genai_prices", "jinja2", "pydantic.v1"),
    *("httpcore", "httpcore2", "anyio._backends._asyncio", "uvicorn.protocols.http.auto", "litestar.plugins.pydantic"),
    *("litestar._kwargs", "litestar.plugins.attrs", "litestar.middleware.session", "tree_sitter_python"),
]
OWN = [
    *(f"cimend_{name}.service" for name in SERVICES),
    *(each.name for each in pkgutil.walk_packages(cimend_cli.__path__, "cimend_cli.") if "__main__" not in each.name),
]

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.support.without_gc", *HEAVY, *OWN, __name__])


class Process:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, arguments, cwd, environment, stdout, stderr):
        for file in (stdout, stderr):
            file.write_bytes(b"")
        self._process = _context.Process(
            target=_main, args=(list(map(str, arguments)), cwd, environment, stdout, stderr)
        )
        self._process.start()
        self.pid, self.terminate, self.kill = self._process.pid, self._process.terminate, self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("cimend", timeout)
        return self.poll()


def _main(arguments, cwd, environment, stdout, stderr):
    from cimend_cli.main import main

    gc.freeze()  # or the first collection would copy every page
    gc.enable()
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None  # so that it goes by that environment
    os.chdir(cwd)
    for number, (file, flags) in enumerate(
        [(os.devnull, os.O_RDONLY), *((f, os.O_WRONLY | os.O_APPEND) for f in (stdout, stderr))]
    ):
        os.dup2(os.open(file, flags), number)
    sys.argv = ["cimend", *arguments]
    main()
