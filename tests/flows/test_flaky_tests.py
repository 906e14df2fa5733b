"""From a failure to its flaky test and the ranking, in a real browser."""

from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from tests.flows.test_overview import LONG, PHONE, fits, store
from tests.support.browser import browser_page
from tests.support.builders import on_pull
from tests.support.flaky import decided, failing, passing
from tests.support.waiting import until

FLAKE = f"test_clock[<img src=x onerror=alert(1)>/../{LONG}]"


def test_a_person_follows_a_flake_that_was_set_aside_to_its_history_and_the_ranking(machine, nats_url, database_url):
    beside = failing(on_pull(3, url="javascript:alert(1)"), FLAKE, "test_total")
    news = {
        60: failing(on_pull(1, url="https://ci.example/1"), FLAKE),
        48: passing(on_pull(1, attempt=2)),
        30: passing(on_pull(2), "test_quick", seconds=4),
        5: beside,
    }
    store(nats_url, decided((datetime.now(UTC) - timedelta(minutes=age), event) for age, event in news.items()))
    variables = {"CIMEND_NATS_URL": nats_url, "CIMEND_DATABASE_URL": database_url, "CIMEND_API_TOKEN": "t" * 32}
    server = machine.serve({"ledger": variables})["ledger"]
    until(lambda: any(each["set_aside"] for each in server.failures()))

    id = server.request("GET", f"/api/failures/{beside.failure_id}").json()["tests"][FLAKE]
    ranked = server.request("GET", "/api/tests?since=1d").json()["tests"]
    assert [(each["id"] == id, round(each["seconds"])) for each in ranked] == [(True, 720), (False, 4)]
    history = server.request("GET", f"/api/tests/{id}?limit=1").json()
    assert (history["name"], history["history"][0]["failure_id"]) == (FLAKE, beside.failure_id)
    assert [server.request("GET", f"{root}/tests/none").status_code for root in ("", "/api")] == [404, 404]

    with browser_page(viewport=PHONE, color_scheme="dark") as page:
        page.goto(f"{server.url}/failures/{beside.failure_id}?token={server.token}")
        expect(page.locator("h1")).to_have_text("test_total fails")
        expect(page.locator("#tests li").first).to_contain_text("Set aside A known flake: it has failed and then")
        assert fits(page)
        page.locator("#tests").get_by_role("link", name=FLAKE).click()
        expect(page.locator("h1")).to_have_text(FLAKE)
        expect(page.locator(".rows .pill")).to_have_text(["Failed", "Flaked"])
        expect(page.get_by_role("link", name="The run", exact=True)).to_have_attribute("href", "https://ci.example/1")
        assert fits(page)
        page.get_by_role("link", name="Flakes", exact=True).click()
        expect(page.locator(".ranked .state")).to_have_text(["12 min", "4.0 s"])
        assert fits(page)
