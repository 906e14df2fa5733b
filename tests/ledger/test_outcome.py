"""A failure's first sentence, as the services' own decisions move its issue on."""

from msgspec.structs import replace

from cimend.events import catalogue as ev
from cimend.events.enums import Category, Outcome
from cimend.projections import issue_fold
from cimend.projections.failure_history import failure_id_of
from cimend.projections.issue_state import Issue
from cimend_ledger.pages import diffs, outcome, taking, timeline
from cimend_ledger.records import Record
from tests.support.builders import FEATURE, REPOSITORY, command, failure, passes, pull_closed, reading, run
from tests.support.history import History

PATCH = b"diff --git a/f b/f\n@@ -1 +1 @@\n-a\n+b\n"
FINDING = reading(Category.SECURITY, tools=())


class Ledger(History):
    def __init__(self):
        super().__init__()
        self.log = []
        self.heard = self.log.append

    def record(self, failed):
        entries = {n: entry for n, entry in enumerate(self.log) if failure_id_of(entry) == failed.failure_id}
        issue = Issue(Record(entries, None).history.issue)
        for entry in self.log:
            issue = issue_fold.evolve(issue, entry.event) if issue_fold.issue_of(entry.event) == issue.number else issue
        return Record(entries, issue)

    def says(self, failed):
        return outcome.of(self.record(failed)).text

    def offer(self, failed, outcome=Outcome.PROPOSED, **how):
        self.when(failed)
        self.when(ev.FixAttempted(failed.failure_id, 1, "ruff", "apply ruff", True, 1, "digest", commands=("ruff -x",)))
        self.when(ev.FixFinished(failed.failure_id, 1, outcome, **how))
        return failed

    def steps(self, failed, patch=PATCH):
        made = outcome.standing_fix(self.record(failed), None)
        return made and [step.paste or step.text for step in taking.steps(made, None, patch and diffs.read(patch))]


def test_a_pull_request_is_offered_until_it_is_merged():
    ledger = Ledger()
    failed = ledger.offer(failure(run(1, branch="main")), branch="cimend/fix-1", commit="fix", pull=40)
    assert ledger.says(failed) == "cimend proved a fix, and opened pull request #40 with it."
    assert ledger.steps(failed) == ["Review the pull request, and merge it."]
    ledger.when(pull_closed(5, branch="cimend/fix-1", number=40))
    assert (ledger.says(failed), ledger.steps(failed)) == ("The fix in pull request #40 has been merged.", None)


def test_a_pull_request_that_is_closed_is_not_offered():
    ledger = Ledger()
    failed = ledger.offer(failure(run(1, branch="main")), branch="cimend/fix-1", commit="fix", pull=40)
    ledger.when(pull_closed(5, merged=False, branch="cimend/fix-1", number=40))
    assert (outcome.of(ledger.record(failed)).label, ledger.steps(failed)) == ("Fix rejected", None)


def test_a_pushed_fix_says_to_pull_until_it_is_reverted():
    ledger = Ledger()
    failed = ledger.offer(failure(run(1)), Outcome.PUSHED, branch=FEATURE, commit="commit-2")
    assert ledger.steps(failed) == ["git pull --rebase"]
    ledger.when(ev.FixReverted(failed.failure_id, "unused", "change", "commit-3"))
    assert (ledger.says(failed), ledger.steps(failed)) == ("The fix did not hold: it has been reverted.", None)


def test_a_patch_is_applied_only_if_it_is_exact_and_still_needed():
    ledger = Ledger()
    failed = ledger.offer(failure(run(1)), patch="0123456789")
    assert ledger.steps(failed) == ["git apply cimend-01234567.patch", "/cimend apply"]
    assert (
        ledger.steps(failed, PATCH + b" key = [redacted]\n")
        == ledger.steps(failed, None)
        == ["ruff -x", "/cimend apply"]
    )
    ledger.when(passes(run(2)))
    assert ledger.says(failed) == "The check has passed since. The fix that cimend offered is no longer needed."
    assert ledger.steps(failed) is None


def test_a_patch_that_is_applied_after_a_later_failure_was_taken_and_not_replaced():
    ledger, later = Ledger(), failure(run(2))
    failed = ledger.offer(failure(run(1)), patch="0123456789", change="same")
    ledger.when(later)
    ledger.when(command("apply"))
    ledger.when(ev.FixFinished(later.failure_id, 1, Outcome.PUSHED, branch=FEATURE, commit="commit-3", change="same"))
    assert (ledger.says(failed), ledger.steps(failed)) == ("The fix has been applied to a later commit.", None)


def test_a_local_fix_is_replaced_by_the_next_and_ends_with_the_branch_that_failed():
    ledger, local = Ledger(), replace(REPOSITORY, path="/shop", url=None)
    first, second = (
        ledger.offer(replace(failure(run(n, pull=None)), repository=local), branch="cimend/fix-1", commit=f"fix{n}")
        for n in (1, 2)
    )
    assert (ledger.says(first), ledger.steps(first)) == ("The fix has been replaced by a newer one.", None)
    assert ledger.says(second) == "cimend proved a fix, and left it on branch `cimend/fix-1`."
    ledger.when(ev.BranchDeleted(local, FEATURE, run(9).created))
    assert ledger.says(second).startswith("The branch that failed has been deleted since.")


def test_a_duplicate_says_where_its_issue_stands_now():
    ledger, first, again = Ledger(), failure(run(1), read=FINDING), failure(run(2), read=FINDING)
    ledger.when(first)
    ledger.when(again)
    assert ledger.says(first) == "cimend did not fix this, so it needs a person."
    assert ledger.says(again) == "This repeats an earlier failure. It was handed over, and still needs a person."
    ledger.when(passes(run(3)))
    assert ledger.says(first) == "The check has passed since. cimend had handed it over."
    assert ledger.says(again) == "This repeats an earlier failure. The check has passed since."


def test_it_says_what_it_is_waiting_for_until_the_work_goes_on():
    ledger, first, again = Ledger(), failure(run(1)), failure(run(1), leg="3.12")
    ledger.when(first, analyse=False)
    ledger.when(ev.AnalysisDelayed(first.failure_id, "the model's API cannot be reached"), analyse=False)
    ledger.when(again, analyse=False)
    assert ledger.says(first) == (
        "The diagnosis is waiting, because the model's API cannot be reached. cimend tries again by itself."
    )
    assert ledger.says(again) == "It is waiting until cimend has finished with an earlier failure like it."
    ledger.analyse()
    assert ledger.says(first) == "cimend is working on a fix."
    ledger.when(ev.FixDelayed(first.failure_id, "the model's API answered 529"))
    assert ledger.says(first).startswith("The fix is waiting, because the model's API answered 529.")


def test_a_second_round_is_numbered_and_leaves_the_first_ones_fix_on_offer():
    ledger = Ledger()
    failed = ledger.offer(failure(run(1)), patch="0123456789")
    ledger.when(command("fix", "mind the tests"))
    lines = [(line.title, line.detail) for _, line in timeline.of(ledger.record(failed))]
    assert ("Round 2 began", "maintainer said `/cimend fix`. mind the tests") in lines
    assert ledger.steps(failed)[0] == "git apply cimend-01234567.patch"
