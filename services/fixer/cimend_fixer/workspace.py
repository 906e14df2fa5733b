"""A scratch clone at the failing commit."""

import asyncio
import os
import re
import shutil
import tempfile
import time
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from cimend.errors import PassingFault
from cimend.events.ci import Check
from cimend.git import AUTHOR, Git, GitError
from cimend_fixer import borrowing
from cimend_fixer.changes import Change

GIT_NETWORK_VARIABLES = ("GIT_SSL_CAINFO", "SSL_CERT_FILE", "https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY")
SCRATCH_PREFIX = "cimend-fix-"
ABANDONED_SECONDS = 24 * 3600
NO_OBJECT = re.compile("0+")


@dataclass(frozen=True)
class Origin:
    url: str
    name: str
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)  # what git needs to be let in
    checkout: Path | None = None  # if it is on this machine


@dataclass
class Workspace:
    scratch: Path
    git: Git
    base: str  # the commit as people wrote it, which alone may be run with the network
    commit: str  # what a change is made upon: the base, or the last fix
    checkout: Path  # the original; for a repository that is elsewhere, where the sandbox shows the clone
    is_stale: bool = False  # what is installed was for another try's manifests, or another base
    prepared: list[Check] = field(default_factory=list)  # the set-up commands that have run
    borrowed: list[str] = field(default_factory=list)  # what it lends, relative to its top
    copied: list[str] = field(default_factory=list)  # submodules, where there is no sandbox to mount them
    installed: list[str] = field(default_factory=list)

    @property
    def tree(self) -> Path:
        return self.git.directory

    @property
    def home(self) -> Path:
        return self.scratch / "home"

    @property
    def has_dependencies(self) -> bool:
        return any(borrowing.is_dependencies(self.checkout / path) for path in self.borrowed)

    async def fetch(self, origin: Origin, commit: str) -> None:
        local = ["--upload-pack=git -c safe.directory='*' -c uploadpack.allowAnySHA1InWant=true upload-pack"]
        options = ["-q", "--depth=1", "--no-tags", "--no-auto-gc", *(local if origin.checkout else [])]
        try:
            await self.git.with_environment(**origin.environment)("fetch", *options, origin.url, commit)
        except GitError as error:
            raise error if origin.checkout else PassingFault(str(error)) from None

    async def replay(self, commit: str, onto: str) -> str | None:
        """The same change and message upon another commit, or None if they conflict."""
        patch = await self.git.raw("diff-tree", "-p", "--binary", "--no-commit-id", commit)
        await self.reset(onto)
        try:
            await self.git("apply", "--cached", "--3way", "--allow-empty", stdin=patch)
        except GitError:
            return None
        tree = await self.git("write-tree")
        if patch and tree == await self.git("rev-parse", f"{onto}^{{tree}}"):
            return None  # someone has made this very change
        return await self.git(
            "commit-tree", tree, "-p", onto, stdin=await self.git.raw("log", "-1", "--format=%B", commit)
        )

    async def uninstall_if_stale(self) -> None:
        if self.is_stale:
            self.is_stale, self.installed, self.prepared = False, [], []
            await asyncio.to_thread(shutil.rmtree, self.home / ".venv", ignore_errors=True)

    async def keep_untracked(self) -> None:
        """What is there now, such as installed dependencies, survives every reset."""
        self.installed = await self.git.paths("ls-files", "--others", "--directory")

    async def reset(self, tree: str | None = None) -> None:
        await self.git("read-tree", "--reset", "-u", "--no-recurse-submodules", tree or self.commit)
        keep = [f"--exclude=/{_literally(path)}" for path in (*self.installed, *self.borrowed)]
        await self.git("clean", "-ffdxq", *keep)
        for path in self.copied:
            borrowing.copy(self.checkout / path, self.tree / path)

    async def find(self, names: Iterable[str], directory: str) -> set[str]:
        """The tracked files that a log means by these names."""
        tracked = set(await self.git.paths("ls-files"))
        return {found for name in names if (found := locate(name, directory, tracked))}

    async def capture(self, files: Collection[str] | None) -> str:
        """The tree as it is now: only these files' changes, or else all but what is ignored or installed."""
        changed = await self.git.paths("ls-files", "--modified", "--deleted")
        if files is None:
            keep = [f"--exclude=/{_literally(path)}" for path in (*self.installed, *self.borrowed)]
            new = await self.git.paths("ls-files", "--others", "--exclude-standard", *keep)
            changed += [path for path in new if not path.endswith("/")]  # that would be another repository
        listing = b"".join(os.fsencode(path) + b"\0" for path in changed if files is None or path in files)
        await self.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=listing)
        return await self.git("write-tree")

    async def graft(self, onto: str, source: str, paths: Collection[str]) -> str:
        """One tree, with these paths as another has them. The work tree is left at the result."""
        await self.reset(onto)
        if paths:
            await self.git(
                "--literal-pathspecs", "restore", "--staged", "--worktree", f"--source={source}", "--", *paths
            )
        return await self.git("write-tree")

    async def changes(self, tree: str) -> list[Change]:
        between = ("-r", "--no-renames", self.commit, tree)
        raw = await self.git.paths("diff-tree", "--raw", *between)
        counts = await self.git.paths("diff-tree", "--numstat", *between)
        changes = []
        for header, path, count in zip(raw[::2], raw[1::2], counts, strict=True):
            _, mode, before, after, _ = header.split()
            lines = sum(int(number) for number in count.split("\t")[:2] if number != "-")
            changes.append(Change(path, await self._text(before), await self._text(after), mode, lines))
        return changes

    async def _text(self, blob: str) -> str | None:
        if NO_OBJECT.fullmatch(blob):
            return None
        return (await self.git.raw("cat-file", "blob", blob)).decode(errors="replace")

    async def patch(self, tree: str) -> bytes:
        return await self.git.raw("diff-tree", "-p", "--no-renames", self.commit, tree)


def _literally(path: str) -> str:
    return re.sub(r"([\\*?\[ ])", r"\\\1", path.rstrip("/"))


def locate(name: str, directory: str, tracked: Collection[str]) -> str | None:
    """A log's paths are relative to where the tool ran, or absolute on a machine that is gone."""
    name = name.replace("\\", "/")
    if (beside := os.path.normpath(PurePosixPath(directory, name))) in tracked:
        return beside
    parts = PurePosixPath(name).parts
    for tail in ("/".join(parts[n:]) for n in range(len(parts) if name.startswith("/") else 1)):
        if tail in tracked:
            return tail
    longer = [path for path in tracked if path.endswith(f"/{name}")]
    return longer[0] if len(longer) == 1 else None


def isolated_git(directory: Path) -> Git:
    """A git that reads nobody's configuration and holds none of this process's secrets."""
    return Git(
        directory,
        {
            "PATH": os.environ.get("PATH", os.defpath),
            **{name: os.environ[name] for name in GIT_NETWORK_VARIABLES if name in os.environ},
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            **AUTHOR,
        },
    )


@asynccontextmanager
async def scratch_clone(origin: Origin, commit: str, borrow: Collection[str]) -> AsyncIterator[Workspace]:
    scratch = tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, ignore_cleanup_errors=True)
    try:
        top = Path(scratch.name).resolve()
        git = isolated_git(top / "clone" / origin.name)
        git.directory.mkdir(parents=True)
        await git("init", "-q", "--template=", f"--object-format={'sha1' if len(commit) == 40 else 'sha256'}")
        workspace = Workspace(top, git, commit, commit, origin.checkout or Path("/workspace", origin.name))
        await workspace.fetch(origin, commit)
        workspace.home.mkdir()
        await git("checkout", "-q", "--detach", commit)
        if origin.checkout:
            await _share_excludes(origin.checkout, git.directory)
            workspace.borrowed = await borrowing.lent_by(origin.checkout, borrow)
        yield workspace
    finally:
        await asyncio.to_thread(scratch.cleanup)


def sweep() -> None:
    """Remove the clones that a killed fixer left. Younger ones may be another's, and in use."""
    for folder in Path(tempfile.gettempdir()).glob(f"{SCRATCH_PREFIX}*"):
        with suppress(OSError):
            if time.time() - folder.lstat().st_mtime > ABANDONED_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)


async def _share_excludes(checkout: Path, clone: Path) -> None:
    """Tools skip what the checkout excludes, so the clone must exclude it too."""
    excludes = Path(await Git(checkout)("rev-parse", "--path-format=absolute", "--git-path", "info/exclude"))
    if excludes.is_file():
        (clone / ".git/info").mkdir(exist_ok=True)
        shutil.copyfile(excludes, clone / ".git/info/exclude")
