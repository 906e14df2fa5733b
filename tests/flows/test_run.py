"""`cimend run`, through every service."""

import asyncio
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from cimend.core.errors import Problem
from cimend.core.git import Git
from cimend_cli.commands.run.checkout import Checkout
from tests.support.evidence import failing, junit
from tests.support.reports import history_of, report
from tests.support.samples import BROKEN_PROJECT, CLEAN, PROJECT, RUFF, UNUSED_IMPORT
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("server")


def test_a_failure_is_fixed_then_a_duplicate_then_a_retry(machine, server):
    checkout = machine.checkout(PROJECT, name="life")
    checkout.commit({"app.py": UNUSED_IMPORT})
    before = checkout.as_the_user_left_it()

    first = checkout.check(*RUFF)
    assert (first.status, first.json["standing"], first.json["route"]["action"]) == (1, "new", "fix")
    fix = first.json["fix"]
    assert (fix["outcome"], fix["attempts"], fix["sandboxed"]) == ("proposed", 1, True)
    assert checkout.as_the_user_left_it() == before

    second = checkout.check(*RUFF).json
    assert (second["is_duplicate"], second["duplicate_issue_number"], second["fix"]) == (True, 1, None)
    assert checkout.fix_branches() == [fix["branch"]]

    checkout.git("merge", "--ff-only", fix["branch"])
    assert checkout.git("log", "-1", "--format=%s") == "Fix: apply ruff to app.py"
    assert checkout.check(*RUFF).json == {"passed": True}

    checkout.commit({"app.py": UNUSED_IMPORT})
    third = checkout.check(*RUFF).json
    assert (third["is_retry"], third["retry_of_issue"], third["attempt_count"]) == (True, 1, 2)

    expected = [("proposed", "open"), ("duplicate", "closed"), ("proposed", "closed")]
    until(lambda: [(f["status"], f["issue_state"]) for f in server.failures(repository="life")] == expected)
    shown = server.request("GET", f"/api/failures/{third['failure_id']}").json()
    assert (shown["retry_of_issue"], shown["attempt_count"]) == (1, 2)
    assert len({each["traceparent"].split("-")[1] for each in shown["events"]}) == 1


def test_a_person_sees_the_stages_the_cause_the_diff_and_one_command_that_works(machine):
    checkout = machine.checkout(BROKEN_PROJECT)
    shown = machine.cimend("run", "--", *RUFF, cwd=checkout.path).stdout
    for part in (
        "issue 1, new",
        "in a sandboxed clone",
        "`os` imported but unused",
        "evidence",
        "-import os",
    ):
        assert part in shown
    machine.run("sh", "-c", shown.rpartition("take it")[2], cwd=checkout.path)
    assert machine.run(*RUFF, cwd=checkout.path).status == 0


def test_uncommitted_work_is_fixed_and_left_exactly_as_it_was(machine):
    checkout = machine.checkout(PROJECT | {"src/keep.py": CLEAN})
    checkout.write({"staged.py": CLEAN})
    checkout.git("add", "staged.py")
    checkout.write({"src/new.py": UNUSED_IMPORT, "app.py": UNUSED_IMPORT})
    before = checkout.as_the_user_left_it()

    shown = machine.cimend("run", "--", "ruff", "check", "..", cwd=checkout.path / "src").stdout
    assert checkout.as_the_user_left_it() == before
    assert (checkout.fix_branches(), "it is on no branch" in shown) == ([], True)
    machine.run("sh", "-c", shown.rpartition("take it")[2], cwd=checkout.path / "src")
    assert machine.run(*RUFF, cwd=checkout.path).status == 0


@pytest.mark.parametrize("edited", [{}, {"app.py": f"{UNUSED_IMPORT}\n\nLIMIT = 3\n"}])
def test_untracked_files_are_never_on_the_fixs_branch(machine, edited):
    checkout = machine.checkout(BROKEN_PROJECT)
    checkout.write({"notes.txt": "private\n"} | edited)
    shown = machine.cimend("run", "--", *RUFF, cwd=checkout.path).stdout
    assert "notes.txt" not in checkout.git("log", "--all", "--name-only")
    assert ("git merge --ff-only cimend/" in shown) is not bool(edited)
    machine.run("sh", "-c", shown.rpartition("take it")[2], cwd=checkout.path)
    assert (machine.run(*RUFF, cwd=checkout.path).status, checkout.read("notes.txt")) == (0, "private\n")


@pytest.mark.parametrize(
    ("meanwhile", "changed"),
    [
        (("sh", "-c", "echo 'print(os)' >> app.py"), "the files have"),
        (("git", "switch", "-qc", "other"), "the branch has"),
    ],
)
def test_apply_refuses_once_the_checkout_has_changed(machine, meanwhile, changed):
    checkout = machine.checkout(PROJECT | {"app.py": UNUSED_IMPORT + "\n\nLIMIT = 3\n" * 5})
    before = asyncio.run(asyncio.run(Checkout.capture(Git(checkout.path, machine.environment))).after_check())
    fix = checkout.check(*RUFF).json["fix"]["commit"]
    machine.run(*meanwhile, cwd=checkout.path)
    with pytest.raises(Problem, match=f"{changed} changed since the check ran"):
        asyncio.run(before.apply(fix))
    assert checkout.read("app.py").startswith("import os")


@pytest.mark.parametrize("runs_before", [0, 1])
def test_apply_changes_the_working_tree_alone_for_a_duplicate_too(machine, runs_before):
    checkout = machine.checkout(BROKEN_PROJECT)
    for _ in range(runs_before):
        checkout.check(*RUFF)
    done = checkout.check(*RUFF, options=["--apply"])
    assert (done.status, done.json["applied"]) == (1, True)
    assert checkout.git("status", "--porcelain") == " M app.py"
    assert machine.run(*RUFF, cwd=checkout.path).status == 0


def test_a_duplicate_on_a_changed_tree_gets_a_fix_that_is_proved_on_that_tree(machine):
    checkout = machine.checkout(PROJECT | {"app.py": "x=1\n"})
    first = checkout.check("black", "--check", ".").json
    checkout.commit({"app.py": "x = 1\ny=2\n"})
    second = checkout.check("black", "--check", ".").json
    assert (second["standing"], checkout.fix_branches()) == ("duplicate", [first["fix"]["branch"]])
    assert checkout.file_on(second["fix"]["branch"], "app.py") == "x = 1\ny = 2\n"
    assert checkout.check("black", "--check", ".").json["earlier"]["fix"] == second["fix"]


def test_a_moved_checkout_is_the_same_repository_and_a_copy_is_not(machine):
    checkout = machine.checkout(BROKEN_PROJECT)
    checkout.check(*RUFF)
    checkout.path = checkout.path.rename(machine.folder / "moved")
    assert checkout.check(*RUFF).json["standing"] == "duplicate"
    checkout.path = shutil.copytree(checkout.path, machine.folder / "copy")
    assert checkout.check(*RUFF).json["standing"] == "new"


def test_in_ci_it_takes_the_providers_names_and_returns_once_filed(machine, server):
    checkout = machine.checkout(BROKEN_PROJECT, name="in-ci")
    checkout.git("checkout", "-q", "--detach")
    outputs = machine.folder / "outputs"
    actions = {"GITHUB_ACTIONS": "true", "GITHUB_HEAD_REF": "feature/6-x", "GITHUB_JOB": "lint"}
    done = checkout.check(*RUFF, GITHUB_OUTPUT=str(outputs), **actions)
    assert (done.json["standing"], done.json["fix"]) == ("new", None)
    assert outputs.read_text() == (
        "is_duplicate=false\nduplicate_issue_number=\nis_retry=false\nretry_of_issue=\nattempt_count=1\n"
    )
    (failure,) = until(lambda: server.failures(repository="in-ci", status="proposed"))
    assert (failure["branch"], failure["job"]) == ("feature/6-x", "lint")


def test_fifty_reports_at_once_to_two_replicas_make_one_issue_and_one_fix(nats_url, database_url, machine):
    shared = {"CIMEND_NATS_URL": nats_url, "CIMEND_DATABASE_URL": database_url}
    replicas = [machine.up("--data-dir", name, **shared) for name in ("a", "b")]
    checkout = machine.checkout(BROKEN_PROJECT)
    log = machine.run(*RUFF, cwd=checkout.path).stdout
    reports = [(replicas[n % 2], report(checkout, log=log)) for n in range(50)]

    def send(replica, body):
        return history_of(replica, replica.request("POST", "/api/reports", json=body).json())

    with ThreadPoolExecutor(50) as pool:
        events = [each["event"] for history in pool.map(send, *zip(*reports, strict=True)) for each in history]

    assert [event["issue"] for event in events if event["type"] == "issue.retry_evaluated"] == [1] * 50
    assert [event["type"] for event in events if event["type"].startswith("fix.")] == [
        "fix.reproduced",
        "fix.attempted",
        "fix.finished",
    ]
    assert len(checkout.fix_branches()) == 1
    until(lambda: sorted(f["status"] for f in replicas[1].failures()) == ["duplicate"] * 49 + ["proposed"])


def test_a_duplicate_of_what_was_handed_over_says_how_to_have_it_looked_at_again(machine):
    checkout, failing = machine.checkout(PROJECT), ("sh", "-c", "echo Error: the kettle is cold; exit 1")
    first = checkout.check(*failing).json
    assert f"cimend replay {first['failure_id']}" in machine.cimend("run", "--", *failing, cwd=checkout.path).stdout


def test_only_the_reports_that_the_check_wrote_count_and_utf_16_output_keeps_its_letters(machine, server):
    report = junit(failing("total", "with a-pot-of-tea"), failing("clock", tag="flakyFailure")).decode()
    files = {".cimend.toml": "reports = 'out/*.xml'", "made": report, "out/stale.xml": junit(failing("old")).decode()}
    checkout = machine.checkout(
        files | {"check": "cp made out/new.xml; : > cut.xml; cat said; exit $1"}, name="reporting"
    )
    (checkout.path / "said").write_bytes("Le thé est froid\n".encode("utf-16"))

    def sent(status, *options):
        done = checkout.check("sh", "check", status, options=("--no-wait", *options), SHOP_TOKEN="a-pot-of-tea")
        return done, done.json.get("failure_id")

    done, id = sent("1", "--report", "cut.xml", "--report", "missing.xml")
    assert "cimend: --report missing.xml: the check has written no such file" in done.stderr
    assert "cimend: cut.xml: the report is empty" in done.stderr
    shown = until(lambda: (reply := server.request("GET", f"/api/failures/{id}")).is_success and reply.text)
    assert "cart.total fails: with [redacted]" in shown
    assert ("thé" in shown, "cart.old" in shown, "a-pot-of-tea" in shown) == (True, False, False)
