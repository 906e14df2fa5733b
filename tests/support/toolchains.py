"""Installs what the tests run for real. `make test` runs it first, so that no test waits for a download."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

from cimend_cli.embedded import programs

TOOLS = Path(__file__).parents[2] / ".tools"
NODE_MODULES = TOOLS / "node_modules"
PROGRAMS = programs.folder(os.environ.get("CIMEND_PROGRAMS_DIR"))
NODE = programs.Program("node", "nodejs", (20, 19))
VALIDATORS = ("docker-compose", "nomad", "actionlint")
NPM_PACKAGES = ["prettier@3.10.3", "eslint@10.17.0", "pnpm@10.20.0"]


def node_folder():
    return asyncio.run(programs.obtain(NODE, PROGRAMS)).parent


def validator(name):
    if not (path := TOOLS / name / "bin" / name).exists():
        asyncio.run(programs.from_conda_forge(name, TOOLS / name))
    return path


async def install_servers():
    await programs.bubblewrap(PROGRAMS)
    await programs.obtain(programs.NATS, PROGRAMS)
    await programs.obtain(programs.postgres(None), PROGRAMS)


def install_npm_packages():
    done = TOOLS / "installed"
    if done.exists() and done.read_text() == str(NPM_PACKAGES):
        return
    TOOLS.mkdir(exist_ok=True)
    path = f"{node_folder()}{os.pathsep}{os.environ['PATH']}"
    npm = [shutil.which("npm", path=path), "install", "--silent", "--no-package-lock", "--prefix", TOOLS]
    subprocess.run([*npm, *NPM_PACKAGES], check=True, env={**os.environ, "PATH": path})
    done.write_text(str(NPM_PACKAGES))


def install_chromium():
    """One on PATH will do. Else Debian's, where that can be installed, or else Playwright's own."""
    if chromium():
        return
    if shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        install = ["apt-get", "install", "-qq", "--no-install-recommends", "chromium"]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
    else:
        subprocess.run([sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"], check=True)


def chromium():
    return next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)


if __name__ == "__main__":
    asyncio.run(install_servers())
    install_npm_packages()
    install_chromium()
    for name in VALIDATORS:
        validator(name)
