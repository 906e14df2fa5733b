"""Getting the workspace's commits onto a branch of GitHub's, never by force."""

import base64
import re
from urllib.parse import quote

from cimend.errors import PassingFault, Problem
from cimend.git import GitError
from cimend.github import Api
from cimend.remote import Refused
from cimend_fixer.workspace import Origin, Workspace


class Moved(Exception):
    """Someone else pushed first."""


class Rejected(Exception):
    """A rule or a missing permission forbids it. The message names which."""


async def through_git(origin: Origin, workspace: Workspace, branch: str) -> str:
    try:
        await workspace.git.with_environment(**origin.environment)(
            "push", "-q", origin.url, f"{workspace.commit}:refs/heads/{branch}"
        )
    except GitError as error:
        said = str(error)
        if re.search("fetch first|non-fast-forward|cannot lock ref", said):
            raise Moved from None
        if re.search("remote rejected|denied|error: 403", said):
            rule = re.findall(r"remote: (?:error: |- )?(.+?)(?= remote:| To http| fatal:|$)", said)
            raise Rejected(" ".join(rule)[:400] or said[:400]) from None
        raise PassingFault(said) from None
    return workspace.commit


async def through_api(api: Api, workspace: Workspace, base: str, branch: str, exists: bool) -> str:
    """GitHub signs a commit that an App creates this way."""
    git, parent = workspace.git, base
    try:
        for commit in (await git("rev-list", "--reverse", f"{base}..{workspace.commit}")).split():
            tree, base_tree = (await git("rev-parse", f"{commit}^{{tree}}", f"{commit}^^{{tree}}")).split()
            raw = await git.paths("diff-tree", "--raw", "-r", "--no-renames", base_tree, tree)
            entries = []
            for header, path in zip(raw[::2], raw[1::2], strict=True):
                old_mode, mode, _, blob, status = header.lstrip(":").split()
                if status != "D":
                    content = base64.b64encode(await git.raw("cat-file", "blob", blob)).decode()
                    await api.send("POST", "/git/blobs", json={"content": content, "encoding": "base64"})
                gone = status == "D"
                entries.append(
                    {"path": path, "mode": old_mode if gone else mode, "type": "blob", "sha": None if gone else blob}
                )
            made = (
                (await api.send("POST", "/git/trees", json={"base_tree": base_tree, "tree": entries})).json()["sha"]
                if entries
                else tree
            )
            if made != tree:
                raise Problem(f"GitHub built tree {made}, which is not the validated {tree}")
            wanted = {"message": await git("log", "-1", "--format=%B", commit), "tree": tree, "parents": [parent]}
            parent = (await api.send("POST", "/git/commits", json=wanted)).json()["sha"]
        if exists:
            await api.send("PATCH", f"/git/refs/heads/{quote(branch)}", json={"sha": parent, "force": False})
        else:
            await api.send("POST", "/git/refs", json={"ref": f"refs/heads/{branch}", "sha": parent})
    except Refused as refusal:
        if re.search("not a fast.forward|does not exist|already exists", refusal.said):
            raise Moved from None
        raise Rejected(refusal.said) from None
    return parent
