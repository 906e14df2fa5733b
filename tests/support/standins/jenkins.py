import base64
import html
import re
from datetime import datetime
from itertools import chain, zip_longest
from urllib.parse import quote

from tests.support.standins.serving import Reply, StandIn, route

JOB, USER, TOKEN = "team/shop", "mender", "a-jenkins-token"
FOLDER = "job/team/job/shop/"
BUILD = rf"/({FOLDER}(?:job/[^/]+/)?\d+/)"
REMOTE, LIBRARY = "https://github.com/teashop/shop.git", "https://github.com/teashop/library.git"
STATUSES = {"success": "SUCCESS", "failure": "FAILED", "unstable": "UNSTABLE"}


def _selected(value, tree):
    """What `tree=` asks for, and nothing else. A range such as {0,100} is passed over."""
    if isinstance(value, list):
        return [_selected(each, tree) for each in value]
    if not isinstance(value, dict):
        return value
    chosen, depth, start = {}, 0, 0
    tree = re.sub(r"\{[\d,]*\}", "", tree)
    for end, character in enumerate(f"{tree},"):
        depth += {"[": 1, "]": -1}.get(character, 0)
        if character == "," and not depth:
            name, _, inner = tree[start:end].partition("[")
            chosen |= {name: _selected(value[name], inner[:-1])} if name in value else {}
            start = end + 1
    return chosen


class Jenkins(StandIn):
    """A multibranch pipeline, with a stage for each job that it is given."""

    def __init__(self):
        super().__init__()
        self.builds, self.checkouts = {}, {}

    def admit(self, request):
        expected = "Basic " + base64.b64encode(f"{USER}:{TOKEN}".encode()).decode()
        return None if request.headers.get("authorization") == expected else Reply(b"", 403)

    def add_build(
        self,
        branch,
        commit,
        time,
        *stages,
        parallel=False,
        merged_with=None,
        multibranch=True,
        remote=REMOTE,
        fetched=True,
    ):
        """Gives the webhook that announces it. Without a `remote`, it has not got as far as its checkout.

        If it has not even `fetched` its branch's state, it has no revision either.
        """
        number = len(self.builds) + 1
        path = f"{FOLDER}job/{quote(quote(branch, safe=''))}/{number}/" if multibranch else f"{FOLDER}{number}/"
        endings = {stage.conclusion for stage in stages}
        # What a pull request's build checks out is a merge that only Jenkins has.
        built = [
            ("1" * 40, "library", LIBRARY),
            *([("2" * 40 if merged_with else commit, branch, remote)] if remote else []),
        ]
        checkouts = [
            {
                "lastBuiltRevision": {"SHA1": sha, "branch": [{"name": f"refs/remotes/origin/{name}"}]},
                "remoteUrls": [url],
            }
            for sha, name, url in built
        ]
        revision = [{"revision": {"pullHash" if branch.startswith("PR-") else "hash": commit}}] * (
            multibranch and fetched
        )
        listed = {
            "result": "FAILURE" if "failure" in endings else "UNSTABLE" if "unstable" in endings else "SUCCESS",
            "url": f"{self.url}/{path}",
            "building": False,
            "actions": [{}, *revision, *checkouts],
            "previousBuild": {"number": number - 1} if number > 1 and not multibranch else None,
            "timestamp": datetime.fromisoformat(time).timestamp() * 1000,
            "duration": 5,
        }
        if merged_with:
            self.checkouts[path] = [f"Merging remotes/origin/main commit {merged_with} into PR head commit {commit}"]
        self.builds[path] = listed, stages, parallel
        return {"name": branch, "build": {"phase": "FINALIZED", "url": path, "full_url": "http://127.0.0.1:1/"}}

    @route("GET", f"/{FOLDER}api/json")
    def get_job(self, request):
        jobs = {"name": "shop", "jobs": [{"builds": [listed]} for listed, _, _ in self.builds.values()]}
        return _selected(jobs, request.query.get("tree", "name"))

    @route("GET", f"{BUILD}api/json")
    def get_build(self, request, path):
        listed = self.builds[path][0]
        if "tree" in request.query:
            return _selected(listed, request.query["tree"])
        return listed | {"actions": [{} if "revision" in action else action for action in listed["actions"]]}

    @route("GET", f"{BUILD}consoleText")
    def get_console(self, request, path):
        listed, stages, parallel = self.builds[path]
        each = [
            [f"[Pipeline] {{ ({s.step})", f"+ {s.command}", *s.output.splitlines(), "[Pipeline] // stage"]
            for s in stages
        ]
        lines = ["[Pipeline] parallel", *chain(*zip_longest(*each, fillvalue=""))] if parallel else chain(*each)
        lines = [*self.checkouts.get(path, ()), *lines]
        return "\n".join([*lines, f"Finished: {listed['result']}"]).encode()

    @route("GET", f"{BUILD}testReport/api/json")
    def get_tests(self, request, path):
        def listed(case):
            return {
                "className": case.classname,
                "name": case.name,
                "duration": case.seconds,
                "status": {"passed": "PASSED", "skipped": "SKIPPED"}.get(case.result, "REGRESSION"),
                "errorDetails": case.message or None,
                "errorStackTrace": case.trace or None,
                "stdout": "what the test printed",
            }

        suites = [
            {"cases": list(map(listed, stage.tests)), "enclosingBlocks": [str(n)], "enclosingBlockNames": [stage.step]}
            for n, stage in enumerate(self.builds[path][1])
            if stage.tests
        ]
        return _selected({"suites": suites}, request.query["tree"]) if suites else Reply(b"Not Found", 404)

    @route("GET", f"{BUILD}wfapi/describe")
    def describe(self, request, path):
        stages = enumerate(self.builds[path][1])
        return {
            "stages": [{"id": str(n), "name": stage.step, "status": STATUSES[stage.conclusion]} for n, stage in stages]
        }

    @route("GET", rf"{BUILD}execution/node/(\d+)/wfapi/(describe|log)")
    def describe_node(self, request, path, number, what):
        stage = self.builds[path][1][int(number)]
        if what == "log":
            return {"text": f"<span>+ {stage.command}</span>\n{html.escape(stage.output)}", "hasMore": False}
        node = {"id": number, "name": "Shell Script", "status": STATUSES[stage.conclusion]}
        return {"stageFlowNodes": [node | {"parameterDescription": stage.command}]}
