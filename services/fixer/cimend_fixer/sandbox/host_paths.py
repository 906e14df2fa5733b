"""The few host paths that a sandbox may read: system folders, and the toolchains on the check's PATH."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from cimend.commands.script import commands_of
from cimend.events.ci import Check

SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store")
# Named one by one: as root, all of /etc would include the machine's keys.
ETC = (
    *("alternatives", "ld.so.*", "passwd", "group", "nsswitch.conf", "hosts", "localtime", "os-release"),
    *("ssl/certs", "ssl/openssl.cnf", "ca-certificates*", "pki/ca-trust", "pki/tls/certs", "mime.types"),
    *("java*", "maven/m2.conf", "maven/logging", "python3*", "services", "protocols", "resolv.conf"),
)
# Only these are mounted from a prefix such as ~/.local or ~/.cargo, since the rest may hold credentials.
PREFIX_ENTRIES = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")
CONDA_ENTRIES = ("conda-meta", "share", "ssl", "go")
# Version managers, whose programs on PATH are shims for programs kept elsewhere.
MANAGED = {
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "NODENV_ROOT": ".nodenv",
    "RUSTUP_HOME": ".rustup",
    "VOLTA_HOME": ".volta",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "GOROOT": "",
    "JAVA_HOME": "",
    "DOTNET_ROOT": "",
}
MAX_FOLDERS = 200


def system() -> list[Path]:
    return [*map(Path, SYSTEM), *(path for pattern in ETC for path in sorted(Path("/etc").glob(pattern)))]


def of_operator() -> dict[str, str]:
    """The fixer's own variables that say where toolchains are."""
    return {"PATH": os.defpath} | {name: os.environ[name] for name in ("PATH", *MANAGED) if name in os.environ}


def named_by(check: Check, root: Path) -> list[Path]:
    """The programs that a command names by their path."""
    words = ((each.directory, word) for each in commands_of(check) for word in each.argv if "/" in word)
    paths = {os.path.normpath(root / directory / word) for directory, word in words if "\0" not in word}
    return [Path(path) for path in paths if os.access(path, os.X_OK) and Path(path).is_file()]


def needed(environment: Mapping[str, str], programs: Iterable[Path], environments: Iterable[Path]) -> list[Path]:
    """Returns the folders to mount for a check with these variables, programs (called by path) and virtualenvs."""
    home = Path(environment.get("HOME", "/"))
    on_path = [Path(folder) for folder in environment.get("PATH", "").split(os.pathsep) if folder.startswith("/")]
    folders = {*on_path, *(program.parent for program in programs), *(env / "bin" for env in environments)}

    found = {path for folder in folders if not _is_system(folder) for path in _related_folders(folder)}
    for variable, usual in MANAGED.items():
        if place := environment.get(variable) or (usual and home / usual):
            found.add(Path(place))

    outermost: list[Path] = []
    for path in sorted(path for path in found if path.is_absolute() and os.access(path, os.R_OK)):
        too_wide = home.is_relative_to(path) or path in (
            Path("/tmp"),
            Path("/etc"),
            Path("/run"),
            Path("/var"),
        )
        if not too_wide and not _is_system(path) and not (outermost and path.is_relative_to(outermost[-1])):
            outermost.append(path)
    return outermost


def _is_system(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in SYSTEM)


def _related_folders(folder: Path) -> Iterator[Path]:
    """Yields a folder of programs, the folders that they load from, and the targets of their symlinks."""
    pending = [folder]
    seen: set[Path] = set()
    while pending:
        folder = Path(os.path.normpath(pending.pop()))
        if folder in seen or _is_system(folder) or len(seen) > MAX_FOLDERS:
            continue
        seen.add(folder)
        yield from _prefix_of(folder)
        pending.append(Path(os.path.realpath(folder)))  # a script's first line names its interpreter by that path
        with suppress(OSError):
            if folder.name in ("bin", ".bin", "shims") or len(seen) == 1:
                pending += {(folder / p.readlink()).parent for p in folder.iterdir() if p.is_symlink()}
            # A virtualenv runs on the interpreter that made it.
            settings = (folder.parent / "pyvenv.cfg").read_text(errors="replace")
            pending += map(Path, re.findall(r"(?m)^home *= *(.+?) *$", settings))


def _prefix_of(folder: Path) -> Iterator[Path]:
    yield folder
    if "node_modules" in folder.parts:
        yield Path(*folder.parts[: folder.parts.index("node_modules") + 1])
    elif folder.name == "bin":
        yield from (folder.parent / name for name in PREFIX_ENTRIES)
        if (folder.parent / "conda-meta").is_dir():
            yield from (*(folder.parent / name for name in CONDA_ENTRIES), *folder.parent.glob("*-conda-*"))
        if (folder.parent / "VERSION").is_file() or (folder.parent / "release").is_file():
            yield folder.parent  # Go or a JDK
