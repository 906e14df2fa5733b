"""Checking a rule before it is used."""

from collections.abc import Sequence

from cimend.core.errors import Problem
from cimend.events.repository_settings import Role, Rule
from cimend.logs import patterns, steps
from cimend.logs.hits import Finder
from cimend.logs.rules import expression, rulebook
from cimend.logs.shapes import Baseline
from cimend.logs.text import clean


def check_rules(rules: Sequence[Rule], source: str) -> None:
    """Refuse a repository's rule that cannot be compiled, or that does not match its own example."""
    for position, rule in enumerate(rules):
        for key in ("pattern", "then", "detail", "place", "above", "seen"):
            try:
                patterns.compile(expression(getattr(rule, key) or ""))
            except ValueError as error:
                raise Problem(f"{source}: rules[{position}].{key}: {error}") from None
        if rule.example and not matches_example(rule, (rule,)):
            raise Problem(f"{source}: rules[{position}]: it does not match its example")


def matches_example(rule: Rule, own: tuple[Rule, ...] = ()) -> bool:
    """Returns whether this rule, and not an earlier one, is the one that matches a line of its example."""
    log = clean(rule.example.encode())
    finder = Finder(log, rulebook(own), steps.lay_out(log), "", Baseline())
    if rule.role is Role.NOISE:
        matched = patterns.compile(expression(rule.pattern)).search(log.line(1))
        return bool(matched) and not finder.hits()
    return any(hit.rule == rule for hit in finder.hits())
