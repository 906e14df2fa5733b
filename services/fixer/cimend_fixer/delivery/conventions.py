"""What a repository asks of a commit, as its files and its history show it.

The files come from the commit that failed. They are searched as text, since many of them are programs.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from cimend.forge import commits
from cimend_fixer.workspace.trees import Trees

JUDGED_COMMITS, FEWEST_COMMITS = 30, 3
HISTORY_DEPTH = 3 * JUDGED_COMMITS  # merges and bots' commits are passed over
MAX_FILES, MAX_FILE_BYTES = 200, 256 * 1024
# The strictest of commitlint's shared configurations: config-angular's for the subject, config-conventional's after it.
SUBJECT_LENGTH, LINE_LENGTH, SHORTEST_LENGTH = 72, 100, 30

_CONVENTIONAL = re.compile(r"(?:build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(?:\([^()]+\))?!?: \S")
_SIGNED_OFF = re.compile(r"(?im)^Signed-off-by: ")

_FOLDERS = (".", ".github/", ".github/workflows/")
_COMMITLINT = r"(?:\.github/)?(?:\.commitlintrc|commitlint\.config)(?:\.\w+)?"
_WORKFLOW = r"\.github/workflows/.+\.ya?ml"
_USES = r"(?im)^[ \t-]*uses: *['\"]?"
# Each sign is a pattern for a file's path, and one for what the file says.
_SIGNS_OF_CONVENTIONAL = {
    _COMMITLINT: r"conventional|angular|type-enum",  # it also enforces other styles, such as gitmoji
    r"(?:\.releaserc|release\.config|\.versionrc)(?:\.\w+)?|\.czrc|\.?cz\.(?:toml|json|yaml)|cog\.toml": "",
    r"release-please-config\.json|\.github/semantic\.ya?ml": "",
    r"package\.json": r'"(?:@commitlint/config-(?:conventional|angular)|commitizen|semantic-release)"',
    r"pyproject\.toml": r"(?m)^\[tool\.(?:commitizen|semantic_release)\b",
    r"\.pre-commit-config\.yaml": r"(?m)^[ \t-]*id: *(?:commitizen|commitlint|conventional-pre-commit)\b",
    _WORKFLOW: _USES + r"[\w.-]+/[\w.-]{0,40}(?:semantic-(?:pull|pr|release)|commitlint|conventional-(?:commit|pr))",
}
_SIGNS_OF_SIGN_OFF = {
    r"\.github/dco\.ya?ml|DCO(?:\.\w+)?": "",
    _WORKFLOW: _USES + r"[\w.-]+/[\w./-]{0,40}\bdco\b",
}


@dataclass(frozen=True)
class PastCommit:
    author: str
    parents: int
    message: str


@dataclass(frozen=True)
class Conventions:
    is_conventional: bool = False  # it follows Conventional Commits
    signs_off: bool = False
    subject_length: int = SUBJECT_LENGTH  # both lengths apply to Conventional Commits only
    line_length: int = LINE_LENGTH


def is_conventional(subject: str) -> bool:
    return bool(_CONVENTIONAL.match(subject))


def detect(files: Mapping[str, str], history: Sequence[PastCommit]) -> Conventions:
    """`history` has the newest commit first."""
    messages = [commit.message for commit in history if _is_by_a_person(commit)][:JUDGED_COMMITS]

    def most(pattern_holds: Iterable[object]) -> bool:
        return len(messages) >= FEWEST_COMMITS and 2 * sum(map(bool, pattern_holds)) > len(messages)

    def shows(signs: Mapping[str, str]) -> bool:
        return any(re.search(sign, text) for paths, sign in signs.items() for text in _texts(files, paths))

    rules = "\n".join(_texts(files, rf"{_COMMITLINT}|package\.json"))
    wants_sign_off = any(_rule(rules, name, "Signed-off-by") for name in ("signed-off-by", "trailer-exists"))
    return Conventions(
        shows(_SIGNS_OF_CONVENTIONAL) or most(map(is_conventional, messages)),
        wants_sign_off or shows(_SIGNS_OF_SIGN_OFF) or most(map(_SIGNED_OFF.search, messages)),
        _length(rules, ["header-max-length"], SUBJECT_LENGTH),
        _length(rules, ["body-max-line-length", "footer-max-line-length"], LINE_LENGTH),
    )


async def telling_files(trees: Trees) -> dict[str, str]:
    """Returns the files in which `detect` looks for signs."""
    wanted = re.compile("|".join([*_SIGNS_OF_CONVENTIONAL, *_SIGNS_OF_SIGN_OFF]))
    blobs = {}
    for entry in await trees.git.paths("ls-tree", "--long", trees.base, "--", *_FOLDERS):
        _, _, blob, size, path = entry.split(maxsplit=4)
        if wanted.fullmatch(path) and size.isdigit() and int(size) <= MAX_FILE_BYTES:
            blobs[path] = blob
    nearest = sorted(blobs, key=lambda path: path.count("/"))[:MAX_FILES]
    contents = await trees.contents({blobs[path] for path in nearest}) if nearest else {}
    return {path: contents.get(blobs[path], b"").decode(errors="replace") for path in nearest}


def _is_by_a_person(commit: PastCommit) -> bool:
    """Dependabot signs off everywhere, git words merges and reverts, and cimend must not learn from itself."""
    message = commit.message
    is_generated = message.startswith(('Revert "', commits.UNCOMMITTED, commits.UNTRACKED)) or commits.is_own(message)
    return commit.parents < 2 and not commit.author.endswith("[bot]") and not is_generated


def _texts(files: Mapping[str, str], paths: str) -> list[str]:
    return [text for path, text in files.items() if re.fullmatch(paths, path)]


def _rule(rules: str, name: str, value: str) -> str:
    """The value of a rule of commitlint's that is an error, whether in JSON, YAML or JavaScript."""
    between = r"""[\s'":,\[-]{1,200}"""
    found = re.search(between.join([name, r"(?:2|RuleConfigSeverity\.Error)", "always", f"({value})"]), rules)
    return found[1] if found else ""


def _length(rules: str, names: Sequence[str], usual: int) -> int:
    own = [int(length) for name in names if (length := _rule(rules, name, r"\d{1,6}"))]
    return max(min([usual, *own]), SHORTEST_LENGTH)
