import re
import tomllib
from importlib.resources import files

import pytest

from cimend.config import policy, tomlfile
from cimend.core.errors import Problem
from cimend.events.repository_settings import RepositorySettings
from cimend.logs import rule_checks, rules
from tests.support.logs import read

RULES = rules.built_in()


@pytest.mark.parametrize("rule", RULES, ids=[f"{rule.tool} {n}" for n, rule in enumerate(RULES)])
def test_every_rule_speaks_for_its_example(rule):
    assert rule.example, "give this rule an example"
    assert rule_checks.matches_example(rule), f"{rule.pattern!r} does not match its example"
    if rule.category and rule.role == "error":
        assert read(rule.example.encode()).category == rule.category


@pytest.mark.parametrize(
    "file", sorted((files("cimend.logs") / "rules").iterdir(), key=str), ids=lambda file: file.name
)
def test_built_in_rules_have_only_known_keys_and_groups_and_patterns_that_re2_takes(file):
    for tool, table in tomllib.loads(file.read_text("utf-8")).items():
        shared = {"tool": tool} | {key: value for key, value in table.items() if key != "rules"}
        where = f"{file.name}, [{tool}]"
        found = tomlfile.convert({"rules": [shared | rule for rule in table["rules"]]}, RepositorySettings, where)
        rule_checks.check_rules(found.rules, where)
        assert set(re.findall(r"\(\?P<(\w+)>", str(table))) <= {"file", "line", "code", "message", "test", "suite"}, (
            where
        )


OWN = b"""
[[rules]]
tool = "spelling"
category = "lint"
pattern = '^(?P<file>\\S+)@(?P<line>\\d+) typo: (?P<message>.+)'
example = "a.md@3 typo: teh"
"""


def test_a_repository_adds_its_own():
    own = policy.parse(OWN).rules
    rule_checks.check_rules(own, policy.FILE)
    reading = read("checking\ndocs/a.md@7 typo: recieve\nfinished", rules=own)
    assert (reading.category, reading.tools, reading.summary) == (
        "lint",
        ("spelling",),
        "docs/a.md:7: recieve",
    )


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (OWN.replace(b"typo: (", b"typo: (("), r"rules\[0\].pattern: missing \)"),
        (OWN.replace(b"a.md@3", b"a.md 3"), r"rules\[0\]: it does not match its example"),
    ],
)
def test_a_broken_rule_is_named(broken, message):
    with pytest.raises(Problem, match=f"^.cimend.toml: {message}"):
        rule_checks.check_rules(policy.parse(broken).rules, policy.FILE)
