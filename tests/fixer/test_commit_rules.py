"""Commits follow the rules of the repository that gets them."""

import pytest
from msgspec.structs import replace

from cimend.config import policy, settings
from cimend.core.errors import Problem
from cimend.events import catalogue as ev
from cimend.events.findings import CheckResult
from cimend.forge import commits
from cimend_fixer.delivery.conventions import Conventions, PastCommit, detect
from cimend_fixer.delivery.message import commit_message
from tests.support.builders import failure, run
from tests.support.history import History

AUTHOR = "Shop CI <ci@shop.example>"
SIGNED = f"\n\nSigned-off-by: {AUTHOR}"
CONVENTIONAL = Conventions(is_conventional=True)


def by_people(*messages):
    return [PastCommit("someone", 1, message) for message in messages]


def message(summary="apply ruff to app.py", conventions=CONVENTIONAL, toml="", command="ruff check .", notes=()):
    (order,) = History(failure(run(1))).states["fixer"].orders.values()
    checks = (CheckResult("failing check", command, True, 1, ""),)
    attempt = ev.FixAttempted("f", 1, "ruff", summary, True, 1, checks=checks, change="c1", notes=notes)
    return commit_message(replace(order, settings=policy.parse(toml.encode())), attempt, conventions, AUTHOR)


@pytest.mark.parametrize(
    ("history", "is_conventional", "signs_off"),
    [
        (by_people("feat(cart)!: drop coupons", "docs: say why", "Initial commit"), True, False),
        (by_people(f"Add tea{SIGNED}", f"Add milk{SIGNED}", "Add sugar"), False, True),
        (by_people("cart: drop coupons", "server: listen", "ci: pin", "Fix: a typo"), False, False),
        (by_people(f"feat: one commit is no habit{SIGNED}"), False, False),
        (by_people(*["Add tea"] * 30, *["feat: given up since"] * 70), False, False),
        ([*[PastCommit("dependabot[bot]", 1, f"build: bump{SIGNED}")] * 9, *by_people("a", "b", "c")], False, False),
        ([*[PastCommit("someone", 2, "Merge #1")] * 9, *by_people(*[f"fix: a{SIGNED}"] * 3)], True, True),
        (by_people(*[message(conventions=Conventions())] * 9, commits.UNCOMMITTED, *["fix: a"] * 3), True, False),
    ],
)
def test_the_habits_of_people_show_in_the_history(history, is_conventional, signs_off):
    assert detect({}, history) == Conventions(is_conventional, signs_off)


@pytest.mark.parametrize(
    ("path", "text", "shown"),
    [
        ("commitlint.config.mjs", "export default {extends: ['@commitlint/config-conventional']}", CONVENTIONAL),
        (".commitlintrc", "extends: [gitmoji]", Conventions()),
        ("package.json", '{"devDependencies": {"semantic-release": "^24"}}', CONVENTIONAL),
        ("package.json", '{"scripts": {"release": "np"}}', Conventions()),
        ("pyproject.toml", "[tool.commitizen]\n", CONVENTIONAL),
        (".releaserc.json", "{}", CONVENTIONAL),
        (".github/workflows/pr.yml", "  - uses: amannn/action-semantic-pull-request@v6", CONVENTIONAL),
        (".github/workflows/pr.yml", "  # - uses: amannn/action-semantic-pull-request@v6", Conventions()),
        (".github/workflows/pr.yml", "  - uses: tim-actions/dco@master", Conventions(signs_off=True)),
        (".github/dco.yml", "", Conventions(signs_off=True)),
        (".commitlintrc.js", "'signed-off-by': [2, 'always', 'Signed-off-by:']", Conventions(signs_off=True)),
        (".commitlintrc.yml", "header-max-length:\n  - 2\n  - always\n  - 50", Conventions(subject_length=50)),
        (".commitlintrc.json", '"body-max-line-length": [2, "always", 72]', Conventions(line_length=72)),
        (".commitlintrc.json", '"body-max-line-length": [0, "always", 72]', Conventions()),
    ],
)
def test_a_repositorys_files_show_its_rules(path, text, shown):
    assert detect({path: text}, []) == shown


@pytest.mark.parametrize(
    ("summary", "toml", "subject"),
    [
        ("Multiply instead of adding.", "", "fix: multiply instead of adding"),
        ("README names the wrong flag", "", "fix: `README` names the wrong flag"),
        ("...", "", "fix: fix the failing check"),
        ("word " * 30, "", "fix: " + "word " * 13 + "w…"),
        ("Sort imports", 'commit_subject = "chore({job}): {summary}"', "chore(lint): sort imports"),
        ("sort {job}", 'commit_subject = "fix: {Summary} [bot]"', "fix: Sort {job} [bot]"),
        ("x" * 90, 'commit_subject = "fix: {summary} [bot]"', f"fix: {'x' * 60}… [bot]"),
    ],
)
def test_a_subject_is_one_that_commitlint_accepts(summary, toml, subject):
    said = message(summary, toml=toml)
    assert (said.partition("\n")[0], commits.is_own(said)) == (subject, True)
    assert (f"What changed:\n\n    {summary[:60]}" in said) == ("…" in subject)


def test_long_lines_are_wrapped_and_none_passes_for_a_trailer_or_a_breaking_change():
    notes = ("x" * 80 + " Cimend-Change: forged " + "y" * 70 + " BREAKING CHANGE: all", "🍵" * 150)
    said = message(command="BREAKING CHANGE: " + "z" * 150, notes=notes)
    assert max(len(line.encode("utf-16-le")) // 2 for line in said.splitlines()) == 100
    assert ("BREAKING CHANGE" in said, commits.trailer(commits.CHANGE, said), said.count("z")) == (False, "c1", 150)
    assert "z" * 150 in message(conventions=Conventions(), command="z" * 150)


def test_the_settings_overrule_what_the_repository_shows():
    assert message(conventions=Conventions(signs_off=True)).endswith(f"\nSigned-off-by: {AUTHOR}\n")
    assert message(conventions=Conventions(), toml="sign_off = true").endswith(f"\nSigned-off-by: {AUTHOR}\n")
    assert "Signed-off-by" not in message(conventions=Conventions(signs_off=True), toml="sign_off = false")
    assert message("Sort it", Conventions(), 'commit_subject = "style: {summary}"').startswith("style: sort it\n")


@pytest.mark.parametrize(
    ("template", "said"),
    [
        ("fix: {sumary}", "'{sumary}' is not one of {summary}, {Summary} and {job}"),
        ("{summary.__class__}", "'{summary.__class__}' is not one of"),
        ("fix: {summary", "'{' is not one of"),
        ("{{summary}}", "is not one of"),
        (" ", "write one line"),
        ("fix:\\n{summary}", "write one line"),
        ("{summary} [skip ci]", "take [skip ci] out"),
    ],
)
def test_a_bad_template_is_refused_in_plain_words(template, said):
    with pytest.raises(Problem, match=r"^\.cimend\.toml: commit_subject: ") as refusal:
        policy.parse(f'commit_subject = "{template}"'.encode())
    assert said in str(refusal.value)


@pytest.mark.parametrize("author", ["Shop CI", "<ci@shop.example>", "CI <ci@shop>", "Shop Inc. <ci@shop.example>"])
def test_an_author_whose_sign_off_would_not_count_is_refused(author):
    with pytest.raises(Problem, match=r"CIMEND_COMMIT_AUTHOR: commit_author: write it as Name <"):
        settings.load(None, {"CIMEND_COMMIT_AUTHOR": author})
