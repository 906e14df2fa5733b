"""Manifests and lockfiles. Installing has the network, so a manifest's change may name packages and versions only."""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from cimend.commands import lockfiles
from cimend_fixer.guard import settings
from cimend_fixer.guard.changes import Change

_LISTS = re.compile(r"(?i)(?:\w+[-_]?)?dependencies|dependency-groups")
_REQUIREMENTS = re.compile(r"(?:requirements|constraints)[\w.-]*\.(?:txt|in)")
_DESCRIPTIVE = ("name", "version", "description", "readme", "license", "requires-python", "type", "main", "types")
_VERSION = r"[\w.*+!^~<>=|, -]*"
_PLAIN = re.compile(rf"(?:require )?@?\w[\w./-]*(?:\[[\w, -]+\])?{_VERSION}(?:;[\w\s.\"'<>=!()]*)?(?: *(?:#|//).*)?")


def is_lockfile(path: str) -> bool:
    return PurePosixPath(path).name in lockfiles.NAMES


def lists_packages(path: str) -> bool:
    return is_lockfile(path) or split(path, "") is not None


def is_renewable(path: str) -> bool:
    """Returns whether a package manager regenerates this file."""
    return is_lockfile(path) or PurePosixPath(path).name == "go.mod"


def added_packages(change: Change) -> list[str]:
    return sorted(_packages(change.path, change.after) - _packages(change.path, change.before))


def removed_packages(change: Change) -> str | None:
    """Returns a note for the reviewer if packages are removed, which unlike a new version is not routine."""
    gone = sorted(_packages(change.path, change.before) - _packages(change.path, change.after))
    return f"it removes {', '.join(gone)[:300]} from {change.path}" if gone else None


def _packages(path: str, text: str | None) -> set[str]:
    lines, _ = split(path, text) or (set(), None)
    return {re.split(r"[\s\[<>=!~;]", line.removeprefix("require "))[0] for line in lines}


def split(path: str, text: str | None) -> tuple[set[str], Any] | None:
    """Splits a manifest into its dependencies, one per line, and everything else. None if it is not a manifest."""
    name, text = PurePosixPath(path).name, text or ""
    if _REQUIREMENTS.fullmatch(name) or name == "go.mod":
        return {line.strip() for line in text.splitlines() if line.strip() and not line.startswith("#")}, None
    if name not in ("package.json", "pyproject.toml", "Cargo.toml"):
        return None
    found: set[str] = set()
    try:
        return found, _without_dependencies(json.loads(text) if name.endswith(".json") else tomllib.loads(text), found)
    except (ValueError, RecursionError):
        return set(), text


def _without_dependencies(value: Any, found: set[str]) -> Any:
    if not isinstance(value, dict):
        return value
    for key in filter(_LISTS.fullmatch, value):
        found.update(_lines(value[key]))
    return {key: _without_dependencies(inner, found) for key, inner in value.items() if not _LISTS.fullmatch(key)}


def _lines(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            is_source = key in ("git", "path", "url", "registry", "source", "index") and name
            yield from [f"{name} @ {inner}"] if is_source else _lines(inner, f"{name} {key}".strip())
    elif isinstance(value, list):
        yield from (line for inner in value for line in _lines(inner))
    else:
        yield f"{name} {value}".strip()


def changes_dependencies(change: Change) -> bool:
    before, after = split(change.path, change.before), split(change.path, change.after)
    return bool(before and after and before[0] != after[0])


def oversteps(change: Change) -> str | None:
    if is_lockfile(change.path):
        return "edits a lockfile, which only cimend regenerates,"
    before, after = split(change.path, change.before), split(change.path, change.after)
    if not before or not after:
        return None
    if isinstance(before[1], str) and re.findall(r"\w+", before[1]) == re.findall(r"\w+", change.after or ""):
        return None  # it could not be parsed, and only its punctuation has been fixed
    added = after[0] - before[0]
    is_go = change.path.endswith("go.mod")
    if any(
        not _PLAIN.fullmatch(line)
        or re.search(r"=>|\.(?:tgz|tar|zip|whl)\b", line)
        or ("/" in line and not is_go and line[0] != "@")
        for line in added
    ):
        return "adds a package source"
    if isinstance(before[1], str):
        return "rewrites a manifest that could not be read, with new dependencies," if added else None
    if before[1] != after[1] and (
        before[0] != after[0] or _guarded(change.path, before[1]) != _guarded(change.path, after[1])
    ):
        return "changes scripts, sources or how the package is built"
    return None


def _guarded(path: str, rest: Any) -> set[settings.Setting]:
    """Returns the manifest's other settings, except the package's metadata and the checkers' settings."""
    of_checkers = settings.IN_MANIFESTS[PurePosixPath(path).name]
    return {
        (keys, value)
        for keys, value in settings.flattened(rest, ())
        if not of_checkers.fullmatch(".".join(keys))
        and next((key for key in keys if key not in ("project", "package")), "") not in _DESCRIPTIVE
    }
