"""Setting a repository up: from its workflow, from `[[checks]]`, and when its dependencies are the fault."""

import json
import os
import zipfile

import pytest

from tests.support import toolchains
from tests.support.samples import UNUSED_IMPORT
from tests.support.standins.github import WORKFLOW, Job
from tests.support.standins.models import diagnosis, write
from tests.support.waiting import until
from tests.support.world import BRANCH

INSTALL = "pnpm install --offline --frozen-lockfile"
WORKSPACE = {
    ".gitignore": "node_modules/\n",
    "package.json": "{}\n",
    "pnpm-workspace.yaml": "packages: [web, names]\n",
    "names/package.json": '{"name": "names", "version": "1.0.0"}\n',
    "names/index.js": 'module.exports = "tea";\n',
    "web/package.json": '{"name": "web", "dependencies": {"names": "workspace:*"}}\n',
    "web/a.js": 'require( "names" )\n',
    "api/a.py": UNUSED_IMPORT,
}
JOBS = f"""\
env: {{STYLE: "--check"}}
jobs:
  web:
    strategy: {{matrix: {{part: [docs, web]}}}}
    steps:
      - uses: actions/checkout@v5
      - run: {INSTALL}
      - name: Check
        working-directory: ${{{{ matrix.part }}}}
        run: node a.js && prettier $STYLE a.js
  api:
    services: {{postgres: {{image: postgres}}}}
    steps:
      - {{name: Check, run: ./needs-database, env: {{PASSWORD: "${{{{ secrets.DB_PASSWORD }}}}"}}}}
"""
PARTS = f"""\
setup = "{INSTALL}"
[[checks]]
directory = "web"
test = "node a.js"
[[checks]]
directory = "api"
test = "python a.py"
"""


@pytest.fixture
def node(machine):
    folders = (toolchains.NODE_MODULES / ".bin", toolchains.node_folder(), machine.environment["PATH"])
    machine.environment |= {"PATH": os.pathsep.join(map(str, folders)), "npm_config_update_notifier": "false"}


def with_workspace(world, more):
    world.switch(BRANCH)
    world.clone.write(WORKSPACE)
    assert world.machine.run("pnpm", "install", "--offline", cwd=world.clone.path).status == 0
    return world.open_pull(WORKSPACE | {"pnpm-lock.yaml": world.clone.read("pnpm-lock.yaml")} | more)


def test_the_check_and_its_set_up_come_from_the_job_and_what_is_missing_is_named(node, world, models):
    world.start(**models.variables, CIMEND_ANALYSIS="never")
    pull = with_workspace(world, {WORKFLOW: JOBS})
    (web,) = world.jobs({"web": "cd web; prettier --check a.js"})
    jobs = (
        Job("web (web)", "failure", "node a.js && prettier $STYLE a.js", web.output),
        Job("api", "failure", "./needs-database", 'a.py:2: error: Name "x" is not defined'),
    )
    world.deliver(world.github.add_run(BRANCH, *jobs))
    comment = world.comment(pull, having="## CI: 1 failing, 1 fixed")
    assert "in cimend's sandbox, which lacks the service postgres." in comment
    assert models.requests == []


def test_each_part_of_a_workspace_is_validated_by_its_own_commands(node, world):
    world.start().push({".cimend.toml": PARTS}, "main")
    pull = with_workspace(world, {})
    world.ci({"web": "prettier --check web/a.js", "api": "ruff check api"})
    comment = world.comment(pull, having="## CI: 2 fixed")
    assert "`prettier --check web/a.js`, `node a.js`" in comment
    assert "`ruff check api`, `python a.py`" in comment


def test_a_stale_lockfile_is_renewed_without_a_model(node, world):
    manifest = json.dumps({"name": "web", "dependencies": {"names": "workspace:^"}})
    pull = with_workspace(world.start(), {"web/package.json": manifest})
    world.ci({"install": INSTALL})
    world.comment(pull, having="bring the lockfile up to date")
    assert world.github.text("diff", "--name-only", f"{BRANCH}^", BRANCH) == "pnpm-lock.yaml"


def test_a_version_is_bumped_but_no_source_is_added_and_installing_sees_no_other_change(world, models):
    models.diagnosis = diagnosis("Could not find a version", category="dependency")
    elsewhere = [*write("requirements.txt", "--index-url http://127.0.0.1:1/\ntea==9\n"), "look elsewhere"]
    models.sessions = [
        elsewhere,
        [*write("requirements.txt", "tea==1.0\n"), ("Write", {"file_path": "new", "content": "x"}), "use tea 1.0"],
    ]
    install = "test ! -e new && pip install -q --no-index --find-links wheels -r requirements.txt"
    world.start(**models.variables).push(
        {".cimend.toml": f'setup = "{install}"\ntest = "python -c \'import tea\'"'}, "main"
    )
    (world.clone.path / "wheels").mkdir()
    with zipfile.ZipFile(world.clone.path / "wheels/tea-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tea.py", "")
        wheel.writestr("tea-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tea\nVersion: 1.0\n")
        wheel.writestr("tea-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tea-1.0.dist-info/RECORD", "")
    pull = world.open_pull({"requirements.txt": "tea==9\n"})
    said = "ERROR: Could not find a version that satisfies the requirement tea==9 (from versions: 1.0)"
    world.deliver(world.github.add_run(BRANCH, Job("install", "failure", install, said)))
    assert "import tea" in world.comment(pull, having="use tea 1.0")
    assert "it adds a package source" in models.conversations[1]


def test_downloads_are_cached_for_the_same_repository_and_lockfile_alone(machine, own_server):
    server = own_server()
    settings = 'setup = "mkdir -p ~/.cache; echo >> ~/.cache/runs"\ntest = "test $(wc -l < ~/.cache/runs) = 1"'
    first, other = (machine.checkout({".cimend.toml": settings, "uv.lock": "1"}, name=name) for name in "ab")

    def was_cold(checkout, files):
        checkout.commit(files)
        id = checkout.check("ruff", "check", "--select", "F401", next(iter(files))).json["failure_id"]
        events = until(
            lambda: (shown := server.request("GET", f"/api/failures/{id}").json()).get("ended_at") and shown["events"]
        )
        return next(e["event"] for e in events if e["event"]["type"] == "fix.attempted")["checks"][1]["passed"]

    assert was_cold(first, {"a.py": UNUSED_IMPORT})
    assert not was_cold(first, {"b.py": UNUSED_IMPORT})
    assert was_cold(other, {"a.py": UNUSED_IMPORT})
    assert was_cold(first, {"c.py": UNUSED_IMPORT, "uv.lock": "2"})
