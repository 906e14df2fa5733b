"""What the fixer makes of a command, and which commands it chooses to run."""

import shlex

import pytest

from cimend.commands import kinds
from cimend.commands.calls import resolve
from cimend.commands.process import Process
from cimend.commands.script import commands_of
from cimend.events.ci import Check
from cimend.events.repository_settings import Part, RepositorySettings
from cimend_fixer.remedies.fix_tasks import matching_fix_tasks
from cimend_fixer.remedies.printed_diff import diffs_in
from cimend_fixer.repair.plan import Plan
from cimend_fixer.repair.runs import locate


@pytest.mark.parametrize(
    ("command", "checker"),
    [
        ("/project/.tox/lint/bin/python -I /project/.tox/lint/bin/black --check .", "black"),
        ("python3.12 -m ruff format --check", "ruff format"),
        ("uvx --from ruff==0.9.0 ruff check", "ruff"),
        ("uv run --with ruff ./release.sh", None),
        ("npx --yes @biomejs/biome@2 ci .", "biome"),
        ("node /project/node_modules/xo/cli.js", "xo"),
        ("cargo +nightly fmt --all -- --check", "rustfmt"),
        ("cargo xtask fmt", None),
        ("clang-format-14 -n a.c", "clang-format"),
        ("pip install ruff", None),
        ("tox -e black", None),
        ("python -c 'black'", None),
    ],
)
def test_a_checker_is_known_behind_its_launchers_and_not_by_a_mention(command, checker):
    found = resolve(shlex.split(command)).checker
    assert (found and found.name) == checker


@pytest.mark.parametrize(
    ("failing", "directory", "fixing"),
    [
        ("uv run ruff check --select I --no-fix .", ".", "uv run ruff check --fix --select I ."),
        ("python -m ruff format --check src", ".", "python -m ruff format src"),
        ("npx prettier@3 -c 'src/**/*.js' $MORE *.md", ".", "npx prettier@3 --write 'src/**/*.js' $MORE *.md"),
        ('test -z "$(gofmt -l .)"', ".", "gofmt -w ."),
        ("rustfmt --check --edition 2021 a.rs", ".", "rustfmt --edition 2021 a.rs"),
        ("ruff check . && ./deploy", ".", "ruff check --fix ."),
        ("sh -ec '(cd api; make); cd web && yapf -rd src'", "web", "yapf --in-place -r src"),
    ],
)
def test_with_no_tracer_a_direct_call_is_read_from_the_script_and_keeps_its_options(failing, directory, fixing):
    (process,) = [each for each in commands_of(Check(failing)) if each.call.checker]
    assert process.with_arguments(process.call.fixing_arguments) == Check(fixing, directory)


@pytest.mark.parametrize(
    ("task", "twins"),
    [
        ("lint", ["lint:fix", "fix", "fmt", "format", "fix:format"]),
        ("test:format", ["fix:format", "format", "fix", "fmt", "lint:fix"]),
        ("verify-codegen", ["update-codegen", "generate"]),
        ("check-release", []),
        ("test:deploy", []),
        ("test", []),
    ],
)
def test_a_twin_is_a_task_whose_name_says_that_it_fixes_the_same_thing(task, twins):
    fixing = ["lint:fix", "format", "fix:format", "fmt", "fix", "generate", "update-codegen"]
    others = ["lint", "test", "format:check", "release", "deploy", "build", "update", "fix-and-publish"]
    assert matching_fix_tasks(task, [*fixing, *others], is_lint=False) == twins


@pytest.mark.parametrize(
    "command",
    ["pnpm -r lint", "npm --prefix web run lint", "yarn --cwd web lint", "make -C web -j 4 lint", "tox -elint"],
)
def test_a_task_is_found_among_its_runners_options(command):
    assert kinds.tasks(resolve(shlex.split(command))) == ["lint"]


@pytest.mark.parametrize(
    ("command", "with_network"),
    [
        ("uv run --group dev python scripts/check.py", "uv run --group dev true"),
        ("uvx pytest tests", "uvx pytest --version"),
        ("npm --prefix web ci", "npm --prefix web ci"),
        ("go run ./tools/typos", "go mod download"),
        ("tox -e release -- --sign", "tox -e release --notest"),
        *((unknown, None) for unknown in ("nox", "nox --session=release", "yarn -W release", "npx semantic-release")),
    ],
)
def test_priming_runs_only_what_downloads(command, with_network):
    argv = kinds.priming_argv(Process(tuple(shlex.split(command))))
    assert (argv and shlex.join(argv)) == with_network


def test_a_printed_diff_ends_where_its_hunks_do():
    output = b"checking\n--- a.go.orig\t2026-01-05\n+++ a.go\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n- 1 file differs\n"
    (diff,) = diffs_in(output + b"--- cut\n+++ cut\n@@ -1,5 +1,5 @@\n a\nmake: error\n")
    assert ("a.go" in diff.names, diff.hunks) == (True, b"@@ -1,2 +1,2 @@\n a\n-b\n+c\n")


@pytest.mark.parametrize(
    ("command", "is_installing", "is_only_a_check"),
    [
        ("cd web && npm ci", True, False),
        ("python -m pip install -r 'my requirements.txt'\npip install .", True, False),
        ("npm ci && npm run lint", False, False),
        ("sh -c 'test -z \"$(gofmt -l .)\" && make lint'", False, True),
        ("ruff check . && ./release.sh", False, False),
        ("npm run test-and-publish", False, False),
        ("echo npm ci", False, True),
    ],
)
def test_installations_and_checks_are_told_from_other_commands(command, is_installing, is_only_a_check):
    plan = Plan(Check(command))
    assert (plan.is_installing, plan.is_only_a_check) == (is_installing, is_only_a_check)


@pytest.mark.parametrize(
    ("name", "directory", "found"),
    [
        ("a.py", "api", "api/a.py"),
        ("../web/a.py", "api", "web/a.py"),
        ("/home/runner/work/shop/shop/api/a.py", ".", "api/a.py"),
        ("api\\a.py", ".", "api/a.py"),
        ("only.py", ".", "web/only.py"),
        ("a.py", ".", None),
        ("../../etc/passwd", ".", None),
    ],
)
def test_a_logs_path_is_a_tracked_file_or_nothing(name, directory, found):
    assert locate(name, directory, {"api/a.py", "web/a.py", "web/only.py"}) == found


def test_validation_runs_the_failing_check_and_the_parts_that_cover_the_change():
    settings = RepositorySettings(
        lint="ruff check .",
        checks=(
            Part(directory="api", test="pytest", typecheck="mypy ."),
            Part(directory="web", test="npm test"),
            Part(paths=("*.py",), test="make docs"),
        ),
    )
    validations = Plan(Check("ruff check ."), ("lint",), settings).validations(["api/a.py"])
    assert [(check.directory, check.command) for _, check in validations] == [
        (".", "ruff check ."),
        ("api", "mypy ."),
        ("api", "pytest"),
        (".", "make docs"),
    ]
