"""Photographs the pages with the demo's failures: `python -m tests.support.screenshots FOLDER`."""

import sys
import tempfile
from pathlib import Path

from cimend_cli.commands.demo.scenario import LINT, PRICES, SAMPLE, TEST
from tests.support.browser import browser_page
from tests.support.machine import Machine

LOOKS = {"light": ("light", 1200, 760), "dark": ("dark", 1200, 760), "phone": ("light", 390, 800)}


def failures(machine: Machine) -> dict[str, str]:
    """`cimend demo` deletes its checkout when it ends, and with it the branch that a page would offer."""
    checkout, paths = machine.checkout(SAMPLE, name="teashop"), {}
    for name, branch, prices, command in (
        ("person", "feature/13-delivery", PRICES.replace(">=", ">"), TEST),
        ("fix", "feature/12-vouchers", PRICES.replace("from decimal", "import json\nfrom decimal"), LINT),
    ):
        checkout.git("switch", "-qc", branch, "main")
        checkout.commit({"prices.py": prices})
        paths[name] = f"/failures/{checkout.check(*command.split()).json['failure_id']}"
    return paths | {"duplicate": f"/failures/{checkout.check(*LINT.split()).json['failure_id']}"}


def main(target: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="demo-") as folder:
        machine = Machine(Path(folder))
        try:
            server = machine.up()
            paths = {"overview": "/", "list": "/failures", **failures(machine)}
            for look, (scheme, width, height) in LOOKS.items():
                with browser_page(viewport={"width": width, "height": height}, color_scheme=scheme) as page:
                    for name, path in paths.items():
                        page.goto(f"{server.url}{path}?token={server.token}")
                        page.screenshot(path=target / f"{name}-{look}.png", full_page=True)
        finally:
            machine.shut_down()


main(Path(sys.argv[1]))
