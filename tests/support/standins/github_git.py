"""GitHub's git side: a real repository, served by git's own HTTP backend and through the API."""

import base64
import os
import subprocess
from fnmatch import fnmatch
from urllib.parse import unquote, urlencode

from tests.support.standins.github_base import NAME, REPO, invalid
from tests.support.standins.serving import Reply, route
from tests.support.standins.shapes import shaped

RULE = "Commit message must match a given regex pattern."
MAX_TREE_BYTES = 2_500_000  # GitHub states no limit; its users report time-outs from about this size
TOO_LARGE = "Sorry, your request timed out. It's likely that your input was too large to process."


class GitSide:
    def create_repository(self, folder):
        self.root, self.path = folder, folder / f"{NAME}.git"
        self.path.mkdir(parents=True)
        self.protected, self.signed, self._ruled, self._rulesets = set(), set(), set(), []
        self.far_diverged = set()  # commits on which a new branch needs the Workflows permission
        self.activity = []  # only deletions are recorded
        self.git("init", "-q", "--bare", "--initial-branch=main")
        self.git("config", "uploadpack.allowAnySHA1InWant", "true")

    def git(self, *arguments, stdin=b"", **variables):
        """Its output, or None if it fails."""
        names = {f"GIT_{who}_{what}": "github" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
        environment = {"PATH": os.environ["PATH"], **names, **variables}
        done = subprocess.run(["git", *arguments], cwd=self.path, env=environment, input=stdin, capture_output=True)
        return None if done.returncode else done.stdout

    def text(self, *arguments, **options):
        return (self.git(*arguments, **options) or b"").decode().strip()

    def head(self, branch):
        fork, _, name = branch.rpartition(":")
        return self.text(
            "-C", str(self.root / f"{fork or NAME}.git"), "rev-parse", "-q", "--verify", f"refs/heads/{name}"
        )

    def subjects(self, branch):
        return self.text("log", "--format=%s", self.head(branch)).splitlines()

    @property
    def branches(self):
        return self.text("branch", "--format=%(refname:short)").split()

    def test_merge(self, pull, branch):
        """Makes the merge that a pull request's run checks out, and gives it with its subject."""
        base, head = self.head("main"), self.head(branch)
        tree, subject = self.text("merge-tree", "--write-tree", base, head), f"Merge {head} into {base}"
        self.git(
            "update-ref",
            ref := f"refs/pull/{pull}/merge",
            self.text("commit-tree", tree, "-p", base, "-p", head, "-m", subject),
        )
        return self.text("rev-parse", ref), subject

    def patches(self, number, commit):
        """The hunks of each file that a pull request changes, as of one of its commits."""
        span = f"{self.pulls[number]['base']['ref']}...{commit}"
        diffs = {
            name: self.git("diff", span, "--", name) for name in self.text("diff", "--name-only", span).splitlines()
        }
        return {
            name: b"".join(diff.partition(b"\n@@")[1:]).strip(b"\n").decode(errors="replace")
            for name, diff in diffs.items()
        }

    @route("GET", rf"{REPO}/pulls/(\d+)/files")
    def list_files(self, request, number):
        patches = self.patches(int(number), self.follow_head(int(number)))
        files = [{"filename": name} | ({"patch": patch} if patch else {}) for name, patch in patches.items()]
        return self.paged(request, "DiffEntry", files)

    def add_ruleset(self, branches, *rules, may_bypass=False):
        """With no `branches`, it is a push ruleset. Only its rule about messages is enforced here."""
        self._rulesets.append((branches, rules, may_bypass))
        if "commit_message_pattern" in rules and not may_bypass:
            self._refuse_pushes(branches)

    def _rules(self, branch):
        ruling = [
            (id, rules)
            for id, (branches, rules, _) in enumerate(self._rulesets)
            if branches and fnmatch(branch, branches)
        ]
        return [{"type": rule, "ruleset_id": id} for id, rules in ruling for rule in rules]

    @route("GET", f"{REPO}/rules/branches/(.+)")
    def list_rules(self, request, name):
        return self.paged(request, None, self._rules(unquote(name)))

    @route("GET", f"{REPO}/rulesets")
    def list_rulesets(self, request):
        targets = ["branch" if branches else "push" for branches, _, _ in self._rulesets]
        listed = [{"id": id, "target": target, "enforcement": "active"} for id, target in enumerate(targets)]
        wanted = [each for each in listed if each["target"] in request.query.get("targets", "branch,push")]
        return self.paged(request, "RepositoryRuleset", wanted)

    @route("GET", rf"{REPO}/rulesets/(\d+)")
    def get_ruleset(self, request, id):
        bypass = "always" if self._rulesets[int(id)][2] else "never"
        return shaped("RepositoryRuleset", {"id": int(id), "current_user_can_bypass": bypass})

    def _refuse_pushes(self, branch):
        self._ruled.add(branch)
        hook = self.path / "hooks/pre-receive"
        hook.parent.mkdir(exist_ok=True)
        hook.write_text(f'#!/bin/sh\ngrep -q "refs/heads/{branch}$" || exit 0\necho "error: GH013: {RULE}"\nexit 1\n')
        hook.chmod(0o755)

    @route("*", rf"/{NAME}\.git/.*")
    def smart_http(self, request):
        token = base64.b64decode(request.headers.get("authorization", " ").partition(" ")[2]).decode().partition(":")[2]
        if refusal := self.refusal(token, "contents", writing="receive-pack" in request.path + str(request.query)):
            if refusal.status != 403:
                return refusal
            archived = b"This repository was archived so it is read-only."
            return Reply(archived if self.features["archived"] else b"Write access to repository not granted.", 403)
        output = self.git(
            "http-backend",
            stdin=request.body,
            GIT_PROJECT_ROOT=str(self.root),
            GIT_HTTP_EXPORT_ALL="1",
            GIT_PROTOCOL=request.headers.get("git-protocol", ""),
            REMOTE_USER="someone",
            REQUEST_METHOD=request.method,
            PATH_INFO=request.path,
            QUERY_STRING=urlencode(request.query),
            CONTENT_TYPE=request.headers.get("content-type", ""),
            HTTP_CONTENT_ENCODING=request.headers.get("content-encoding", ""),
        )
        head, _, body = output.partition(b"\r\n\r\n")
        return Reply(body, 200, dict(line.split(": ", 1) for line in head.decode().split("\r\n")))

    @route("GET", f"{REPO}/contents/(.+)")
    def get_contents(self, request, path):
        assert "raw" in request.headers["accept"]
        return self.git("show", f"{request.query['ref']}:{unquote(path)}")

    def _commit(self, sha):
        name, email, parents, message = self.text("log", "-1", "--format=%an%n%ae%n%P%n.%B", sha).split("\n", 3)
        commit = {"message": message[1:], "author": {"name": name, "email": email}}
        return {"sha": sha, "commit": commit, "parents": [{"sha": each} for each in parents.split()]}

    @route("GET", f"{REPO}/branches/(.+)")
    def get_branch(self, request, name):
        sha = self.head(name := unquote(name))
        is_classic = name in self.protected
        protection = {"protected": is_classic or bool(self._rules(name)), "protection": {"enabled": is_classic}}
        return (
            shaped("BranchWithProtection", {"name": name, "commit": self._commit(sha), **protection}) if sha else None
        )

    @route("GET", f"{REPO}/git/ref/(.+)")
    def get_ref(self, request, name):
        sha = self.text("rev-parse", "-q", "--verify", ref := f"refs/{unquote(name)}")
        return shaped("GitRef", {"ref": ref, "object": {"sha": sha}}) if sha else None

    @route("GET", f"{REPO}/commits")
    def list_commits(self, request):
        until = [f"--until={request.query['until']}"] if "until" in request.query else []
        if (listed := self.git("rev-list", *until, request.query.get("sha", "main"))) is None:
            return None
        return self.paged(request, "Commit", list(map(self._commit, listed.decode().split())))

    @route("GET", rf"{REPO}/compare/(.+)\.\.\.(.+)")
    def compare(self, request, base, head):
        if not (counts := self.text("rev-list", "--left-right", "--count", f"{base}...{unquote(head)}")):
            return None
        behind, ahead = map(int, counts.split())
        status = "diverged" if ahead and behind else "ahead" if ahead else "behind" if behind else "identical"
        return shaped("CommitComparison", {"status": status, "ahead_by": ahead, "behind_by": behind})

    @route("POST", f"{REPO}/git/blobs")
    def create_blob(self, request):
        sha = self.text("hash-object", "-w", "--stdin", stdin=base64.b64decode(request.json["content"]))
        return Reply(shaped("ShortBlob", {"sha": sha}), 201)

    @route("POST", f"{REPO}/git/trees")
    def create_tree(self, request):
        index = {"GIT_INDEX_FILE": str(self.root / "index")}
        entries, base = request.json["tree"], request.json["base_tree"]
        if len(request.body) > MAX_TREE_BYTES:
            return Reply({"message": TOO_LARGE}, 422)
        written = []
        for entry in entries:
            assert ("sha" in entry) != ("content" in entry)
            if entry.get("sha", "") is not None:
                written.append(entry["path"])
            elif entry["path"].startswith(tuple(f"{path}/" for path in written)) or not self.text(
                "ls-tree", base, "--", entry["path"]
            ):  # a file that is not there, or no longer, cannot be deleted
                return Reply({"message": "GitRPC::BadObjectState"}, 422)
            if "content" in entry:
                entry["sha"] = self.text("hash-object", "-w", "--stdin", stdin=entry["content"].encode())
        lines = [f"{e['mode'] if e['sha'] else 0} {e['sha'] or '0' * 40}\t{e['path']}\n" for e in entries]
        self.git("read-tree", base, **index)
        self.git("update-index", "--index-info", stdin="".join(lines).encode(), **index)
        return Reply(shaped("GitTree", {"sha": self.text("write-tree", **index)}), 201)

    @route("POST", f"{REPO}/git/commits")
    def create_commit(self, request):
        wanted = request.json
        author = wanted.get("author") or {"name": self.login, "email": f"41+{self.login}@users.noreply.github.com"}
        names = {f"GIT_AUTHOR_{part.upper()}": author[part] for part in ("name", "email")}
        message = wanted["message"].encode()
        sha = self.text("commit-tree", wanted["tree"], "-p", *wanted["parents"], stdin=message, **names)
        if not {"author", "committer"} & set(wanted):
            self.signed.add(sha)
        return Reply(shaped("GitCommit", {"sha": sha, "author": author}), 201)

    @route("POST", f"{REPO}/git/refs")
    def create_ref(self, request):
        if "ref" not in request.json:
            return invalid("ref")
        if self.far_diverged and self.far_diverged & set(self.text("rev-list", request.json["sha"]).split()):
            return self.inaccessible("contents=write; contents=write,workflows=write")
        self.git("update-ref", request.json["ref"], request.json["sha"], "")
        return Reply(shaped("GitRef", {"ref": request.json["ref"], "object": {"sha": request.json["sha"]}}), 201)

    @route("PATCH", f"{REPO}/git/refs/heads/(.+)")
    def move_ref(self, request, name):
        assert not request.json["force"]
        if name in self._ruled:
            return Reply({"message": f"Repository rule violations found\n\n{RULE}"}, 422)
        if self.git("merge-base", "--is-ancestor", name, request.json["sha"]) is None:
            return Reply({"message": "Update is not a fast forward"}, 422)
        self.git("update-ref", f"refs/heads/{name}", request.json["sha"])
        return shaped("GitRef", {"ref": f"refs/heads/{name}", "object": {"sha": request.json["sha"]}})

    @route("DELETE", f"{REPO}/git/refs/heads/(.+)")
    def delete_ref(self, request, name):
        self.delete_branch(name)
        return Reply(b"", 204)

    def delete_branch(self, name):
        """Gives the webhook that announces it."""
        self.git("update-ref", "-d", ref := f"refs/heads/{name}")
        self.activity.append({"ref": ref, "activity_type": "branch_deletion", "timestamp": self.now()})
        return "delete", {"ref": name, "ref_type": "branch"}

    @route("GET", f"{REPO}/activity")
    def list_activity(self, request):
        kind = request.query.get("activity_type")
        return self.paged(
            request, "Activity", [each for each in self.activity[::-1] if kind in (None, each["activity_type"])]
        )
