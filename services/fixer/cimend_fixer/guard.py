"""What no fix may do, however well it makes the checks pass."""

import posixpath
from collections.abc import Collection, Iterator, Sequence

from pathspec import GitIgnoreSpec

from cimend import policy
from cimend.logs.redact import credentials
from cimend_fixer import manifests, weakening
from cimend_fixer.changes import LINK, Change

ALWAYS_PROTECTED = GitIgnoreSpec.from_lines(
    [
        "/.github/",
        "/.circleci/",
        "/.buildkite/",
        "/.gitlab/",
        "/.ci/",
        "/.husky/",
        "jenkinsfile*",
        "*.jenkinsfile",
        ".gitlab-ci.yml",
        ".travis.yml",
        "azure-pipelines.yml",
        "bitbucket-pipelines.yml",
        "codeowners",
        ".gitattributes",
        ".gitmodules",
        policy.FILE,
    ]
)


def refusals(changes: Sequence[Change], limits: policy.Policy, scripts: Collection[str] = ()) -> Iterator[str]:
    if len(changes) > limits.max_changed_files:
        yield f"it changes {len(changes)} files, and max_changed_files is {limits.max_changed_files}"
    if (lines := sum(change.lines for change in changes)) > limits.max_changed_lines:
        yield f"it changes {lines} lines, and max_changed_lines is {limits.max_changed_lines}"
    protected = GitIgnoreSpec.from_lines(limits.protected_paths)
    for change in changes:
        # In lower case, since some file systems ignore the difference.
        if ALWAYS_PROTECTED.match_file(change.path.lower()) or protected.match_file(change.path):
            yield f"{change.path} is protected"
        if posixpath.basename(change.path) in scripts:
            yield f"{change.path} is the check itself"
        for rule in (manifests.oversteps, adds_secret, adds_binary, links_out, *weakening.RULES):
            if offence := rule(change):
                yield f"it {offence} in {change.path}"


def adds_secret(change: Change) -> str | None:
    # A formatter may move a credential that was there already.
    return "adds a secret" if credentials(change.after or "") - credentials(change.before or "") else None


def adds_binary(change: Change) -> str | None:
    return "adds binary content" if "\0" in (change.after or "") else None


def links_out(change: Change) -> str | None:
    if change.mode != LINK or change.after is None:
        return None
    target = posixpath.normpath(posixpath.join(posixpath.dirname(change.path), change.after))
    return "links out of the tree" if target.split("/")[0] in ("", "..", ".git") else None
