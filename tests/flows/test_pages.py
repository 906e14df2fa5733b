"""The pages, in a real browser."""

import asyncio
import re
import threading
from datetime import UTC, datetime

import httpx
from msgspec.structs import replace
from playwright.sync_api import expect

from cimend.bus.connection import connect
from cimend.config.settings import Settings
from cimend.events import catalogue as ev
from cimend.events.enums import Outcome, ProofLocation
from cimend.events.job_fix import JobCheck, JobFix, JobProof
from tests.support.browser import browser_page
from tests.support.builders import FEATURE, failure, passes, run
from tests.support.history import History
from tests.support.logs import PYTEST, chatter
from tests.support.reports import history_of, report
from tests.support.samples import BROKEN_PROJECT, RUFF
from tests.support.standins.models import KEY, diagnosis
from tests.support.waiting import until

HOSTILE = """"'><img src=x onerror=alert(1)><script>alert(2)</script>{{ 6 * 7 }}"""
expect.set_options(timeout=30_000)


def test_a_person_follows_a_failure_from_an_empty_overview_to_its_fix(machine, own_server, models):
    asking = {"CIMEND_ANALYSIS": "always", "CIMEND_OPENAI_BASE_URL": f"{models.url}/v1", "OPENAI_API_KEY": KEY}
    server, may_answer = own_server(CIMEND_JAEGER_URL="http://127.0.0.1:16686", **asking), threading.Event()
    models.diagnosis = diagnosis("imported but unused", category="lint", confidence=95)
    models.once("POST", "/completions", before=lambda: may_answer.wait(60))
    checkout = machine.checkout(BROKEN_PROJECT)
    with browser_page() as page:
        page.goto(f"{server.url}/?token={server.token}")
        expect(page.get_by_text("No failures yet")).to_be_visible()
        assert server.token not in page.url + str(page.context.cookies())

        checkout.check(*RUFF, options=["--no-wait"])
        page.get_by_role("link", name="imported but unused").click()
        expect(page.get_by_label("Outcome")).to_contain_text("Diagnosing")
        may_answer.set()
        expect(page.get_by_label("Outcome")).to_contain_text("left it on branch cimend/fix-1")
        expect(page.locator(".diff .removed")).to_have_text("-import os")
        expect(page.locator(".checks")).to_contain_text("Passes")
        expect(page.locator("mark").first).to_contain_text("imported but unused")
        trace = server.failures()[0]["trace_id"]
        expect(page.get_by_text("Open in Jaeger")).to_have_attribute("href", f"http://127.0.0.1:16686/trace/{trace}")

        page.get_by_role("link", name="Overview").click()
        expect(page.get_by_role("heading", name="Needs a person")).to_contain_text("1")
        expect(page.get_by_role("img", name="95% sure, 100% worked")).to_be_visible()
        server.stop()
        expect(page.get_by_text("Not updating")).to_be_visible()


def test_what_came_from_a_log_stays_text_and_fits_a_phone_in_the_dark(machine, server):
    checkout = machine.checkout(BROKEN_PROJECT, name="<b>hostile")
    log = chatter(2500) + PYTEST.replace("assert 3 == 4", HOSTILE + "w" * 300)
    sent = report(checkout, log=log, branch=HOSTILE, job=HOSTILE, command=HOSTILE, url="javascript:alert(3)")
    receipt = server.request("POST", "/api/reports", json=sent).json()
    history_of(server, receipt)
    until(lambda: server.failures(repository="<b>hostile", status="escalated"))
    here = f"/failures/{receipt['failure_id']}"

    with browser_page(viewport={"width": 360, "height": 700}, color_scheme="dark") as page:
        page.goto(server.url + here)
        page.get_by_label("Token").fill(server.token)
        page.keyboard.press("Enter")
        expect(page.get_by_label("Outcome")).to_be_visible()
        for path in ("/?repository=<b>hostile", "/failures?q=onerror", f"{here}/log?line=2510", here):
            page.goto(server.url + path)
            expect(page.locator("main")).to_contain_text(HOSTILE)
            assert page.locator("main img, main script, [href^=javascript]").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 19, 18)"

        page.locator(".gap").first.click()
        expect(page.locator(":target")).to_be_in_viewport()

        page.goto(f"{server.url}/failures")
        page.keyboard.press("Tab")
        expect(page.get_by_text("Skip to the content")).to_be_focused()
        page.keyboard.type("/no-such-words\n")
        expect(page.get_by_text("No failure matches")).to_be_visible()


def test_the_pages_need_the_token_and_their_cookie_can_only_read(machine, server):
    id = machine.checkout(BROKEN_PROJECT).check(*RUFF).json["failure_id"]
    paths = ("/", "/failures", f"/failures/{id}", f"/failures/{id}/log", "/api/metrics", "/api/events")
    with httpx.Client(base_url=server.url, verify=False) as visitor:
        assert {visitor.get(path, params={"token": "wrong"}).status_code for path in paths} == {401}
        visitor.get("/", params={"token": server.token})
        until(lambda: {visitor.get(path).status_code for path in paths} == {200})
        assert visitor.post("/api/rebuild").status_code == 401
        assert visitor.post("/failures").status_code == 405
        assert visitor.get(f"/failures/{id}/log", params={"check": "another-blob"}).status_code == 404


def test_a_jobs_fix_is_followed_to_its_next_run(machine, nats_url, database_url):
    proof = JobProof(1, "a" * 40, (), "b" * 40, "", HOSTILE, "apply ruff", (JobCheck("ruff check", True),))
    lint = replace(failure(run(1)), job_fix=JobFix("patch", proof))
    test = replace(failure(run(1), name="test"), why_no_job_fix=HOSTILE)
    history, log = History(), []
    history.heard, history.now = log.append, datetime.now(UTC)
    for issue, (failed, strategy, where) in enumerate(((lint, HOSTILE, "job"), (test, "Claude", "server")), 1):
        history.when(failed)
        history.when(ev.FixAttempted(failed.failure_id, 1, strategy, "", True, 1, proved_in=ProofLocation(where)))
        history.when(ev.FixFinished(failed.failure_id, issue, Outcome.PUSHED, branch=FEATURE, commit="commit-2"))
    history.when(passes(run(2, url="https://ci.example/2")))
    history.when(failure(run(2, url="javascript:alert(3)"), name="test"))

    async def store():
        async with connect(nats_url, Settings()) as bus:
            for entry in log:
                await bus.events.publish(entry)

    asyncio.run(store())
    stores = {"CIMEND_NATS_URL": nats_url, "CIMEND_DATABASE_URL": database_url}
    server = machine.serve({"ledger": stores | {"CIMEND_API_TOKEN": "t" * 32}})["ledger"]
    until(lambda: len(server.failures()) == 3)
    with browser_page(viewport={"width": 360, "height": 700}) as page:
        page.goto(f"{server.url}/?token={server.token}")
        expect(page.get_by_role("row", name="All pushed fixes")).to_contain_text("50%")
        expect(page.get_by_role("row", name="Proved in the job")).to_contain_text("100%")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        for failed, verdict, links, told, where in (
            (lint, "Green", 1, "The job brought a fix", "in the CI job that failed"),
            (test, "Failed again", 0, "The job's fix could not be used", "in cimend's own clone"),
        ):
            page.goto(f"{server.url}/failures/{failed.failure_id}")
            expect(page.get_by_label("What CI said")).to_contain_text(verdict)
            expect(page.get_by_role("link", name="See that run")).to_have_count(links)
            expect(page.locator(".timeline li", has_text=told)).to_contain_text(HOSTILE)
            expect(page.locator(".details")).to_contain_text(where)
            assert page.locator("main img, main script, [href^=javascript]").count() == 0
    printed = machine.cimend("metrics", **server.variables).stdout
    assert re.search(r"proved in the job +100% +1 +1 green", printed)
