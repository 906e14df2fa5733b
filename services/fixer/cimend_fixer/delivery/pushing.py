"""Getting the worktree's commits onto a branch of GitHub's, never by force."""

import base64
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from urllib.parse import quote

from cimend.core.errors import TransientError
from cimend.core.git import GitError
from cimend.forge import permissions
from cimend.forge.github import Api
from cimend.http.responses import Refused
from cimend_fixer.delivery.message import signed_off_by
from cimend_fixer.workspace.clone import Remote
from cimend_fixer.workspace.trees import Entry
from cimend_fixer.workspace.worktree import GitWorktree

# GitHub states no limit for a tree's request, but times out from about 2.5 MB.
BATCH_FILES, BATCH_BYTES = 500, 1 << 20
NEEDS_WORKFLOWS = (
    "It wants the Workflows permission, which cimend never asks for. That happens on a branch that is far from the "
    "default branch, or whose workflows differ from it. Merge the default branch in, or apply the patch."
)

TreeItem = dict[str, str | None]


class Moved(Exception):
    """Someone else pushed first."""


class Rejected(Exception):
    """A rule or a missing permission forbids it. The message names which."""


async def through_git(origin: Remote, worktree: GitWorktree, base: str, branch: str, exists: bool) -> str:
    git, tip, ref = worktree.git.with_environment(**origin.environment), worktree.head_commit.id, f"refs/heads/{branch}"
    # The lease makes the push depend on the branch still being at `base`, so it is a fast-forward or nothing.
    # A plain push would bring back a branch, or commits, that their author has just removed.
    await git("merge-base", "--is-ancestor", base, tip)
    try:
        await git("push", "-q", f"--force-with-lease={ref}:{base if exists else ''}", origin.url, f"{tip}:{ref}")
    except GitError as error:
        said = str(error)
        if re.search("stale info|fetch first|non-fast-forward|cannot lock ref", said):
            raise Moved from None
        if re.search("`workflows?` (permission|scope)", said):
            raise Rejected(NEEDS_WORKFLOWS) from None
        if re.search("remote rejected|denied|error: 403|Repository not found", said):
            rule = re.findall(r"remote: (?:error: |- )?(.+?)(?= remote:| To http| fatal:|$)", said)
            rule = rule or re.findall(r"\[remote rejected\] \S+ -> \S+ \((.+?)\)", said)
            raise Rejected(" ".join(rule)[:400] or said[:400]) from None
        raise TransientError(said) from None
    return worktree.head_commit.id


async def through_api(api: Api, worktree: GitWorktree, base: str, branch: str, exists: bool) -> str:
    """Creates the commits through the API, since GitHub signs the commits that an App creates this way."""
    git, parent = worktree.git, base
    try:
        for commit in (await git("rev-list", "--reverse", f"{base}..{worktree.head_commit.id}")).split():
            tree, base_tree = (await git("rev-parse", f"{commit}^{{tree}}", f"{commit}^^{{tree}}")).split()
            made = await _create_tree(api, worktree, base_tree, tree)
            if made != tree:
                raise Rejected(f"It built the tree {made}, which is not the validated {tree}.")
            parent = await _create_commit(api, await git("log", "-1", "--format=%B", commit), tree, parent)
        if exists:
            await api.send("PATCH", f"/git/refs/heads/{quote(branch)}", json={"sha": parent, "force": False})
        else:
            await api.send("POST", "/git/refs", json={"ref": f"refs/heads/{branch}", "sha": parent})
    except Refused as refusal:
        if re.search("not a fast.forward|does not exist|already exists", refusal.said):
            raise Moved from None
        if parent != base and isinstance(refusal, permissions.MissingPermission):  # Contents sufficed for the commits
            raise Rejected(NEEDS_WORKFLOWS) from None
        raise Rejected(refusal.said) from None
    return parent


async def _create_commit(api: Api, message: str, tree: str, parent: str) -> str:
    """GitHub chooses the author, and a sign-off must name that one. So a commit that has one is made twice."""
    wanted = {"message": message, "tree": tree, "parents": [parent]}
    made = (await api.send("POST", "/git/commits", json=wanted)).json()
    if (signed_off := signed_off_by("{name} <{email}>".format_map(made["author"]), message)) != message:
        made = (await api.send("POST", "/git/commits", json=wanted | {"message": signed_off})).json()
    return str(made["sha"])


async def _create_tree(api: Api, worktree: GitWorktree, base: str, tree: str) -> str:
    """Sends text files inline and in batches, since GitHub allows only 80 content-creating requests a minute."""
    entries = await worktree.entries(base, tree)
    contents = await worktree.contents({entry.blob for entry in entries})
    deleted = [_item(entry, entry.old_mode, sha=None) for entry in entries if entry.is_deleted]
    written = [await _written(api, entry, contents.get(entry.blob, b"")) for entry in entries if not entry.is_deleted]
    # Deletions go first: a file cannot be deleted once another has taken the place of its folder.
    for batch in (*_batches(deleted), *_batches(written)):
        base = (await api.send("POST", "/git/trees", json={"base_tree": base, "tree": batch})).json()["sha"]
    return base


def _item(entry: Entry, mode: str, **content: str | None) -> TreeItem:
    return {"path": entry.path, "mode": mode, "type": "blob", **content}


async def _written(api: Api, entry: Entry, data: bytes) -> TreeItem:
    if len(data) <= BATCH_BYTES // 2 and b"\0" not in data:
        with suppress(UnicodeDecodeError):
            return _item(entry, entry.mode, content=data.decode())
    await api.send("POST", "/git/blobs", json={"content": base64.b64encode(data).decode(), "encoding": "base64"})
    return _item(entry, entry.mode, sha=entry.blob)


def _batches(items: Sequence[TreeItem]) -> Iterator[list[TreeItem]]:
    batch: list[TreeItem] = []
    size = 0
    for item in items:
        more = len(json.dumps(item))
        if batch and (len(batch) == BATCH_FILES or size + more > BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(item)
        size += more
    if batch:
        yield batch
