"""The log reader's speed beside drain3's, and its time and memory as logs grow.

    python benchmarks/read_logs.py [FOLDER]

With a folder, the race is run on its logs (plain or .gz); without, on generated ones.
"""

import gzip
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from drain3 import TemplateMiner
from drain3.template_miner_config import TemplateMinerConfig

from cimend.logs import reader, text

WORDS = [
    "cart",
    "order",
    "price",
    "stock",
    "user",
    "token",
    "error",
    "cache",
    "index",
    "report",
    "client",
    "timeout",
    "parser",
    "queue",
    "audit",
]
SHAPES = (
    "Downloading https://packages.example/{a}/{b}-{n}.{m}.tar.gz ({n} kB)",
    "tests/{a}/test_{b}.py::test_{c}_{a}[{n}] \x1b[32mPASSED\x1b[0m [ {m}%]",
    "gcc -O2 -Wall -Isrc/{a} -c src/{a}/{b}_{c}.c -o build/{a}/{b}_{c}.o",
    "INFO {a}.{b} handled {c} request {n} for {a} in {m} ms",
    "src/{a}/{b}.c:{n}:{m}: warning: unused variable '{c}'",
    "    at shop.{a}.{b}.{c}({b}.java:{n})",
)
# Each is one line, repeated to fill a log, that tempts some pattern to go back over it.
HOSTILE = {
    "spaces": " " * 300_000,
    "one letter": "a" * 300_000,
    "path": "/a" * 150_000,
    "near secrets": "token=x://a:" * 25_000,
    "secrets": "password=hunter22 " * 16_000,
    "open lists": "token=[" * 40_000,
    "open quotes": "token='" * 40_000,
    "near options": "curl -u " * 35_000,
    "near URLs": "a://b:1/" * 35_000,
    "near errors": "a.py:1:" * 40_000,
    "escapes": "\x1b[1;" * 70_000,
    "key edges": "-----BEGIN PRIVATE KEY-----",
    "errors": "FAILED tests/test_a.py::test_b - assert 1 == 2",
    "short lines": "y",
}


def lines(size: int, seed: int = 0) -> Iterator[bytes]:
    chance = random.Random(seed)
    while size > 0:
        a, b, c = chance.choices(WORDS, k=3)
        said = chance.choice(SHAPES).format(a=a, b=b, c=c, n=chance.randrange(9999), m=chance.randrange(99))
        line = f"2026-01-05T10:{chance.randrange(60):02}:00.1234567Z {said}\n".encode()
        size -= len(line)
        yield line
    yield b"FAILED tests/test_cart.py::test_total - assert 1 == 2\n"


def race(logs: list[bytes]) -> None:
    started = time.process_time()
    for log in logs:
        reader.read(text.clean(log))
    ours = time.process_time() - started
    started = time.process_time()
    for log in logs:
        miner = TemplateMiner(config=TemplateMinerConfig())
        for line in log.decode(errors="replace").split("\n"):
            miner.add_log_message(line)
    theirs = time.process_time() - started
    count = sum(log.count(b"\n") for log in logs)
    print(f"{len(logs)} logs, {count:,} lines: cimend {count / ours:,.0f} lines/s, drain3 {count / theirs:,.0f}")
    print(f"  {theirs / ours:.1f} times drain3's rate (target 14 on real logs)")


def explain(name: str, contents: Iterator[bytes]) -> None:
    with tempfile.NamedTemporaryFile() as file:
        file.writelines(contents)
        file.flush()
        started = time.perf_counter()
        command = [sys.executable, "-m", "cimend_cli", "explain", "--no-model", "--format", "json", file.name]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env={})
        _, _, usage = os.wait4(process.pid, 0)
        seconds, size = time.perf_counter() - started, file.tell() / 1e6
    memory = usage.ru_maxrss / 1000
    print(f"{name:14} {size:4.0f} MB {seconds:5.1f} s {seconds / size:6.3f} s/MB {memory:4.0f} MB of memory")


def main() -> None:
    # First: a child's peak memory starts from this process's.
    for megabytes in (25, 50, 100):
        explain("ordinary", lines(megabytes * 10**6))
    for name, line in HOSTILE.items():
        explain(name, (f"{line}\n".encode() for _ in range(10**7 // (len(line) + 1))))
    if len(sys.argv) > 1:
        files = sorted(Path(sys.argv[1]).iterdir())
        race([gzip.decompress(f.read_bytes()) if f.suffix == ".gz" else f.read_bytes() for f in files])
    else:
        race([b"".join(lines(10**6, seed)) for seed in range(30)])


if __name__ == "__main__":
    main()
