"""Fixes by the real tools."""

import os
import shutil
import sys

import pytest

from tests.support import toolchains
from tests.support.samples import BROKEN_PROJECT, CLEAN, PROJECT, RUFF, UNUSED_IMPORT

pytestmark = pytest.mark.usefixtures("server")

UGLY = "x = {  'a':1 }\n"
ESLINT = {"eslint.config.mjs": 'export default [{ rules: { "prefer-const": "error" } }];\n'}


@pytest.mark.parametrize(
    ("command", "broken", "mended"),
    [
        ("ruff format --check .", UGLY, 'x = {"a": 1}\n'),
        (
            "ruff check --select I --output-format concise .",
            "import sys\nimport os\n",
            "import os\nimport sys\n",
        ),
        ("black --check .", UGLY, 'x = {"a": 1}\n'),
        ("isort --check-only .", "import sys\nimport os\n", "import os\nimport sys\n"),
        ("make lint", "import os\nx = 1\n", "x = 1\n"),
    ],
)
def test_python_tools(machine, command, broken, mended):
    checkout = machine.checkout(PROJECT | {"my app.py": broken, "Makefile": "lint:\n\truff check .\n"})
    branch = checkout.check(*command.split()).json["fix"]["branch"]
    assert checkout.file_on(branch, "my app.py") == mended
    assert checkout.changed_by(branch) == ["my app.py"]


@pytest.mark.parametrize(
    ("command", "broken", "mended"),
    [
        ("npx prettier --check src", "const a  = 'b'\n", 'const a = "b";\n'),
        ("npm run lint", "export let a = 1;\n", "export const a = 1;\n"),
    ],
)
def test_node_tools_from_the_projects_ignored_node_modules(machine, command, broken, mended):
    package = '{"type": "module", "scripts": {"lint": "eslint src"}}\n'
    checkout = machine.checkout(ESLINT | {"package.json": package, ".gitignore": "node_modules/\n", "src/a.js": broken})
    shutil.copytree(toolchains.NODE_MODULES, checkout.path / "node_modules", symlinks=True)
    path = f"{toolchains.node_folder()}{os.pathsep}{machine.environment['PATH']}"
    fix = checkout.check(*command.split(), PATH=path, npm_config_update_notifier="false").json["fix"]
    assert checkout.file_on(fix["branch"], "src/a.js") == mended


def test_a_repository_adds_its_own_tool(machine):
    settings = '[[tools]]\nname = "spelling"\nfix = "sed -i.bak s/teh/the/ {files}"\n'
    checkout = machine.checkout(
        {
            ".cimend.toml": settings,
            "a.md": "teh end\n",
            "b.txt": "teh rest\n",
            "spelling": "! grep -Hn teh *.md\n",
        }
    )
    branch = checkout.check("sh", "spelling").json["fix"]["branch"]
    assert (checkout.file_on(branch, "a.md"), checkout.changed_by(branch)) == ("the end\n", ["a.md"])


def test_only_the_files_that_the_failure_names_are_changed(machine):
    wide = '[[tools]]\nname = "ruff"\nfix = "ruff check --fix . ; touch stray"\n'
    checkout = machine.checkout(BROKEN_PROJECT | {"other.py": UNUSED_IMPORT, ".cimend.toml": wide})
    assert checkout.changed_by(checkout.check("ruff", "check", "app.py").json["fix"]["branch"]) == ["app.py"]


def test_the_same_try_runs_the_formatter_after_the_linter(machine):
    checkout = machine.checkout(BROKEN_PROJECT | {".cimend.toml": 'lint = "ruff format --check ."'})
    fix = checkout.check(*RUFF).json["fix"]
    assert (fix["attempts"], checkout.file_on(fix["branch"], "app.py")) == (1, CLEAN)


def escalation(checkout, *command):
    fix = checkout.check(*command or RUFF).json["fix"]
    assert (fix["outcome"], checkout.fix_branches()) == ("escalated", [])
    return fix["reason"], fix["detail"]


def test_a_fix_that_mends_only_part_is_no_branch_but_a_patch_marked_as_unproved(machine):
    checkout = machine.checkout(PROJECT | {"app.py": "import os\nprint(nothing)\n"})
    shown = machine.cimend("run", "--", *RUFF, cwd=checkout.path).stdout
    assert (checkout.fix_branches(), "this is unproved" in shown) == ([], True)
    command, _, left = shown.rpartition("take it")[2].partition("left to do")
    machine.run("sh", "-c", command, cwd=checkout.path)
    assert (checkout.read("app.py"), "F821" in left) == ("print(nothing)\n", True)


def test_half_a_fix_can_be_taken_although_the_check_has_made_some_of_it(machine):
    checkout = machine.checkout(PROJECT | {"app.py": "import os\nprint( nothing )\n"})
    check = ("sh", "-c", "ruff format -q . && git diff --quiet && ruff check .")
    shown = machine.cimend("run", "--", *check, cwd=checkout.path).stdout
    machine.run("sh", "-c", shown.rpartition("take it")[2].partition("\n")[0], cwd=checkout.path)
    assert checkout.read("app.py") == "print(nothing)\n"
    assert "Commit them" in checkout.check("git", "diff", "--exit-code").json["fix"]["advice"][0]["text"]


def test_a_check_whose_output_no_rule_knows_is_fixed_by_the_tool_that_it_hides(machine):
    checkout = machine.checkout(PROJECT | {"app.py": UGLY, "tidy": "ruff format --check -q . >/dev/null || exit 3"})
    result = checkout.check("sh", "tidy").json
    assert (result["diagnosis"]["is_guess"], checkout.changed_by(result["fix"]["branch"])) == (True, ["app.py"])


def test_a_formatters_first_run_is_one_try_with_true_counts(machine):
    checkout = machine.checkout(PROJECT | {f"part{n % 30}/m{n}.py": UGLY for n in range(3000)})
    result = checkout.check("ruff", "format", "--check", ".").json
    assert result["diagnosis"]["root_cause"].endswith("(and 2999 more)")
    assert (result["fix"]["attempts"], len(checkout.changed_by(result["fix"]["branch"]))) == (1, 3000)


@pytest.mark.parametrize("options", [[], ["--apply"]])
def test_a_fix_can_be_taken_although_the_check_has_rewritten_some_of_the_files(machine, options):
    checkout = machine.checkout(BROKEN_PROJECT | {"other.py": UGLY})
    check = ("sh", "-c", "ruff format -q . && git diff --quiet && ruff check .")
    shown = machine.cimend("run", *options, "--", *check, cwd=checkout.path).stdout
    if not options:
        assert checkout.git("status", "--porcelain") == " M other.py"
        machine.run("sh", "-c", shown.rpartition("take it")[2], cwd=checkout.path)
    assert checkout.git("diff", *checkout.fix_branches()) == ""
    assert checkout.git("status", "--porcelain") == " M app.py\n M other.py"


def test_an_error_that_the_tool_cannot_fix_goes_to_a_person(machine):
    assert escalation(machine.checkout(PROJECT | {"app.py": "print(nothing)\n"})) == (
        "no_strategy",
        "cimend tried ruff, which fixes nothing here.",
    )


def test_a_fix_that_breaks_the_tests_is_not_offered(machine):
    needs_import = f"test = \"{sys.executable} -c 'from app import os'\""
    assert escalation(machine.checkout(BROKEN_PROJECT | {".cimend.toml": needs_import}))[0] == "validation_failed"


def test_a_check_that_failed_before_blocks_nothing_but_makes_the_proof_partial(machine):
    checkout = machine.checkout(BROKEN_PROJECT | {".cimend.toml": 'test = "echo error: no database; exit 1"'})
    fix = checkout.check(*RUFF).json["fix"]
    assert (fix["outcome"], fix["proof"], [gap["kind"] for gap in fix["gaps"]]) == ("proposed", "partial", ["excused"])


def test_a_check_that_cannot_start_proves_nothing(machine):
    checkout = machine.checkout(BROKEN_PROJECT | {".cimend.toml": 'test = "no-such-runner"'})
    assert escalation(checkout)[0] == "validation_failed"


def test_a_protected_path_is_not_changed(machine):
    checkout = machine.checkout(BROKEN_PROJECT | {".cimend.toml": 'protected_paths = ["app.py"]'})
    assert escalation(checkout) == ("guard_refused", "The change was refused: app.py is protected.")


def test_a_failure_that_a_fresh_clone_does_not_show_is_not_fixed(machine):
    checkout = machine.checkout(PROJECT | {".gitignore": "scratch.py\n", "scratch.py": UNUSED_IMPORT})
    fix = checkout.check("ruff", "check", "--no-respect-gitignore", ".").json["fix"]
    assert (fix["outcome"], fix["reason"], checkout.fix_branches()) == ("escalated", "not_reproduced", [])
    assert ".cimend.toml" in fix["advice"][-1]["text"]


def test_the_same_failure_on_the_fix_itself_calls_a_person(machine):
    checkout = machine.checkout(
        BROKEN_PROJECT | {"check": 'test -e "$REPLAY" && cat "$REPLAY" && exit 1; ruff check .'}
    )
    replay = machine.folder / "output"
    replay.write_text(machine.run(*RUFF, cwd=checkout.path).stdout)
    checkout.git("merge", "--ff-only", checkout.check("sh", "check").json["fix"]["branch"])
    again = checkout.check("sh", "check", REPLAY=str(replay)).json
    assert (again["standing"], again["route"]["reason"]) == ("fix_failed", "fix_failed")


def test_a_check_that_failed_before_but_now_for_another_reason_blocks_the_fix(machine):
    says = "grep -q 'import os' app.py && printf 'a.py:1: error: one\\na.py:2: error: two' || echo 'a.py:1: error: new'"
    checkout = machine.checkout(BROKEN_PROJECT | {".cimend.toml": 'typecheck = "sh types"', "types": f"{says}; exit 1"})
    assert escalation(checkout)[0] == "validation_failed"
