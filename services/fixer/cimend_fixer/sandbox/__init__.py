"""Where a repository's commands run: in bubblewrap or, where that cannot start, in the bare clone."""

from pathlib import Path

import structlog

from cimend.config.settings import Sandboxing, Settings
from cimend_fixer.sandbox import host_paths
from cimend_fixer.sandbox.bubblewrap import Bubblewrap
from cimend_fixer.sandbox.unsandboxed import NoSandbox

Sandbox = Bubblewrap | NoSandbox

logger = structlog.get_logger()


async def find_sandbox(settings: Settings, program: Path | None) -> Sandbox:
    if settings.sandbox is Sandboxing.NONE:
        return NoSandbox(settings, 'the settings say sandbox = "none"')
    if isinstance(sandbox := await try_sandbox(settings, program), NoSandbox):
        logger.warning("no sandbox can start", why=sandbox.why)
    return sandbox


async def try_sandbox(settings: Settings, program: Path | None) -> Sandbox:
    why: str | None = "bubblewrap is not available on this system"
    if program:
        sandbox = Bubblewrap(settings, program)
        mounts = [word for path in host_paths.SYSTEM for word in ("--ro-bind-try", path, path)]
        if not (why := await sandbox.trouble(mounts)):
            return sandbox
    return NoSandbox(settings, str(why))
