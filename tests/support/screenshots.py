"""Photographs the pages after `cimend demo`: `python -m tests.support.screenshots FOLDER`."""

import sys
import tempfile
from pathlib import Path

from tests.support.browser import browser_page
from tests.support.machine import Machine

LOOKS = {"light": ("light", 1200, 760), "dark": ("dark", 1200, 760), "phone": ("light", 390, 800)}


def main(target: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        machine = Machine(Path(folder))
        fixed, _, handed_over = (
            line["failure_id"] for line in machine.cimend("demo", "--format", "json", "--data-dir", "data").lines
        )
        server = machine.up("--data-dir", "data")
        paths = {
            "overview": "/",
            "list": "/failures",
            "fix": f"/failures/{fixed}",
            "person": f"/failures/{handed_over}",
        }
        try:
            for look, (scheme, width, height) in LOOKS.items():
                with browser_page(viewport={"width": width, "height": height}, color_scheme=scheme) as page:
                    for name, path in paths.items():
                        page.goto(f"{server.url}{path}?token={server.token}")
                        page.screenshot(path=target / f"{name}-{look}.png", full_page=True)
        finally:
            machine.shut_down()


main(Path(sys.argv[1]))
