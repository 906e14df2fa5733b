"""The names and trailers by which cimend recognises its own commits and branches."""

import re

BRANCH_PREFIX = "cimend/fix-"
OPENING = "What failed:"  # the first line of a fix's body
# The subjects of the commits that hold a checkout's work in progress. The second is made on top of the first.
UNCOMMITTED = "Changes that were uncommitted when `cimend run` ran"
UNTRACKED = "Files that were untracked when `cimend run` ran"
FAILURE = "Cimend-Failure"  # the failure's id; in a later round, followed by "_" and the round's id
FINGERPRINT = "Cimend-Fingerprint"
CHANGE = "Cimend-Change"
BASE = "Cimend-Base"  # the commit that failed; the same for all the commits of one push
SIGN_OFF = "Signed-off-by"


def trailer(name: str, message: str) -> str | None:
    found = re.search(rf"(?m)^{name}: ([\w:]{{1,100}})$", message, re.ASCII)
    return found[1] if found else None


def is_own(message: str) -> bool:
    """Whether this is a fix, or the squash of a fix's pull request, whatever its subject's style.

    The squash of someone's pull request that got a fix has the trailers too, but begins with their own commits.
    """
    # GitHub lists the commits of a squash with a "* " before each subject.
    opens_as_a_fix = re.match(rf".*\n\n(?:\* .*\n\n)?{OPENING}\n", message.replace("\r\n", "\n"))
    return bool(opens_as_a_fix and trailer(FAILURE, message))
