"""How long a person waits for `cimend run` on a real project, beside the check alone.

The project is a copy of the installed `rich` package, with an unused import added.
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import rich

BIN = Path(sys.executable).parent
CHECK = ["ruff", "check", "."]
REPEATS = 5


def broken_project(folder: Path, environment: dict[str, str]) -> Path:
    project = Path(tempfile.mkdtemp(dir=folder))
    shutil.copytree(Path(rich.__file__).parent, project / "rich", ignore=shutil.ignore_patterns("__pycache__"))
    (project / "ruff.toml").write_text('lint.select = ["F401"]\n')
    commit = "git add -A && git -c user.name=benchmark -c user.email=benchmark@cimend.invalid commit -qm change"
    script = f"git init -q; ruff check -q --add-noqa .; {commit}; echo 'import this' >> rich/box.py; {commit}"
    subprocess.run(script, shell=True, cwd=project, env=environment, check=True, capture_output=True)
    return project


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        environment = {"PATH": f"{BIN}:{os.defpath}:/usr/local/bin", "HOME": str(Path.home())}

        def seconds(*command: str, expect: str) -> float:
            project = broken_project(folder, environment)
            started = time.perf_counter()
            done = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)
            took = time.perf_counter() - started
            assert expect in done.stdout, done.stdout + done.stderr
            return took

        def run(data: str) -> float:
            return seconds("cimend", "run", "--data-dir", f"{folder}/{data}", "--", *CHECK, expect="take it")

        times = {
            "the check alone": [seconds(*CHECK, expect="F401") for _ in range(REPEATS)],
            "cimend --help": [seconds("cimend", "--help", expect="Usage") for _ in range(REPEATS)],
            "run, new data folder": [run(f"data-{n}") for n in range(REPEATS)],
        }
        up = ["cimend", "up", "--port", "0", "--format", "json", "--data-dir", f"{folder}/up"]
        with subprocess.Popen(up, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            try:
                assert server.stdout
                server.stdout.readline()
                times["run, against cimend up"] = [run("up") for _ in range(REPEATS)]
            finally:
                server.terminate()

    baseline = statistics.median(times["the check alone"])
    for what, samples in times.items():
        median = statistics.median(samples)
        print(f"{what:24} {median:5.2f} s  (slowest {max(samples):.2f} s)  {median / baseline:5.0f} x the check")


if __name__ == "__main__":
    main()
