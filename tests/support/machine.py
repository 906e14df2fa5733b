"""A user's machine: an environment built from nothing, checkouts, and the cimend command."""

import itertools
import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from tests.support import warm
from tests.support.toolchains import PROGRAMS
from tests.support.waiting import until

BIN = Path(sys.executable).parent

_numbers = itertools.count()


@dataclass
class Done:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        (only,) = self.lines
        return only

    @property
    def lines(self):
        return [json.loads(line) for line in self.stdout.splitlines()]

    @property
    def complaint(self):
        """The one line in which cimend says what is wrong."""
        assert "Traceback" not in self.stderr
        (line,) = [line for line in self.stderr.splitlines() if line.startswith("cimend: ")]
        return line.removeprefix("cimend: ")


@dataclass
class Server:
    process: subprocess.Popen
    url: str
    token: str
    log: Path

    @property
    def variables(self):
        return {"CIMEND_URL": self.url, "CIMEND_API_TOKEN": self.token}

    def request(self, method, path, **options):
        headers = {"Authorization": f"Bearer {self.token}", **options.pop("headers", {})}
        return httpx.request(method, self.url + path, headers=headers, timeout=60, verify=False, **options)

    def failures(self, **filters):
        return self.request("GET", "/api/failures", params={"limit": 500, **filters}).json()["failures"]

    def gauges(self):
        families = text_string_to_metric_families(httpx.get(f"{self.url}/metrics", verify=False).text)
        return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}

    def megabytes(self):
        return psutil.Process(self.process.pid).memory_info().rss / 1e6

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)


def announced_url(log):
    with log.open() as lines:
        return next((json.loads(line)["url"] for line in lines if '"event": "serving"' in line), None)


def serving(process, log, token):
    until(lambda: announced_url(log) or process.poll() is not None)
    assert process.poll() is None, log.read_text()
    return Server(process, announced_url(log), token, log)


@dataclass
class Machine:
    folder: Path
    environment: dict = field(init=False)
    started: list = field(default_factory=list)
    is_warm: bool = False

    def __post_init__(self):
        (self.folder / "home").mkdir()
        self.environment = {
            "PATH": os.pathsep.join([str(BIN), "/usr/local/bin", "/usr/bin", "/bin"]),
            "HOME": str(self.folder / "home"),
            "LANG": "C.UTF-8",
            "CIMEND_PROGRAMS_DIR": str(PROGRAMS),
            **{f"GIT_{who}_NAME": "tests" for who in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{who}_EMAIL": "tests@cimend.invalid" for who in ("AUTHOR", "COMMITTER")},
        }

    def run(self, *command, cwd=None, input="", **variables):
        done = subprocess.run(
            list(map(str, command)),
            cwd=cwd or self.folder,
            env=self.environment | variables,
            input=input,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        return Done(done.returncode, done.stdout, done.stderr)

    def cimend(self, *arguments, **options):
        if not self.is_warm or "input" in options:
            return self.run(BIN / "cimend", *arguments, **options)
        process, log = self.start(*arguments, **options)
        return Done(process.wait(), *(file.read_text("utf-8", "replace") for file in (log.with_suffix(".out"), log)))

    def start(self, *arguments, cwd=None, program=None, **variables):
        """Gives the process, and the file that has its errors. Its output is beside that, as .out."""
        log = self.folder / f"cimend-{next(_numbers)}.log"
        out, cwd, environment = log.with_suffix(".out"), cwd or self.folder, self.environment | variables
        if self.is_warm and not program:
            process = warm.Process(arguments, cwd, environment, out, log)
        else:
            with out.open("w") as output, log.open("w") as errors:
                command = [*(program or [BIN / "cimend"]), *map(str, arguments)]
                process = subprocess.Popen(
                    command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=errors
                )
        self.started.append(process)
        return process, log

    def up(self, *arguments, **variables):
        process, log = self.start("up", "--port", "0", "--format", "json", *arguments, **variables)
        until(lambda: log.with_suffix(".out").read_text().endswith("\n") or process.poll() is not None, 120)
        assert process.poll() is None, log.read_text()
        address = json.loads(log.with_suffix(".out").read_text())
        return Server(process, address["url"], address["token"], log)

    def serve(self, services):
        """Each service, given with its variables, in a process of its own."""
        started = {name: self.start("serve", name, "--port", "0", **each) for name, each in services.items()}
        return {name: serving(*each, services[name].get("CIMEND_API_TOKEN")) for name, each in started.items()}

    def checkout(self, files, name="project", branch="main"):
        checkout = Checkout(self, self.folder / name)
        checkout.path.mkdir(parents=True)
        checkout.git("init", "-q", f"--initial-branch={branch}")
        if files:
            checkout.commit(files)
        return checkout

    def shut_down(self):
        for process in self.started:
            process.terminate()
        for process in self.started:
            process.wait(60)


@dataclass
class Checkout:
    machine: Machine
    path: Path

    def git(self, *arguments):
        done = self.machine.run("git", *arguments, cwd=self.path)
        assert done.status == 0, done.stderr
        return done.stdout.rstrip("\n")

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text, encoding="utf-8")

    def read(self, name):
        return (self.path / name).read_text(encoding="utf-8")

    def commit(self, files, message="A change"):
        self.write(files)
        self.git("add", "--all")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def check(self, *command, options=(), directory=".", **variables):
        """`cimend run --format json`."""
        arguments = ("run", "--format", "json", *options, "--", *command)
        return self.machine.cimend(*arguments, cwd=self.path / directory, **variables)

    def file_on(self, branch, name):
        return self.git("show", f"{branch}:{name}") + "\n"

    def changed_by(self, branch):
        return self.git("diff", "--name-only", f"{branch}^", branch).splitlines()

    def fix_branches(self):
        return self.git("branch", "--format=%(refname:short)", "--list", "cimend/*").splitlines()

    def as_the_user_left_it(self):
        status = self.git("--no-optional-locks", "status", "--porcelain=v2", "--branch")
        return status, self.git("ls-files", "--stage"), self.git("diff"), self.git("stash", "list")
