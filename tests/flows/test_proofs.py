"""What is done with a fix whose proof is partial, and with any fix in a dry run."""

from tests.support.samples import BROKEN_PROJECT, RUFF
from tests.support.world import BRANCH


def test_of_one_runs_fixes_the_proved_one_is_pushed_and_the_other_only_offered(world):
    pull = world.start().open_pull({"a.py": "import plugins\n", "b.py": "x=1\n"})
    world.ci({"lint": "ruff check a.py", "format": "ruff format --check b.py"})
    comment = world.comment(pull, having="## CI: 1 failing, 1 fixed")
    assert "**Not proved**: its change to a.py can alter behaviour, and no test passed on it" in comment
    assert ("-import plugins" in comment, "/cimend apply" in comment) == (True, True)
    assert world.github.text("diff", "--name-only", f"{BRANCH}^", BRANCH) == "b.py"
    assert world.github.text("show", f"{BRANCH}:a.py") == "import plugins"
    assert {(each["status"], each["fix"]["proof"]) for each in world.ended(2)} == {
        ("pushed", "full"),
        ("proposed", "partial"),
    }


def test_a_dry_run_makes_no_local_branch(machine, own_server):
    own_server(CIMEND_DRY_RUN="true")
    checkout = machine.checkout(BROKEN_PROJECT)
    done = checkout.check(*RUFF, options=["--apply"])
    fix = done.json["fix"]
    assert "this is a dry run, so nothing was applied" in done.stderr
    assert (fix["outcome"], fix["reason"], checkout.fix_branches()) == ("proposed", "dry_run", [])
    assert checkout.git("status", "--porcelain") == ""


def test_a_partial_proof_is_said_to_be_one_when_its_duplicate_is_applied(server, machine):
    files = {"app.py": "import plugin\n", "plugin.py": "", "test_sum.py": "def test_sum():\n    assert 1 + 1 == 2\n"}
    checkout = machine.checkout(files | {".cimend.toml": 'test = "pytest -q"'})
    first, again = checkout.check(*RUFF), checkout.check(*RUFF, options=["--apply"])
    assert (first.json["fix"]["proof"], again.json["applied"]) == ("partial", True)
    assert "proposed  on branch" in first.stderr
    assert "not proved  its change to app.py can alter behaviour, and no test loads that file" in again.stderr
