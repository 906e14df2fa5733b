"""What `setup` downloaded, kept for the next fix of the same repository with the same lockfiles."""

import asyncio
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cimend.values import derive_id
from cimend_fixer import manifests
from cimend_fixer.workspace import Workspace

KEPT = 20
# Package managers' own stores. `setup` still runs each time, since it may build the code under repair.
STORES = (".cache", ".npm", ".local/share/pnpm", ".cargo/registry", ".m2", ".gradle/caches", "go/pkg/mod")


@dataclass(frozen=True)
class Cache:
    folder: Path
    repository: str

    async def _entry(self, workspace: Workspace) -> Path:
        listed = (line.split("\t", 1) for line in await workspace.git.paths("ls-tree", "-r", workspace.commit))
        locks = [blob for blob, path in listed if manifests.lists_packages(path)]
        return self.folder / derive_id(self.repository, *locks)

    async def restore(self, workspace: Workspace) -> None:
        if (entry := await self._entry(workspace)).is_dir():
            with suppress(OSError):  # it is only a short cut
                entry.touch()
                await asyncio.to_thread(shutil.copytree, entry, workspace.home, symlinks=True, dirs_exist_ok=True)

    async def save(self, workspace: Workspace) -> None:
        if not (entry := await self._entry(workspace)).exists():
            with suppress(OSError):
                await asyncio.to_thread(self._save, workspace.home, entry)

    def _save(self, home: Path, entry: Path) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder, ignore_cleanup_errors=True) as draft:
            for store in STORES:
                # `setup` could have made it a link to anywhere on this machine.
                if (home / store).is_dir() and (home / store).resolve() == home / store:
                    shutil.copytree(home / store, Path(draft, "home", store), symlinks=True)
            Path(draft, "home").rename(entry)
        for old in sorted(self.folder.iterdir(), key=lambda path: path.stat().st_mtime)[:-KEPT]:
            shutil.rmtree(old, ignore_errors=True)
