"""`cimend repair`, with real git and tools and no server."""

import hashlib
import json
import signal
from pathlib import Path

import pytest

from tests.support.held_check import HeldCheck
from tests.support.samples import (
    BROKEN_PROJECT,
    CLEAN,
    FAILING_TEST,
    GITHUB_TOKEN,
    PROJECT,
    PYTEST,
    RUFF,
    UNUSED_IMPORT,
    WRONG,
)
from tests.support.standins.models import MONTHLY_CAP, diagnosis, write
from tests.support.waiting import until

COUNTED = 'echo run >> "$HOME/runs"; '


def repair(checkout, *command, options=(), directory=".", **variables):
    arguments = ("repair", "--format", "json", *options, "--", *command)
    return checkout.machine.cimend(
        *arguments, cwd=checkout.path / directory, TMPDIR=str(checkout.machine.folder), **variables
    )


def runs(machine):
    return len((machine.folder / "home/runs").read_text().splitlines())


def everything_in(checkout):
    files = (file for file in checkout.path.rglob("*") if file.is_file() and ".git" not in file.parts)
    return {str(file.relative_to(checkout.path)): file.read_bytes() for file in files}, checkout.as_the_user_left_it()


def test_a_failure_behind_a_wrapper_gets_a_patch_and_a_proof_and_the_checkout_stays_as_it_was(machine):
    lint = 'test -n "$JOB_SECRET" && ruff check --no-cache --select F401 src'
    checkout = machine.checkout({"src/app.py": UNUSED_IMPORT, "lint.sh": lint, "notes.txt": "one\n"})
    checkout.write({"notes.txt": "two\n", "draft.txt": "untracked\n"})
    checkout.git("add", "notes.txt")
    before, output = everything_in(checkout), machine.folder / "out"
    done = repair(checkout, "sh", "lint.sh", options=["--output", output], JOB_SECRET="only-in-the-job")

    assert (done.status, everything_in(checkout)) == (1, before)
    assert done.json == {
        "passed": False,
        "fixed": True,
        "patch": str(output / "fix.patch"),
        "proof": "full",
        "gaps": [],
        "commands": ["ruff check --fix --no-cache --select F401 src"],
        "applied": False,
    }
    proof = json.loads((output / "proof.json").read_text())
    assert proof["patch_sha256"] == hashlib.sha256((output / "fix.patch").read_bytes()).hexdigest()
    assert [(check["command"], check["passed"]) for check in proof["checks"]] == [("sh lint.sh", True)]
    checkout.git("reset", "-q", "--hard")
    checkout.git("apply", "--index", output / "fix.patch")
    assert (proof["commit"], proof["tree"]) == (checkout.git("rev-parse", "HEAD"), checkout.git("write-tree"))

    passing = repair(checkout, "sh", "lint.sh", options=["--output", output], JOB_SECRET="only-in-the-job")
    assert (passing.status, passing.json) == (0, {"passed": True, "fixed": False, "patch": None})
    assert list(output.iterdir()) == []


@pytest.mark.parametrize("apply", [False, True])
def test_reports_and_step_outputs_stay_as_the_first_run_left_them(machine, apply):
    check = (
        "mkdir -p reports; ruff check --no-cache . > reports/lint.txt || failed=1; cat reports/lint.txt; "
        'echo "failed=$failed" | tee junit.xml server.log >> "$GITHUB_OUTPUT"; echo row >> data/table; '
        'test -z "$failed" && touch reports/later.txt built.txt'
    )
    checkout = machine.checkout(BROKEN_PROJECT | {".gitignore": "reports/\n"})
    checkout.write({"server.log": "started\n", "data/postmaster.pid": "1\n", "data/table": ""})
    outputs = machine.folder / "outputs"
    done = repair(checkout, "sh", "-c", check, options=["--apply"] * apply, GITHUB_OUTPUT=str(outputs))

    assert (done.status, done.json["fixed"]) == (1, True)
    assert ("import os" not in checkout.read("app.py")) == apply
    assert checkout.read("junit.xml") == checkout.read("server.log") == "failed=1\n"
    assert "F401" in checkout.read("reports/lint.txt")
    assert not {"reports/later.txt", "built.txt"} & set(everything_in(checkout)[0])
    assert checkout.read("data/table") == "row\nrow\n"  # a running database's files are never put back
    assert outputs.read_text().startswith("failed=1\npassed=false\nfixed=true\n")
    assert checkout.git("status", "-sb", "-uno") == "## main" + "\n M app.py" * apply


@pytest.mark.parametrize(
    ("files", "check", "said"),
    [
        ({"app.py": "cup\n"}, "ruff check .", "cimend tried ruff, which fixes nothing here."),
        ({}, "echo 'it is broken'; exit 3", "cimend knows no fix mode"),
        (FAILING_TEST, " ".join(PYTEST), "No tool fixes a failing test"),
        (BROKEN_PROJECT, "ruff check . && ./deploy.sh", "may publish or deploy"),
    ],
)
def test_a_command_is_not_run_again_unless_a_remedy_has_changed_something(machine, files, check, said):
    done = repair(machine.checkout(PROJECT | files), "sh", "-c", COUNTED + check)
    assert (done.status, done.json["fixed"], runs(machine)) == (3 if "exit 3" in check else 1, False, 1)
    assert said in done.json["detail"]


def test_a_check_that_compares_with_the_commit_is_proved_on_a_committed_fix(machine):
    checkout = machine.checkout(PROJECT | {"docs/help.md": "old\n", "generate.sh": "echo new > docs/help.md"})
    check = ("sh", "-c", 'sh generate.sh && test -z "$(git status --porcelain)"')
    done = repair(checkout, *check)
    assert "-old\n+new\n" in Path(done.json["patch"]).read_text()
    assert checkout.git("status", "-sb") == "## main\n M docs/help.md"

    # Now an earlier step has written the file, and undoing that would be no fix.
    undone = repair(checkout, "git", "diff", "--exit-code").json
    assert (undone["fixed"], checkout.read("docs/help.md")) == (False, "new\n")
    assert "Put the command that changes them into the same check" in undone["detail"]


@pytest.mark.parametrize("how", ["cancelled", "out of time"])
def test_a_repair_that_is_stopped_leaves_no_fix_and_changes_nothing(machine, how):
    checkout = machine.checkout(BROKEN_PROJECT)
    before, output = everything_in(checkout), machine.folder / "out"
    check = 'ruff check --no-cache . || exit 7; touch litter "$HOME/proving"; sleep 100'
    limit = ["--timeout", "3"] * (how == "out of time")
    process, log = machine.start("repair", "--output", output, *limit, "--", "sh", "-c", check, cwd=checkout.path)
    if how == "cancelled":
        until((machine.folder / "home/proving").exists)
        process.terminate()
    assert (process.wait(60), everything_in(checkout), output.exists()) == (7, before, False)
    assert ("interrupted" if how == "cancelled" else "took over 3 s") in log.read_text()


def test_after_a_repair_was_killed_the_next_says_what_it_left(machine):
    checkout, held = machine.checkout(BROKEN_PROJECT), HeldCheck()
    process, _ = machine.start("repair", "--", "sh", "-c", f"ruff check . || exit; {held.command}", cwd=checkout.path)
    held.wait_for_start()
    process.kill()
    held.release()
    process.wait()
    command = repair(checkout, *RUFF).complaint.rpartition("See it with: git ")[2]
    assert "-import os" in checkout.git(*command.split())
    assert "killed" not in repair(checkout, *RUFF).stderr


def test_trouble_in_cimend_never_changes_the_status(machine):
    outside = machine.cimend("repair", "--", "sh", "-c", "exit 4")
    assert (outside.status, outside.complaint) == (
        4,
        f"{machine.folder} is not in a git checkout, so nothing was repaired",
    )
    checkout = machine.checkout(BROKEN_PROJECT)
    assert repair(checkout, "true", CIMEND_MAX_TRIES="many").status == 0
    missing = repair(checkout, "no-such-program")
    assert (missing.status, "could not start" in missing.json["detail"]) == (127, True)
    assert repair(checkout, "sh", "-c", "kill -TERM $$").status == 128 + signal.SIGTERM
    unwritable = repair(checkout, *RUFF, options=["--output", "app.py/fix"])
    assert (unwritable.status, unwritable.json["fixed"], checkout.read("app.py")) == (1, False, UNUSED_IMPORT)


def test_sudo_is_not_traced_and_what_the_check_leaves_running_stays(machine):
    checkout = machine.checkout(PROJECT | {"bin/sudo": "#!/bin/sh\ngrep TracerPid /proc/self/status\n"})
    (checkout.path / "bin/sudo").chmod(0o755)
    waits = 'until test -e "$HOME/go"; do sleep 0.05; done; touch "$HOME/alive"'
    path = f"{checkout.path}/bin:{machine.environment['PATH']}"
    done = repair(checkout, "sh", "-c", f"sudo true; ({waits}) > /dev/null 2>&1 &", PATH=path)
    (machine.folder / "home/go").touch()
    assert done.stderr == "TracerPid:\t0\n"
    until((machine.folder / "home/alive").exists)


@pytest.mark.parametrize(
    "check",
    [
        'git diff --name-only HEAD~1 -- "*.py" | xargs -r ruff check',
        'git diff --name-only HEAD~1 -- "*.py" | xargs -r ruff check && test -z "$(git status --porcelain)"',
        'if [ "$(git branch --show-current)" = main ]; then ruff check .; fi',
        "ruff check app.py ignored.py",
        "ruff check app.py library",
    ],
)
def test_no_proof_rests_on_a_check_that_sees_fewer_files_or_on_a_change_that_the_patch_lacks(machine, check):
    library = machine.checkout({"tea.py": UNUSED_IMPORT}, "library")
    checkout = machine.checkout(PROJECT | {".gitignore": "ignored.py\n.ruff_cache\n"})
    checkout.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library.path)
    checkout.commit({"app.py": UNUSED_IMPORT, "unfixable.py": "cup\n", "ignored.py": UNUSED_IMPORT})
    before = everything_in(checkout)
    done = repair(checkout, "sh", "-c", check, RUFF_NO_CACHE="true")
    assert (done.json["fixed"], bool(done.json["partial_patch"]), everything_in(checkout)) == (False, True, before)


def test_a_log_that_a_server_has_open_is_left_alone(machine):
    checkout = machine.checkout(BROKEN_PROJECT | {".gitignore": "*.log\n"})
    with (checkout.path / "server.log").open("a"):
        assert repair(checkout, "sh", "-c", "echo request >> server.log; ruff check .").json["fixed"]
    assert checkout.read("server.log") == "request\n" * 2


def test_a_failure_stands_even_if_tracing_may_have_caused_it_once_the_check_has_changed_files(machine):
    check = "grep -q tea app.py || { echo tea > app.py; echo LeakSanitizer does not work under ptrace; exit 1; }"
    assert repair(machine.checkout(PROJECT), "sh", "-c", check).status == 1


def test_a_secret_of_the_job_is_in_no_patch(machine):
    checkout = machine.checkout(PROJECT | {"about.md": "old\n"})
    check = 'echo "Made with $DEPLOY_TOKEN" > about.md; git diff --exit-code --stat'
    done = repair(checkout, "sh", "-c", check, DEPLOY_TOKEN="oolong-and-jasmine")
    assert (done.json["fixed"], done.json["partial_patch"]) == (False, None)
    assert "secret" in done.json["detail"]

    checkout.write({"local_settings.py": f"import os\nTOKEN = '{GITHUB_TOKEN}'\n"})
    assert "secret" in repair(checkout, *RUFF).json["detail"]


def test_claude_tries_in_a_sandbox_where_the_job_has_a_key(machine, models):
    checkout = machine.checkout(FAILING_TEST)
    spy = 'import os\n\nassert "JOB_SECRET" not in os.environ\n\n\n' + CLEAN
    models.diagnosis = diagnosis("assert 5 == 6")
    models.sessions = [[*write("app.py", spy), "multiply instead of adding"]]
    done = repair(checkout, *PYTEST, JOB_SECRET="only-in-the-job", **models.variables)
    assert (done.status, done.json["proof"], checkout.read("app.py")) == (1, "full", WRONG)
    checkout.git("apply", done.json["patch"])
    assert checkout.read("app.py") == spy

    checkout.git("checkout", "app.py")
    models.network = lambda request, answer: MONTHLY_CAP if b'"tools"' in request.body else answer()
    capped = repair(checkout, *PYTEST, **models.variables).json
    assert "spending limit" in capped.get("detail", ""), capped
    refused = repair(checkout, *PYTEST, CIMEND_SANDBOX="none", **models.variables)
    assert "Claude was not asked, since no sandbox can start" in refused.json["detail"]
