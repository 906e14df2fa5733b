"""What is installed, rather than checked out, is whole."""

import shutil
import sys
import sysconfig

import pytest

from tests.support.compose import ROOT
from tests.support.machine import BIN

SOURCES = ("pyproject.toml", "README.md", ".gitignore", "shared", "services", "cli")
OFFLINE = ("--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check")


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_the_demo_runs_from_outside_the_checkout(machine, way):
    source, home = machine.checkout({}), machine.folder / "venv"
    for name in SOURCES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source.path / name)
    source.commit({})
    assert machine.run(sys.executable, "-m", "venv", "--without-pip", home).status == 0
    # It borrows the dependencies, but not the path file that makes the checkout importable.
    (next(home.glob("lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (home / "bin/ruff").symlink_to(BIN / "ruff")
    pip, wanted = (home / "bin/python", "-m", "pip"), f"git+file://{source.path}"
    if way == "wheel":
        assert machine.run(*pip, "wheel", *OFFLINE, source.path).status == 0
        (wanted,) = machine.folder.glob("*.whl")
    installed = machine.run(*pip, "install", "--ignore-installed", *OFFLINE, wanted)
    assert installed.status == 0, installed.stderr
    shutil.rmtree(source.path)

    where = machine.run(
        home / "bin/python", "-c", "import cimend_ledger; print(*cimend_ledger.__path__)"
    ).stdout.strip()
    assert where.startswith(str(home))
    assert all(next(home.glob(f"**/cimend_ledger/pages/{name}"), None) for name in ("static/*.css", "templates/*.html"))
    done = machine.run(home / "bin/cimend", "demo", "--format", "json")
    assert [line["status"] for line in done.lines] == ["proposed", "duplicate", "escalated"], done.stderr
