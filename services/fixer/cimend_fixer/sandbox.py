"""Where a repository's commands run: in bubblewrap or, where that cannot start, in the bare clone."""

import asyncio
import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import structlog

from cimend.events.ci import Check
from cimend.settings import Sandboxing, Settings
from cimend_fixer import borrowing, toolchains
from cimend_fixer.shell import NETWORK_VARIABLES, Shell
from cimend_fixer.workspace import Workspace

# As root, bubblewrap keeps nearly every capability unless told to drop them.
ISOLATION = (
    *("--unshare-all", "--unshare-user", "--cap-drop", "ALL"),
    *("--die-with-parent", "--new-session", "--dev", "/dev", "--proc", "/proc"),
)
TMP_BYTES = 2 << 30

logger = structlog.get_logger()


@dataclass(frozen=True)
class Bubblewrap:
    settings: Settings
    program: Path

    @property
    def _isolating(self) -> list[str]:
        return [str(self.program), *ISOLATION, *([] if self.settings.sandbox_nesting else ["--disable-userns"])]

    async def shell(self, workspace: Workspace, check: Check) -> Shell:
        """The clone stands at the checkout's own path, so an editable install imports the clone."""
        root, home = workspace.checkout, workspace.home
        seen_home = check.environment.get("HOME", "/home/cimend")
        environment = {"PATH": os.environ.get("PATH", ""), **check.environment, "HOME": seen_home}
        readable = toolchains.needed(environment, _programs(check, root), _virtualenvs(workspace))
        readable += [Path(folder).expanduser() for folder in self.settings.toolchains]
        readable += [Path(os.environ[name]) for name in NETWORK_VARIABLES if name in os.environ]

        tmp = ["--size", str(TMP_BYTES), "--tmpfs", "/tmp"]
        own_home = ["--bind", str(home), seen_home] if seen_home.strip("/") else []
        mounts: list[str] = []
        system = toolchains.system()
        for path in (*system, *(p for p in readable if not any(map(p.is_relative_to, (root, *system))))):
            mounts += ["--ro-bind-try", str(path), str(path)]
        if self.settings.data_dir and any(map(Path(self.settings.data_dir).is_relative_to, (*readable, *system))):
            mounts += ["--tmpfs", self.settings.data_dir]
        # With .git read-only, nothing that a check writes can make git run code outside.
        mounts += ["--bind", str(workspace.tree), str(root)]
        mounts += ["--ro-bind", str(workspace.tree / ".git"), str(root / ".git")]

        # An overlay lets tools write their caches into what is installed, and forgets them. Not every kernel can.
        can_overlay = not await self.trouble(
            [*tmp, *own_home, *mounts, "--overlay-src", str(home), "--tmp-overlay", "/tmp/probe"]
        )

        def unchanging(source: Path, place: Path) -> list[str]:
            if can_overlay and source.is_dir():
                return ["--overlay-src", str(source), "--tmp-overlay", str(place)]
            return ["--ro-bind", str(source), str(place)]

        def enclose(network: bool) -> list[str]:
            lent = [word for path in workspace.borrowed for word in unchanging(root / path, root / path)]
            # Only `setup` may change what is installed: otherwise a check could rig the ones after it.
            sources = [] if network else [workspace.tree / path for path in workspace.installed]
            at_home = own_home
            if own_home and not network:
                is_set_up = workspace.prepared or workspace.is_stale
                at_home = unchanging(home, Path(seen_home)) if is_set_up else ["--tmpfs", seen_home]
            kept = (
                unchanging(s, root / s.relative_to(workspace.tree)) for s in sources if s.exists() and s.resolve() == s
            )
            return [
                *self._isolating,
                *(["--share-net"] if network else []),
                *tmp,
                *at_home,
                *mounts,
                *chain(*kept),
                *lent,
                "--",
            ]

        tools = _tool_folders(workspace, root)
        return Shell(self.settings, root, {"HOME": seen_home}, tools, partial(_relocate, root, root), enclose)

    def around_agent(self, workspace: Workspace, cli: Path, folder: Path) -> list[str]:
        """It needs the network, for the model. Of the disk it sees the clone alone."""
        certificates = [Path(os.environ[name]) for name in NETWORK_VARIABLES if name in os.environ]
        readable = (("--ro-bind-try", str(path), str(path)) for path in (*toolchains.system(), cli, *certificates))
        tree = str(workspace.tree)
        writable = (
            "--bind",
            str(folder),
            str(folder),
            "--bind",
            tree,
            tree,
            "--ro-bind",
            f"{tree}/.git",
            f"{tree}/.git",
        )
        return [
            *self._isolating,
            "--share-net",
            "--tmpfs",
            "/tmp",
            *chain(*readable),
            *writable,
            "--chdir",
            tree,
            "--",
        ]

    async def trouble(self, mounts: Sequence[str]) -> str | None:
        process = await asyncio.create_subprocess_exec(
            *(*self._isolating, *mounts, "/bin/sh", "-c", ":"),
            env={},
            stdin=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
        )
        _, said = await process.communicate()
        return (" ".join(said.decode(errors="replace").split()) or "it failed") if process.returncode else None


@dataclass(frozen=True)
class NoSandbox:
    settings: Settings
    why: str

    def around_agent(self, workspace: Workspace, cli: Path, folder: Path) -> list[str]:
        return []

    async def shell(self, workspace: Workspace, check: Check) -> Shell:
        """The clone has a path of its own, so whatever names the checkout is pointed at the clone."""
        checkout, clone = workspace.checkout, workspace.tree
        for path in workspace.borrowed:
            if (clone / path).is_dir():
                workspace.copied.append(path)
            else:
                borrowing.link(checkout / path, clone / path)
        await workspace.reset()
        on_path = [Path(folder).parent for folder in check.environment.get("PATH", "").split(os.pathsep)]
        environments = {
            *_virtualenvs(workspace),
            *on_path,
            *(p.parent.parent for p in _programs(check, checkout)),
        }
        roots = sorted({str(clone / root) for root in borrowing.editable_roots(checkout, environments)})
        environment = {"PYTHONPATH": os.pathsep.join(roots)} if roots else {}
        if "HOME" not in check.environment:
            environment["HOME"] = str(workspace.home)
        tools = _tool_folders(workspace, clone)
        return Shell(self.settings, clone, environment, tools, partial(_relocate, checkout, clone))


async def find_sandbox(settings: Settings, program: Path | None) -> Bubblewrap | NoSandbox:
    if settings.sandbox is Sandboxing.NONE:
        return NoSandbox(settings, 'the settings say sandbox = "none"')
    why: str | None = "bubblewrap is not available on this system"
    if program:
        sandbox = Bubblewrap(settings, program)
        mounts = [word for path in toolchains.SYSTEM for word in ("--ro-bind-try", path, path)]
        if not (why := await sandbox.trouble(mounts)):
            return sandbox
    logger.warning("no sandbox can start", why=why)
    return NoSandbox(settings, str(why))


def _relocate(checkout: Path, root: Path, text: str) -> str:
    """Point every path that leads into the checkout, through symbolic links too, at the clone."""

    def relocated(found: re.Match[str]) -> str:
        path = Path(found[0])
        top = next((p for p in (*reversed(path.parents), path) if os.path.realpath(p) == str(checkout)), None)
        return str(root) + found[0].removeprefix(str(top)) if top else found[0]

    return re.sub(rf"(?<![\w.*-])(?:{re.escape(str(checkout))}(?![\w.-])|/[^\s'\":;&|<>()\0]+)", relocated, text)


def _virtualenvs(workspace: Workspace) -> list[Path]:
    lent = (workspace.checkout / path for path in workspace.borrowed)
    return [path for path in lent if (path / "bin").is_dir() and borrowing.is_dependencies(path)]


def _tool_folders(workspace: Workspace, root: Path) -> list[Path]:
    lent = [root / path.relative_to(workspace.checkout) / "bin" for path in _virtualenvs(workspace)]
    return [*lent, root / ".venv/bin", root / "node_modules/.bin"]


def _programs(check: Check, root: Path) -> list[Path]:
    """The programs that a command names by their path."""
    with suppress(ValueError, OSError):
        words = [word for part in shlex.split(check.command) for word in (part, *part.split()) if "/" in word]
        paths = [Path(os.path.normpath(root / check.directory / word)) for word in words]
        return [path for path in paths if os.access(path, os.X_OK) and path.is_file()]
    return []
