"""`make bench`, or `python -m benchmarks NAME...` for some of them."""

import json
import sys
import tempfile
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from cimend.observability import bootstrap
from tests.support.machine import Machine

NAMES = ("overhead", "repair_in_job", "hosted", "webhooks", "pipeline", "fixers", "pages", "history")


def main(names: list[str]) -> None:
    if unknown := set(names) - set(NAMES):
        sys.exit(f"no such benchmark: {', '.join(unknown)}; there are {', '.join(NAMES)}")
    bootstrap.start("benchmarks", "error")
    results = []
    with tempfile.TemporaryDirectory(prefix="cimend-bench-") as folder:
        for name in names:
            machine = Machine(Path(tempfile.mkdtemp(dir=folder)))
            try:
                for result in import_module(f"benchmarks.{name}").measure(Path(folder), machine):
                    print(result, flush=True)
                    results.append(asdict(result))
            finally:
                machine.shut_down()
                Path(__file__).with_name("results.json").write_text(json.dumps(results, indent=1))


main(sys.argv[1:] or list(NAMES))
