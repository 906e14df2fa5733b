"""A failure's page and its logs, in a real browser. Events are fed to one ledger, and git is real."""

import asyncio
import hashlib
import subprocess
from datetime import UTC, datetime

from msgspec.structs import replace
from playwright.sync_api import expect

from cimend.bus.connection import connect
from cimend.config.settings import Settings
from cimend.events import catalogue as ev
from cimend.events.ci import Repository
from cimend.events.enums import Category, Outcome
from cimend.events.findings import CheckResult, Line, NotRun
from tests.support.browser import browser_page
from tests.support.builders import FEATURE, REPOSITORY, command, failure, on_pull, passes, pull_closed, reading, run
from tests.support.history import History
from tests.support.waiting import until

JAEGER, TRACE = "http://127.0.0.1:16686", "ab" * 16
ERROR = Line(4500, "app.py:1:8: F401 `os` imported but unused")
LOG = "\n".join(ERROR.text if number == ERROR.number else f"step {number}" for number in range(1, 7001)).encode()
AWKWARD = "café menu.py"
expect.set_options(timeout=30_000)


class Feed:
    """Collects the events and blobs of several repositories, and starts a ledger that has them."""

    def __init__(self):
        self.entries, self.blobs = [], []

    def blob(self, data):
        self.blobs.append(data)
        return hashlib.sha256(data).hexdigest()

    def history(self):
        history, key = History(), f"repository{len(self.entries)}"
        about = {"repository": key, "traceparent": f"00-{TRACE}-{'cd' * 8}-01"}
        history.heard, history.now = lambda entry: self.entries.append(replace(entry, **about)), datetime.now(UTC)
        return history

    def failure(self, history, in_run, repository=REPOSITORY, read=None, **about_job):
        read = replace(read or reading(), headline=ERROR, evidence=(ERROR,))
        failed = replace(failure(in_run, read=read, **about_job), log=self.blob(LOG), repository=repository)
        history.when(failed)
        return failed.failure_id

    def fix(self, history, id, outcome=Outcome.PROPOSED, diff=b"", **how):
        silent = self.blob(b"All checks passed!\n")
        checks = tuple(CheckResult(name, name, True, 1, silent) for name in ("ruff check .", "mypy"))
        more = {"checks": checks, "not_run": (NotRun("npm test", "it needs `npm`"),)}
        history.when(ev.FixAttempted(id, 1, "ruff", "apply ruff", True, 1, self.blob(diff) if diff else None, **more))
        history.when(ev.FixFinished(id, 1, outcome, **how))

    def serve(self, machine, nats_url, database_url):
        async def store():
            async with connect(nats_url, Settings()) as bus:
                for data in set(self.blobs):
                    await bus.blobs.put(data)
                for entry in self.entries:
                    await bus.events.publish(entry)

        asyncio.run(store())
        variables = {"CIMEND_NATS_URL": nats_url, "CIMEND_DATABASE_URL": database_url, "CIMEND_JAEGER_URL": JAEGER}
        server = machine.serve({"ledger": variables | {"CIMEND_API_TOKEN": "t" * 32}})["ledger"]
        until(lambda: self.entries[-1].id in server.request("GET", f"/api/events?after={len(self.entries) - 1}").text)
        return server


def test_a_reader_reaches_the_evidence_and_follows_each_kind_of_outcome(machine, nats_url, database_url):
    feed, finding = Feed(), reading(Category.SECURITY, tools=(), left_out=(100, 199))
    pushed = feed.failure(history := feed.history(), run(1, url="https://github.example/shop/actions/runs/1"))
    feed.fix(history, pushed, Outcome.PUSHED, branch=FEATURE, commit="commit-2")
    history.when(passes(run(2)))
    broke_main = feed.failure(history := feed.history(), run(1, branch="main"))
    feed.fix(history, broke_main, branch="cimend/fix-1", commit="fix", pull=40)
    excused = feed.failure(history, on_pull(7, 2, base="main"))
    merged = feed.failure(history := feed.history(), run(1, branch="main"))
    feed.fix(history, merged, branch="cimend/fix-1", commit="fix", pull=41)
    history.when(pull_closed(5, branch="cimend/fix-1", number=41))
    handed_over = feed.failure(history := feed.history(), run(1), read=finding)
    duplicate = feed.failure(history, run(2), read=finding)
    first = feed.failure(history := feed.history(), run(1), read=finding)
    history.when(passes(run(2)))
    history.when(pull_closed(3))
    retry = feed.failure(history, run(4, pull=13), read=finding)
    offered = feed.failure(history := feed.history(), run(1))
    feed.fix(history, offered)
    fixed_again = feed.failure(history, run(2))
    history.when(command("fix"))
    feed.fix(history, fixed_again)
    server = feed.serve(machine, nats_url, database_url)

    with browser_page(viewport={"width": 360, "height": 700}) as page:

        def visit(id, rest=""):
            page.goto(f"{server.url}/failures/{id}{rest}")
            assert page.evaluate("document.documentElement.scrollWidth") <= 360

        def leads(name, address):
            expect(page.get_by_role("link", name=name, exact=True).first).to_have_attribute("href", address)

        visit(pushed, "/log?check=1.1.2#L1")
        page.get_by_label("Token").fill(server.token)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("mypy")
        page.context.clear_cookies()
        visit(pushed, "#L2345")
        page.get_by_label("Token").fill(server.token)
        page.keyboard.press("Enter")
        expect(page.locator(":target")).to_contain_text("step 2345")
        expect(page.locator(":target")).to_be_in_viewport()
        page.get_by_role("link", name="Evidence", exact=True).click()
        expect(page.locator("mark")).to_be_in_viewport()

        visit(pushed)
        expect(page.get_by_label("Outcome")).to_contain_text(f"pushed it to {FEATURE}. The check has passed since.")
        expect(page.locator("#evidence mark")).to_be_in_viewport(ratio=1)
        expect(page.get_by_label("Take the fix")).to_contain_text("git pull")
        expect(page.locator(".checks")).to_contain_text("Not run npm test It needs npm.")
        leads("#12", f"{REPOSITORY.url}/pull/12")
        leads("commit-2", f"{REPOSITORY.url}/commit/commit-2")
        leads("command, attempt 1", f"{REPOSITORY.url}/actions/runs/1")
        leads("Open in Jaeger", f"{JAEGER}/trace/{TRACE}")
        page.locator("#evidence").get_by_label("Line 4500").click()
        expect(page.locator(":target mark")).to_be_in_viewport()
        page.go_back()
        page.get_by_role("link", name="ruff check .").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("ruff check .")

        visit(broke_main)
        leads("Open pull request #40", f"{REPOSITORY.url}/pull/40")
        visit(merged)
        expect(page.get_by_label("Outcome")).to_contain_text("pull request #41 has been merged")
        expect(page.get_by_label("Take the fix")).to_have_count(0)
        visit(handed_over)
        expect(page.get_by_label("What to do")).to_contain_text("rotate anything that leaked")
        expect(page.get_by_text("lines 100 to 199 are missing")).to_be_in_viewport()

        for id, relation, followed in (
            (duplicate, "Duplicate of", handed_over),
            (retry, "Retry of", first),
            (excused, "Same cause as", broke_main),
            (fixed_again, "Duplicate of", offered),
        ):
            visit(id)
            link = page.locator(".related li", has_text=relation).get_by_role("link")
            expect(link).to_have_attribute("href", f"/failures/{followed}")
        expect(page.get_by_role("heading", name="Round 2, try 1")).to_be_visible()


def test_what_the_page_says_to_paste_takes_the_fix(machine, nats_url, database_url):
    feed, broken, fixed = Feed(), b"import os\r\nprice = 1  \r\n", b"price = 1\r\n"

    def offer(name, uncommitted=False):
        checkout = machine.checkout({AWKWARD: "", "notes": ""}, name=name)
        file = checkout.path / AWKWARD
        for data, branch in ((broken, "work" if uncommitted else None), (fixed, "cimend/fix-1")):
            checkout.git("switch", "-qc", branch) if branch else None
            file.write_bytes(data)
            checkout.git("commit", "-qam", "A change")
        commit, parent = checkout.git("rev-parse", "HEAD", "HEAD^").split()
        diff = subprocess.check_output(
            ["git", "diff-tree", "-p", parent, commit], cwd=checkout.path, env=machine.environment
        )
        checkout.git("switch", "-q", "main")
        file.write_bytes(broken)
        in_run = run(1, branch="main", commit=parent, uncommitted=uncommitted)
        id = feed.failure(history := feed.history(), in_run, Repository(name, path=str(checkout.path)))
        feed.fix(history, id, diff=diff, branch="cimend/fix-1", commit=commit)
        return checkout, id, diff

    ahead, moved, deleted = offer("it's ahead"), offer("moved"), offer("deleted")
    dirty = offer("dirty", uncommitted=True)
    moved[0].commit({"notes": "more"})
    moved[0].git("switch", "-qc", "elsewhere")
    deleted[0].git("branch", "-D", "cimend/fix-1")
    server = feed.serve(machine, nats_url, database_url)

    with browser_page(permissions=["clipboard-read", "clipboard-write"]) as page:
        for (checkout, id, diff), way, afterwards in (
            (ahead, "git merge --ff-only cimend/fix-1", "has been merged into main"),
            (moved, "git switch main && git cherry-pick", "has been merged into main"),
            (dirty, "| git apply", "is in your working files"),
            (deleted, "git apply cimend-", "is in your working files"),
        ):
            page.goto(f"{server.url}/failures/{id}?token={server.token}")
            expect(page.locator(".diff .file")).to_have_text(AWKWARD)
            page.get_by_role("button", name="Copy").click()
            expect(page.get_by_role("button", name="Copied")).to_be_visible()
            pasted, folder = page.evaluate("navigator.clipboard.readText()"), machine.folder
            assert way in pasted
            if checkout is deleted[0]:
                expect(page.get_by_label("Outcome")).to_contain_text("has been deleted")
                with page.expect_download() as started:
                    page.get_by_role("link", name="Download the patch").click()
                started.value.save_as(saved := (folder := checkout.path) / started.value.suggested_filename)
                assert saved.read_bytes() == diff
            done = machine.run("sh", "-c", pasted, cwd=folder)
            assert (done.status, (checkout.path / AWKWARD).read_bytes()) == (0, fixed), done.stderr
            page.reload()
            expect(page.get_by_label("Outcome")).to_contain_text(afterwards)
            expect(page.get_by_label("Take the fix")).to_have_count(0)

    log = hashlib.sha256(LOG).hexdigest()
    assert server.request("GET", f"/failures/{ahead[1]}/patches/{log}").status_code == 404
