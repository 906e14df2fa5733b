"""Finding the operator's settings file, and overriding its values with the command line's options."""

import os
import subprocess
from pathlib import Path

import msgspec
import platformdirs

from cimend.config import settings as operator
from cimend.config import tomlfile
from cimend.config.command_line import default_data_dir
from cimend.config.settings import Settings


def load(file: Path | None, *, trust_checkout: bool = True, **options: object) -> Settings:
    settings = operator.load(file or _find(trust_checkout), os.environ)
    given = {
        name: str(value) if isinstance(value, Path) else value for name, value in options.items() if value is not None
    }
    table = {**msgspec.to_builtins(settings), **given}
    data_dir = table["data_dir"] or default_data_dir()
    table["data_dir"] = str(Path(data_dir).expanduser().resolve())
    return tomlfile.convert(table, Settings, "the command line")


def _find(trust_checkout: bool) -> Path | None:
    if named := os.environ.get("CIMEND_CONFIG"):
        return Path(named)
    here, user_file = Path(operator.FILE), platformdirs.user_config_path("cimend") / operator.FILE
    if here.exists() and (trust_checkout or not _is_tracked(here)):
        return here
    return user_file if os.access(user_file, os.F_OK) else None


def _is_tracked(file: Path) -> bool:
    """Returns whether git tracks the file. If so it came with the code, whose author must not disable the sandbox."""
    command = ["git", "ls-files", "--error-unmatch", str(file)]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0
