from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.toolchains import chromium

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def browser_page(**options):
    """A page in headless Chromium, which may neither log an error nor ask another host for anything."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium(), args=QUIET)
        page, complaints = browser.new_page(**options), []
        page.on("pageerror", complaints.append)
        page.on("dialog", complaints.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and complaints.append(said.text))
        page.on("request", lambda asked: asked.url.startswith("http://127.0.0.1:") or complaints.append(asked.url))
        yield page
        browser.close()
        assert not complaints
