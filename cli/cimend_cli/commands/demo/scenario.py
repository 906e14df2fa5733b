"""What `cimend demo` does. The tools, the servers and the services are the real ones."""

import os
import shlex
import sys
from contextlib import nullcontext
from pathlib import Path

from rich.text import Text
from ruff import find_ruff_bin

from cimend.config.command_line import CommandLine
from cimend.config.settings import Settings
from cimend.core.errors import Problem
from cimend.core.git import AUTHOR, Git
from cimend_cli.commands.run import runner
from cimend_cli.embedded.data_dir import DataDir
from cimend_cli.server import hosting, local
from cimend_cli.server.discovery import log_to_file
from cimend_cli.terminal.output import Output

PRICES = '''\
"""What a basket of tea costs."""

from decimal import Decimal

FREE_DELIVERY_FROM = Decimal(40)
DELIVERY = Decimal("4.90")


def total(prices):
    goods = sum(map(Decimal, prices))
    return goods if goods >= FREE_DELIVERY_FROM else goods + DELIVERY
'''
TESTS = """\
import unittest
from decimal import Decimal

from prices import total


class Delivery(unittest.TestCase):
    def test_is_charged_on_a_small_basket(self):
        self.assertEqual(total(["12.50"]), Decimal("17.40"))

    def test_is_free_from_forty(self):
        self.assertEqual(total(["25", "15"]), Decimal(40))
"""
PYTHON = Path(sys.executable).name
LINT, TEST = "ruff check .", f"{PYTHON} -m unittest"
SAMPLE = {
    "prices.py": PRICES,
    "test_prices.py": TESTS,
    "ruff.toml": 'lint.select = ["F"]\n',
    ".cimend.toml": f'lint = "{LINT}"\ntest = "{TEST}"\n',
    ".gitignore": "__pycache__/\n",
}


async def demonstrate(settings: Settings, sample: Path, output: Output) -> None:
    tools = [str(Path(sys.executable).parent), str(Path(find_ruff_bin()).parent)]
    environment = {
        "PATH": os.pathsep.join([*tools, os.environ.get("PATH", os.defpath)]),
        "HOME": str(Path.home()),
        "GIT_CONFIG_GLOBAL": os.devnull,
        **AUTHOR,
    }
    git = Git(sample, environment)

    async def commit(message: str, files: dict[str, str]) -> None:
        for name, text in files.items():
            (sample / name).write_text(text, encoding="utf-8")
        await git("add", "--all")
        await git("commit", "-q", "-m", message)

    async def check(title: str, command: str, expected: str) -> None:
        output.console.print()
        output.console.rule(Text(title, "bold"), align="left", style="dim")
        output.console.print(Text(f"$ cimend run -- {command}", "cyan"))
        invocation = runner.Invocation(shlex.split(command), sample, environment)
        _, result = await runner.run(invocation, lambda: nullcontext(address), output)
        output.result(result)
        if result.get("status") != expected:
            raise Problem(f"the demo expected this to end as {expected}, not as {result.get('status')}")

    output.command = CommandLine.local(settings)
    sample.mkdir()
    await git("init", "-q", "--initial-branch=main")
    await commit("Price a basket", SAMPLE)

    log_to_file(settings, DataDir(Path(str(settings.data_dir))))
    async with local.up(settings) as address:
        await git("switch", "-qc", "feature/12-vouchers")
        await commit("Start on vouchers", {"prices.py": PRICES.replace("from decimal", "import json\nfrom decimal")})
        await check("1. An unused import breaks the lint check", LINT, "proposed")
        await check("2. The check runs again, and fails again", LINT, "duplicate")

        await git("switch", "-qc", "feature/13-delivery", "main")
        await commit("Tidy the delivery rule", {"prices.py": PRICES.replace(">=", ">")})
        await check("3. A change of behaviour breaks a test", TEST, "escalated")

        output.console.print()
        if sys.stdin.isatty() and sys.stdout.isatty():
            stop = hosting.stop_requested()
            output.row("sample", str(sample))
            output.row("", "Still up, so that you can look around. Ctrl-C stops it.")
            output.row("pages", local.link(address), "green")
            await stop.wait()
        else:
            output.row("done", "One fix, one duplicate, one hand-over. Next: cimend run -- YOUR CHECK", "green")
            output.row("pages", f"were at {address.url}; a demo in a terminal keeps them up, and so does cimend up")
