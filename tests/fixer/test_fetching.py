"""Checks that download their own tools, and what is never given the network. slow_wrappers.py has more."""

import json

import pytest

from cimend.events.enums import Reason
from tests.support import toolchains
from tests.support.machine import BIN
from tests.support.repairs import repair_checkout
from tests.support.standins.registries import serve_to, wheel

UNUSED_IMPORT, MENDED = {"app.py": "import os\n\nprint(1)\n"}, {"app.py": "\nprint(1)\n"}
UNTIDY, TIDY = {"app.js": "let a   = 1\n"}, {"app.js": "let a = 1;\n"}
IGNORED = {".gitignore": ".tox\n.venv\nnode_modules\n"}
RUFF_SAYS = "app.py:1:8: F401 [*] `os` imported but unused\nFound 1 error.\n[*] 1 fixable with the `--fix` option.\n"
PRETTIER_SAYS = (
    "Checking formatting...\n[warn] app.js\n"
    "[warn] Code style issues found in the above file. Run Prettier with --write to fix.\n"
)
TOX = "[tox]\nno_package = true\n[testenv]\ndeps = ruff\n[testenv:lint]\ncommands = ruff check .\n"
FETCHING = ["uvx ruff check .", "tox -e lint", "pre-commit run -a", "npx --yes prettier --check ."]


@pytest.fixture(autouse=True)
def registries(machine):
    """Neither ruff nor prettier is installed."""
    folders = toolchains.path_with(machine).split(":")
    hidden = (str(BIN), str(toolchains.NODE_MODULES / ".bin"))
    machine.environment["PATH"] = ":".join(folder for folder in folders if folder not in hidden)
    yield from serve_to(machine)


def remote_hook(machine, registries):
    """Like ruff's own, it is an empty package that depends on ruff."""
    hook = {"id": "ruff", "name": "ruff", "entry": "ruff check", "language": "python", "types": ["python"]}
    name, data = wheel("hooks", requires=["ruff"])
    files = {
        ".pre-commit-hooks.yaml": json.dumps([hook]),
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        "backend.py": f"def build_wheel(to, *_, **__):\n open(to + '/{name}', 'wb').write({data})\n return '{name}'\n",
    }
    hooks = machine.checkout(files, "hooks")
    repo = {"repo": registries.host(hooks), "rev": hooks.git("rev-parse", "HEAD"), "hooks": [{"id": "ruff"}]}
    return {".pre-commit-config.yaml": json.dumps({"repos": [repo]})}


def failing(machine, registries, command):
    """A checkout in which it fails, what it says, and the fix."""
    if "prettier" in command:
        return machine.checkout(UNTIDY), PRETTIER_SAYS, TIDY
    files = remote_hook(machine, registries) if "pre-commit" in command else {"tox.ini": TOX}
    return machine.checkout(UNUSED_IMPORT | IGNORED | files), RUFF_SAYS, MENDED


def state_of(*folders):
    return {path: (path.lstat().st_mtime_ns, path.lstat().st_size) for top in folders for path in top.rglob("*")}


def calling(registries, path):
    return f"python3 -c \"import urllib.request as r; r.urlopen('{registries.url}{path}')\""


@pytest.mark.parametrize("command", FETCHING)
def test_the_users_caches_are_enough_and_stay_as_they_were(machine, registries, command):
    checkout, _, fix = failing(machine, registries, command)
    report = machine.run("sh", "-c", f"{command} 2>&1", cwd=checkout.path).stdout
    folders = machine.folder / "home", checkout.path / ".tox"
    before = state_of(*folders)
    registries.requests.clear()
    repaired = repair_checkout(checkout, command, report=report)
    assert (repaired.fix, repaired.with_network, registries.requests) == (fix, [], [])
    assert state_of(*folders) == before


@pytest.mark.parametrize("command", ["uvx ruff check ."])
def test_cold_caches_are_primed_once(machine, registries, command):
    checkout, report, fix = failing(machine, registries, command)
    repaired = repair_checkout(checkout, command, report=report)
    assert (repaired.fix, len(repaired.with_network)) == (fix, 1)
    assert not state_of(machine.folder / "home")


@pytest.mark.parametrize("command", ["./release.sh"])
def test_a_release_never_runs_with_the_network(machine, registries, command):
    publish = calling(registries, "/published")
    files = {
        "release.sh": f"#!/bin/sh\n{publish}\nuvx ruff check .\n",
        "noxfile.py": "import nox, os\n@nox.session(python=False)\n"
        f"def release(session):\n os.system({publish!r})\n session.run('uvx', 'ruff', 'check', 'app.py')\n",
        "tox.ini": f"{TOX}[testenv:release]\ncommands =\n  {publish}\n  ruff check .\n",
    }
    checkout = machine.checkout(UNUSED_IMPORT | IGNORED | files)
    (checkout.path / "release.sh").chmod(0o755)
    checkout.commit({})
    repair_checkout(checkout, command, report=RUFF_SAYS)
    assert "/published" not in [request.path for request in registries.requests]


def test_a_script_that_downloads_its_tool_is_primed_once_it_is_named_as_a_check(machine, registries):
    wheel_url = f"{registries.url}/wheels/ruff-1.0-py3-none-any.whl"
    download = f"import io, urllib.request as r, zipfile as z; z.ZipFile(io.BytesIO(r.urlopen('{wheel_url}').read()))"
    script = f"""[ -d .tools ] || python3 -c "{download}.extractall('.tools')"
chmod +x .tools/*/scripts/ruff
.tools/*/scripts/ruff check app.py
"""
    checkout = machine.checkout(UNUSED_IMPORT | {"ci.sh": script})
    repaired = repair_checkout(checkout, "sh -e ci.sh", report=RUFF_SAYS)
    reason, detail = repaired.hand_over
    assert (reason, repaired.with_network) == (Reason.NOT_REPRODUCED, [])
    assert "needs the network" in detail
    (advice,) = repaired.result.advice
    assert advice.paste == 'lint = "sh -e ci.sh"'

    checkout.commit({".cimend.toml": advice.paste})
    repaired = repair_checkout(checkout, "sh -e ci.sh", report=RUFF_SAYS)
    assert (repaired.fix, repaired.with_network) == (MENDED, ["sh -e ci.sh"])


@pytest.mark.parametrize(
    ("command", "report", "name"), [("uvx --with absent ruff check .", RUFF_SAYS, "absent")], ids=["uvx"]
)
def test_a_fetch_that_fails_is_handed_over_with_what_the_registry_lacks(machine, command, report, name):
    repaired = repair_checkout(machine.checkout(UNUSED_IMPORT | UNTIDY), command, report=report)
    reason, detail = repaired.hand_over
    assert (reason, len(repaired.with_network)) == (Reason.NOT_REPRODUCED, 1)
    assert name in detail.partition("even with the network")[2], detail


def test_the_advice_on_a_missing_tool_works_although_the_checkout_has_a_virtualenv(machine):
    checkout = machine.checkout(UNUSED_IMPORT | IGNORED)
    assert machine.run("uv", "venv", cwd=checkout.path).status == 0
    result = repair_checkout(checkout, "ruff check .", report=RUFF_SAYS).result
    assert "`ruff` is not found" in result.detail

    checkout.commit({".cimend.toml": result.advice[0].paste})
    assert repair_checkout(checkout, "ruff check .", report=RUFF_SAYS).fix == MENDED
    assert not (checkout.path / ".venv/bin/ruff").exists()


def test_pnpm_keeps_its_store_out_of_the_clone(machine):
    (tools := machine.folder / "tools").mkdir()
    (tools / "pnpm").symlink_to(toolchains.NODE_MODULES / ".bin/pnpm")
    machine.environment["PATH"] += f":{tools}"
    files = {
        "package.json": json.dumps({"devDependencies": {"prettier": "*"}}, indent=2) + "\n",
        ".cimend.toml": 'setup = "pnpm install --no-lockfile"\n',
    }
    command = "test ! -e .pnpm-store && prettier --check ."
    assert repair_checkout(machine.checkout(UNTIDY | IGNORED | files), command, report=PRETTIER_SAYS).fix == TIDY
