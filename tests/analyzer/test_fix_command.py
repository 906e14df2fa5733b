"""The command that a hand-over gives, and the diff that it quotes."""

import subprocess

import pytest

from cimend.commands.pasting import fix_command, pasteable
from cimend.events.ci import Check
from cimend.events.repository_settings import RepositorySettings, Tool
from cimend.logs import reader, text

UNUSED = "app.py:1:8: F401 [*] `os` imported but unused\n"
UGLY = "Checking formatting...\n[warn] src/my app.js\n[warn] -rf.js\n"
NONE = RepositorySettings()


def read(script, log):
    return reader.read(text.clean(log.encode()), reader.Known(script))


@pytest.mark.parametrize(
    ("check", "log", "settings", "command"),
    [
        (Check("uvx ruff@0.9 check src"), UNUSED, NONE, "uvx ruff@0.9 check --fix src"),
        (Check("ruff check . && black --check ."), UNUSED, NONE, "ruff check --fix ."),
        (
            Check("npx prettier --check 'src/**'", "web app"),
            UGLY,
            NONE,
            "(cd 'web app' && npx prettier --write 'src/**')",
        ),
        (Check("npm run lint"), UGLY, NONE, "npx prettier --write 'src/my app.js' ./-rf.js"),
        (Check("npm run lint"), "Checking formatting...\n[warn] ../../notes.md\n", NONE, "npx prettier --write ."),
        (Check("make lint", "web"), "would reformat /home/runner/work/a/a/web/x.py\n", NONE, "(cd web && black x.py)"),
        (Check("ruff check " + "a.py " * 500), UNUSED, NONE, ""),
        (Check("make lint"), UNUSED, RepositorySettings(fix="make format"), "make format"),
        (Check("make lint"), "Diff in /src/main.rs:1:\n", NONE, "cargo fmt --all"),
        (Check("tidy -c"), "a is untidy\n", RepositorySettings(tools=(Tool("tidy", "tidy -w {files}"),)), "tidy -w ."),
        (Check("pre-commit run -a"), "trim....Failed\n- hook id: trim\n", NONE, "pre-commit run -a"),
        (Check("go mod verify"), "go: updates to go.mod needed; to update it:\n", NONE, "go mod tidy"),
        (Check("black --check ."), "error: cannot format app.py: Cannot parse: 1:4: def (\n", NONE, ""),
        (
            Check("ruff check . && pytest"),
            "FAILED a.py::test_a - assert 1\n",
            RepositorySettings(fix="make format"),
            "",
        ),
        (Check("eslint ."), "sh: 1: eslint: not found\n", NONE, ""),
        (Check("mypy"), 'a.py:2: error: Name "x" is not defined  [name-defined]\n', NONE, ""),
    ],
)
def test_the_command_that_fixes_it(check, log, settings, command):
    assert fix_command(check, read(check.command, log), settings) == command


@pytest.mark.parametrize(
    "script", ['echo "$WHO" $PWD; exit 3', 'echo "$WHO" $PWD # then exit', 'true\necho "$WHO" $PWD\nexit 3']
)
def test_a_pasted_check_has_its_folder_and_variables_and_leaves_the_shell_alone(tmp_path, script):
    (tmp_path / "a b").mkdir()
    pasted = pasteable(Check(script, "a b", {"WHO": "$(me) 'too'", "CI": "true"}))
    shell = subprocess.run(["bash", "-c", f"{pasted}\necho $PWD $WHO"], cwd=tmp_path, capture_output=True, text=True)
    assert shell.stdout.splitlines() == [f"$(me) 'too' {tmp_path}/a b", str(tmp_path)]
    assert "CI=" not in pasted


def test_a_pasted_check_has_only_the_variables_that_decide_what_it_checks():
    variables = {"PYTHONPATH": "src", "GOPATH": "/home/runner/go", "GOOGLE_APPLICATION_CREDENTIALS": "key.json"}
    assert (
        pasteable(Check("go test && pytest", environment=variables)) == "(export PYTHONPATH=src && go test && pytest)"
    )
    assert pasteable(Check("export A=1 && pytest")) == "(export A=1 && pytest)"


@pytest.mark.parametrize(
    ("script", "log", "first", "last"),
    [
        (
            "black --diff --check .",
            "--- a.py\t2026\n+++ a.py\t2026\n@@ -1 +1 @@\n-x=1\n+x = 1\nwould reformat a.py\n",
            2,
            5,
        ),
        ("gofmt -d .", "diff a.go.orig a.go\n--- a.go.orig\n+++ a.go\n@@ -1 +1 @@\n-x:=1\n+x := 1\n", 3, 6),
        (
            "cargo fmt --check",
            "Diff in /src/main.rs:1:\n-fn main(){}\n+fn main() {}\n \nDiff in /src/b.rs:1:\n-a\n",
            1,
            3,
        ),
        (
            "ruff format --check",
            "unformatted: File would be reformatted\n --> a.py:1:1\n  - x=1\n1 + x = 1\n\n1 file\n",
            1,
            4,
        ),
        (
            "make gen && git diff --exit-code",
            "diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+new one\n",
            3,
            6,
        ),
    ],
)
def test_a_formatters_error_is_its_diff(script, log, first, last):
    assert [line.number for line in read(script, log).diff] == list(range(first, last + 1))


def test_the_diff_of_a_failing_tests_values_is_no_formatters():
    assert read("pytest", "@@ -1 +1 @@\n-5\n+6\nFAILED a.py::test_a - assert 5 == 6\n").diff == ()
