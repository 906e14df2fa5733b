"""The overview, the list and the error pages, in a real browser."""

import asyncio
import re
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace
from playwright.sync_api import expect

from cimend.bus.connection import connect
from cimend.config.settings import Settings
from cimend.events import catalogue as ev
from cimend.events.ci import Repository
from cimend.events.enums import Action, Outcome, Standing
from cimend.events.findings import Route, Usage
from cimend_cli.embedded import programs
from tests.support.browser import browser_page
from tests.support.builders import diagnosis, entry, failure, reading, run
from tests.support.relay import relay
from tests.support.samples import BROKEN_PROJECT
from tests.support.toolchains import PROGRAMS
from tests.support.waiting import until

PHONE = {"width": 360, "height": 700}
LONG = "a-name-that-goes-on-and-on" * 6
WORK, HOME = Repository("shop", path=f"/work/{LONG}/shop"), Repository("shop", path="/home/shop")
expect.set_options(timeout=30_000)


def fixed(key, repository, issue, age, *, is_reverted=False):
    failed = replace(failure(run(issue, branch=LONG)), repository=repository)
    id, unpriced = failed.failure_id, Usage("a-model", 1, 1, None, 1)
    events = [
        failed,
        ev.RetryEvaluated(id, issue, id, Standing.NEW, "", ""),
        ev.AnalysisCompleted(id, issue, diagnosis(), Route(Action.FIX), unpriced),
        ev.FixAttempted(id, 1, "ruff", "", True, 1),
        ev.FixFinished(id, issue, Outcome.PUSHED, branch=LONG, commit=f"fix-{issue}"),
        *([ev.FixReverted(id, "fingerprint", "change", "commit")] if is_reverted else []),
    ]
    return [entry(event, key, datetime.now(UTC) - age) for event in events]


def store(nats_url, entries):
    async def main():
        async with connect(nats_url, Settings()) as bus:
            for each in entries:
                await bus.events.publish(each)

    asyncio.run(main())


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_person_signs_in_filters_and_pages_and_sees_the_figures_that_the_terminal_gives(
    machine, nats_url, database_url
):
    week, minutes = timedelta(days=7), timedelta(minutes=5)
    many = (replace(failure(run(n), read=reading(summary=f"error {n}")), repository=HOME) for n in range(60))
    store(
        nats_url,
        [
            *fixed("work", WORK, 1, week + minutes),
            *fixed("work", WORK, 2, week - minutes),
            *fixed("work", WORK, 3, minutes, is_reverted=True),
            *fixed("home", HOME, 1, minutes),
            *(entry(each, "home", datetime.now(UTC)) for each in many),
        ],
    )
    variables = {"CIMEND_NATS_URL": nats_url, "CIMEND_DATABASE_URL": database_url, "CIMEND_API_TOKEN": "t" * 32}
    server = machine.serve({"ledger": variables})["ledger"]
    until(lambda: len(server.failures()) == 64)

    with browser_page(viewport=PHONE) as page:
        page.goto(f"{server.url}/failures?q=error&since=2020-01-31#found")
        page.get_by_label("Token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_text("That token is not right")).to_be_visible()
        page.get_by_label("Token").fill(f" {server.token} ")
        page.keyboard.press("Enter")
        expect(page).to_have_url(f"{server.url}/failures?q=error&since=2020-01-31#found")
        expect(page.get_by_label("Since")).to_have_value("2020-01-31")

        rows = page.locator(".rows li")
        for link, count, first in (("Older", 10, "error 9"), ("Newer", 50, "error 59")):
            page.get_by_role("link", name=link, exact=True).click()
            expect(rows).to_have_count(count)
            expect(rows.first).to_contain_text(first)
            expect(page.get_by_role("heading", name="60 failures")).to_be_visible()
        expect(page.get_by_role("link", name="Newer")).to_have_count(0)

        page.get_by_role("searchbox").fill("unused")
        page.get_by_label("Repository").select_option(WORK.path)
        page.get_by_role("button", name="Search").click()
        expect(rows).to_have_count(3)
        expect(rows.first).to_contain_text(WORK.path)
        expect(rows.locator(".pill")).to_have_text(["Fix reverted", "Fixed", "Fixed"])
        assert fits(page)
        page.go_back()
        expect(rows).to_have_count(50)
        expect(page.get_by_role("searchbox")).to_have_value("error")
        expect(page.get_by_label("Repository")).to_have_value("")

        page.get_by_role("link", name="Overview").click()
        page.get_by_label("Repository").select_option(WORK.path)
        page.get_by_role("button", name="Week").click()
        expect(page.locator(".tile", has_text="first try")).to_contain_text("50% 2 fixes tried")
        expect(page.get_by_label("Repository")).to_have_value(WORK.path)
        expect(page.locator(".tile", has_text="Cost of a diagnosis")).to_contain_text("Unknown 2 diagnoses by a model")
        expect(page.locator(".legend li")).to_contain_text(["Fixed 1", "Fix reverted, rejected or wrong 1"])
        dates = r"From \d+ \w+ \d+ \d\d:\d\d UTC until now"
        expect(page.locator(".period h2")).to_have_text(re.compile(dates))
        assert fits(page)
        printed = machine.run("sh", "-c", page.locator(".period code").inner_text(), **server.variables).stdout
        assert re.search(
            dates + r"(?s:.*)fix_success_rate +50% +2 (?s:.*)analysis_cost +unknown +0 +2 unpriced", printed
        )

        for path, status, says in (
            (f"/?repository={LONG}", 200, "cimend has seen no repository called"),
            (f"/failures?branch={LONG}", 200, "4 failures"),
            ("/no/such/page", 404, "There is no page at this address."),
            ("/?period=2w", 400, "“2w” is not a period. The choices are 24h, 7d, 30d, 1y."),
            ("/failures?status=green", 400, "“green” is not a status."),
            ("/failures?since=lately", 400, "“lately” is not a time."),
            ("/failures?q=error&before=x", 400, "The page cannot use the value of “before”."),
        ):
            assert page.goto(server.url + path).status == status
            expect(page.locator("main")).to_contain_text(says)
            expect(page.locator("main")).not_to_contain_text(re.compile("Nothing is waiting|Expected"))
            assert fits(page), path
        page.get_by_role("link", name="Show the page without it").click()
        expect(page.get_by_role("heading", name="60 failures")).to_be_visible()

    assert server.request("GET", "/api/nothing", headers={"Accept": "text/html"}).json() == {"error": "Not Found"}
    by_repository = server.request("GET", "/api/metrics", params={"by": "repository"}).json()["groups"]
    assert list(by_repository) == [HOME.path, WORK.path]
    assert machine.cimend("metrics", "--repo", "shpo", **server.variables).complaint.startswith(
        "there is no repository"
    )


def test_pages_say_what_is_broken_and_recover_when_it_is_mended(machine, nats_url, database_url):
    (tools := machine.folder / "tools").mkdir()
    (forbidden := tools / "forbidden").touch()
    (tools / "bwrap").write_text(
        f'#!/bin/sh\n[ "$1" != --version ] && [ -e {forbidden} ] && echo "namespaces are forbidden" >&2 && exit 1\n'
        f'exec {asyncio.run(programs.bubblewrap(PROGRAMS))} "$@"\n'
    )
    (tools / "bwrap").chmod(0o755)
    data = machine.folder / "my data"
    with relay(nats_url) as nats, relay(database_url) as postgres, browser_page() as page:
        path = f"{tools}:{machine.environment['PATH']}"
        server = machine.up("--data-dir", data, CIMEND_NATS_URL=nats.url, CIMEND_DATABASE_URL=postgres.url, PATH=path)
        page.clock.install()
        main = page.locator("main")

        def shows(text, is_shown=True):
            """The page's clock is hurried, so that it asks again at once."""
            until(lambda: page.clock.run_for(5000) or (text in main.inner_text()) == is_shown)

        page.goto(f"{server.url}/?token={server.token}")
        shows("A fixer cannot start its sandbox, so it fixes local runs only: namespaces are forbidden.")
        expect(main).to_contain_text(f"cimend doctor fixer --data-dir '{data}'")
        expect(main).to_contain_text(f"cimend run --data-dir '{data}' -- ruff check .")
        forbidden.unlink()

        postgres.cut()
        shows("Not updating. Postgres is not answering.")
        assert page.reload().status == 503
        expect(main).to_contain_text("Start the server that CIMEND_DATABASE_URL names")
        expect(main).not_to_contain_text(re.compile(r"Error|Errno|127\.0\.0\.1"))
        postgres.mend()
        shows("No failures yet")

        nats.cut()
        shows("NATS is not answering. No work is being done")
        nats.mend()
        shows("NATS is not answering", False)
        until(lambda: server.gauges()["cimend_sandbox_up", "fixer"] == 1)
        shows("sandbox", False)

        checkout = machine.checkout(BROKEN_PROJECT)
        printed = machine.cimend("run", "--data-dir", data, "--", "false", cwd=checkout.path).stdout
        hint = re.search("cimend dismiss .*", printed)[0]
        assert (hint.endswith(f"--data-dir '{data}'"), machine.run("sh", "-c", hint).status) == (True, 0)
        machine.shut_down()
