"""What a local checkout lends its scratch clone: installed dependencies and the like, which git ignores.

The rest of what git ignores stays out, since that is where people keep `.env` files.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from cimend.git import Git

LENT = (
    *("node_modules", "vendor", ".yarn/", ".pnp.*", "*.egg-info/", "__pypackages__/"),
    *("_version.py", "version.py", "*.so", ".python-version", ".tool-versions"),
)
SUBMODULE = "160000"


def is_dependencies(path: Path) -> bool:
    return path.name == "node_modules" or (path / "pyvenv.cfg").is_file() or (path / "conda-meta").is_dir()


async def lent_by(checkout: Path, more: Collection[str]) -> list[str]:
    git, wanted = Git(checkout), GitIgnoreSpec.from_lines([*LENT, *more])
    ignored = await git.paths("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    # An environment that ignores itself is listed by its contents.
    environments = {str(Path(path).parent) + "/" for path in ignored if path.endswith("/pyvenv.cfg")}
    lent = [p for p in {*ignored, *environments} if wanted.match_file(p) or is_dependencies(checkout / p)]
    staged = (line.split("\t", 1) for line in await git.paths("ls-files", "--stage"))
    lent += [path for entry, path in staged if entry.startswith(SUBMODULE)]

    outermost: list[Path] = []
    for path in sorted(map(Path, lent)):
        if (checkout / path).exists() and not (outermost and path.is_relative_to(outermost[-1])):
            outermost.append(path)
    return [str(path) for path in outermost]


def link(original: Path, place: Path) -> None:
    """Lend by symbolic links, where there is no sandbox to mount in."""
    place.parent.mkdir(parents=True, exist_ok=True)
    if original.is_dir() and (original.name == "node_modules" or original.name.startswith("@")):
        place.mkdir(exist_ok=True)
        for package in original.iterdir():
            if package.is_symlink():
                # A workspace's link to its own package is relative, so in the clone it leads into the clone.
                (place / package.name).symlink_to(package.readlink())
            else:
                link(package, place / package.name)
    else:
        place.symlink_to(original)


def copy(original: Path, place: Path) -> None:
    """For a submodule: git would replace a link in its place, and a tool could write through one."""
    shutil.rmtree(place, ignore_errors=True)
    shutil.copytree(original, place, symlinks=True, ignore=shutil.ignore_patterns(".git"))


def editable_roots(checkout: Path, environments: Collection[Path]) -> Iterator[Path]:
    """The folders of the checkout from which these environments import it, through editable installs."""
    mention = re.compile(rf"{re.escape(str(checkout))}(?:/[^'\"\n]*)?(?=['\"\n]|$)")
    for environment in environments:
        for packages in environment.glob("lib/python*/site-packages"):
            for file in (
                *packages.glob("*.pth"),
                *packages.glob("*.egg-link"),
                *packages.glob("_*editable*.py"),
            ):
                for found in mention.findall(os.fsdecode(file.read_bytes())):
                    # A finder names the package itself; a .pth file, the folder that holds it.
                    root = Path(found).parent if file.suffix == ".py" else Path(found)
                    if root.is_relative_to(checkout):
                        yield root.relative_to(checkout)
