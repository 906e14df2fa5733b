"""Making a scratch clone, and removing it."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from cimend.core.errors import TransientError
from cimend.core.git import CIMEND, CheckoutMoved, Git, GitError, identity
from cimend.core.scratch import Scratch
from cimend.events.ci import Merge, workspace_of
from cimend_fixer.workspace import ignored_files
from cimend_fixer.workspace.trees import Commit
from cimend_fixer.workspace.worktree import TEMPORARY, GitWorktree

GIT_NETWORK_VARIABLES = ("GIT_SSL_CAINFO", "SSL_CERT_FILE", "https_proxy", "HTTPS_PROXY", "no_proxy", "NO_PROXY")
MERGE_DEPTHS = (50, 2000)  # how far back the start of a branch is looked for
# The settings and files by which a checkout's files differ from what git stores. None of them runs a program.
MIRRORED_SETTINGS = ("core.autocrlf", "core.eol", "core.symlinks", "core.sparsecheckout", "core.sparsecheckoutcone")
MIRRORED_FILES = ("info/exclude", "info/attributes", "info/sparse-checkout", "shallow")


@dataclass(frozen=True)
class Remote:
    url: str
    name: str
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)  # git's credentials


@dataclass(frozen=True)
class Local:
    git: Git  # with its user's configuration
    borrow: Collection[str] = ()


Origin = Remote | Local


@asynccontextmanager
async def scratch_clone(
    origin: Origin, commit: str, merge: Merge | None = None, author: str = CIMEND
) -> AsyncIterator[GitWorktree]:
    folder = Scratch("fix")
    try:
        top = folder.path.resolve()
        checkout = origin.git.directory if isinstance(origin, Local) else Path(workspace_of(origin.name))
        git = _isolated_git(top / "clone" / checkout.name, author)
        git.directory.mkdir(parents=True)
        (top / "home" / TEMPORARY).mkdir(parents=True)
        await git("init", "-q", "--template=", f"--object-format={'sha1' if len(commit) == 40 else 'sha256'}")
        if isinstance(origin, Local):
            yield await _mirror(origin, top, git, commit)
        else:
            pushed = await fetch(git, origin, commit)
            merged = merge and await _merged(git, origin, commit, merge)
            if merged and merged.tree != pushed.tree:
                yield GitWorktree(top, git, merged, merged, checkout, unmerged=pushed)
            else:
                yield GitWorktree(top, git, pushed, pushed, checkout, lacks_merge=bool(merge and not merged))
    except Exception:
        _ensure_in_place(origin)
        raise
    else:
        _ensure_in_place(origin)
    finally:
        asyncio.get_running_loop().run_in_executor(None, folder.remove)  # in the background


def _ensure_in_place(origin: Origin) -> None:
    """A clone uses its checkout's objects and dependencies, so once that has moved, no error or verdict is true."""
    if isinstance(origin, Local) and not (origin.git.directory / ".git").exists():
        raise CheckoutMoved(origin.git.directory) from None


async def fetch(git: Git, origin: Remote, commit: str, depth: int = 1) -> Commit:
    try:
        options = ("-q", f"--depth={depth}", "--no-tags", "--no-auto-gc")
        await git.with_environment(**origin.environment)("fetch", *options, origin.url, commit)
    except GitError as error:
        raise TransientError(str(error)) from None
    return Commit(commit, await git("rev-parse", f"{commit}^{{tree}}"))


async def fetch_history(git: Git, origin: Origin) -> None:
    """Fetches every branch and tag, as a job does whose checks compare with the base or read a version from a tag."""
    if isinstance(origin, Remote):
        with suppress(GitError):  # the checks show whether they can do without
            options = ("-q", "--unshallow", "--tags", "--no-auto-gc", origin.url, "+refs/heads/*:refs/remotes/origin/*")
            await git.with_environment(**origin.environment)("fetch", *options)


async def _merged(git: Git, origin: Remote, head: str, merge: Merge) -> Commit | None:
    """Fetches the merge that CI tested or, where GitHub does not have it, makes it again."""
    with suppress(TransientError):
        found = merge.commit and await fetch(git, origin, merge.commit)
        # The log is untrusted, so the commit must show that it is this merge.
        if (
            found
            and f"\nparent {merge.base}\nparent {head}\n"
            in (await git("cat-file", "commit", found.id)).partition("\n\n")[0]
        ):
            return found
    tree = await merged_tree(git, origin, merge.base, head, head)
    return Commit(await git("commit-tree", tree, "-p", merge.base, "-p", head, "-m", "Merge"), tree) if tree else None


async def merged_tree(git: Git, origin: Remote, base: str, pushed: str, head: str) -> str | None:
    """Merges `head`, which is the pushed commit or builds on it, with the base. Returns None if they conflict."""
    for depth in MERGE_DEPTHS:
        with suppress(TransientError, GitError):
            for commit in (pushed, base):
                await fetch(git, origin, commit, depth)
            return await git("merge-tree", "--write-tree", base, head)
    return None


async def _mirror(origin: Local, scratch: Path, git: Git, commit: str) -> GitWorktree:
    """Mirrors a local checkout: shares its objects, and copies its branches and tags, which checks may compare with."""
    checkout, own = origin.git, git.directory / ".git"
    places = (word for name in ("objects", *MIRRORED_FILES) for word in ("--git-path", name))
    listing, counts, refs, configured = await asyncio.gather(
        checkout("rev-parse", "--path-format=absolute", *places, f"{commit}^{{tree}}"),
        checkout("-c", "core.quotePath=false", "count-objects", "-v"),
        checkout.raw("for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags"),
        checkout.paths("config", "--list"),
    )
    objects, *files, tree = listing.split("\n")
    settings = {name: value for name, _, value in (setting.partition("\n") for setting in configured)}
    ignored, submodules, filtered = await asyncio.gather(
        ignored_files.ignored(checkout, origin.borrow),
        ignored_files.submodules(checkout),
        ignored_files.filtered(checkout, settings),
    )

    # The sandbox shows the clone where the checkout is, so the checkout's objects are reached through a link.
    (scratch / "objects").symlink_to(objects)
    (own / "objects/info/alternates").write_bytes(os.fsencode(scratch / "objects"))
    (own / "packed-refs").write_bytes(refs)
    (own / "HEAD").write_text(f"{commit}\n")
    (own / "info").mkdir(exist_ok=True)
    for name, file in zip(MIRRORED_FILES, files, strict=True):
        with suppress(FileNotFoundError):
            shutil.copyfile(file, own / name)
    with (own / "info/exclude").open("ab") as excludes:  # the user's own configuration may be what ignores them
        excludes.writelines(os.fsencode(f"\n{ignored_files.as_pattern(path)}") for path in ignored)
    for name in (name for name in MIRRORED_SETTINGS if name in settings):
        await git("config", name, settings[name] or "true")

    further = [Path(line.removeprefix("alternate: ")) for line in counts.split("\n") if line.startswith("alternate: ")]
    stores = {scratch / "objects": Path(objects)} | {path: path for path in further}
    base = Commit(commit, tree)
    return GitWorktree(
        scratch, git, base, base, checkout.directory, [*ignored, *submodules, *filtered], filtered, object_stores=stores
    )


def _isolated_git(directory: Path, author: str) -> Git:
    """Returns a git that reads no user or system configuration, and has none of this process's secrets."""
    return Git(
        directory,
        {
            "PATH": os.environ.get("PATH", os.defpath),
            **{name: os.environ[name] for name in GIT_NETWORK_VARIABLES if name in os.environ},
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            **identity(author),
        },
    )
