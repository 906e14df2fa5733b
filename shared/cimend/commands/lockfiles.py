"""Lockfiles: how a package manager says that one is stale, and the command that renews it."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath


@dataclass(frozen=True)
class Lockfile:
    name: str
    manifest: str
    renew: str  # without running any package's scripts, and without upgrading what need not be
    stale: str  # a pattern for the package manager's complaint
    tidy: str | None = None  # used instead of `renew` when the manifest is out of date with the code


LOCKFILES = (
    Lockfile(
        "package-lock.json",
        "package.json",
        "npm install --package-lock-only --ignore-scripts --no-audit",
        r"package-lock\.json.* are in sync|Missing: \S+ from lock file|Invalid: lock file",
    ),
    Lockfile(
        "pnpm-lock.yaml",
        "package.json",
        "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts",
        r"ERR_PNPM_(?:OUTDATED_LOCKFILE|LOCKFILE_CONFIG_MISMATCH|LOCKFILE_MISSING_DEPENDENCY)",
    ),
    Lockfile(
        "yarn.lock",
        "package.json",
        # Yarn 1 and its successors each refuse the other's settings.
        'case "$(yarn --version)" in 1.*) yarn install --ignore-scripts --non-interactive ;; '
        "*) yarn install --no-immutable --mode=update-lockfile ;; esac",
        r"Your lockfile needs to be updated|YN0028",
    ),
    Lockfile("uv.lock", "pyproject.toml", "UV_LOCKED=0 UV_FROZEN=0 uv lock", r"lockfile at `\S+` needs to be updated"),
    Lockfile(
        "poetry.lock",
        "pyproject.toml",
        # Before version 2, Poetry upgrades everything unless it is told not to.
        'case "$(poetry --version)" in *"version 1."*) poetry lock --no-update ;; *) poetry lock ;; esac',
        r"pyproject\.toml changed significantly since|poetry\.lock is not (?:consistent|up to date)",
    ),
    Lockfile(
        "Cargo.lock",
        "Cargo.toml",
        "cargo update --workspace",
        r"the lock file .* needs to be updated|cannot update the lock file",
    ),
    Lockfile(
        "go.sum",
        "go.mod",
        "go mod download all",
        r"updates to go\.(?:mod|sum) needed|missing go\.sum entry|no required module provides|but not required"
        r"|diff current/go\.(?:mod|sum)",
        tidy="go mod tidy",
    ),
)
NAMES = frozenset(lockfile.name for lockfile in LOCKFILES)


def called_stale(output: str) -> list[Lockfile]:
    return [lockfile for lockfile in LOCKFILES if re.search(lockfile.stale, output)]


def of_manifests(manifests: Iterable[str], tracked: Collection[str]) -> Iterator[tuple[Lockfile, str]]:
    """Yields the lockfiles that belong to these manifests, each with its directory."""
    for path in map(PurePosixPath, manifests):
        for lockfile in LOCKFILES:
            if lockfile.manifest == path.name and (directory := nearest(lockfile, str(path.parent), tracked)):
                yield lockfile, directory


def nearest(lockfile: Lockfile, directory: str, tracked: Collection[str]) -> str | None:
    """Returns the lockfile's directory. A workspace has one at its root, and a Go module may have no go.sum yet."""
    marker, start = lockfile.manifest if lockfile.tidy else lockfile.name, PurePosixPath(directory)
    return next((str(folder) for folder in (start, *start.parents) if str(folder / marker) in tracked), None)
