"""A file's path without the folder in which a CI provider checks the repository out."""

import re

_WORKSPACE = re.compile(
    r"^(?:file://)?(?:(?:/home/runner/work|/Users/runner/work|/__w|[A-Z]:/a|/builds|/(?:home|Users)/travis/build)"
    r"/[^/]+/[^/]+|/github/workspace|/home/circleci/[^/]+|/.*?/workspace/[^/]+)/|^\./"
)


def in_repository(name: str) -> str:
    return _WORKSPACE.sub("", name.strip().replace("\\", "/"))
