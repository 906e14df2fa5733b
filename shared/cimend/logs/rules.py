"""The rules that recognise tools' output: the built-in ones in `rules/`, and a repository's own."""

import re
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from itertools import compress, count

import msgspec

from cimend.events.repository_settings import Role, Rule
from cimend.logs import patterns

# What a problem matcher on GitHub Actions puts before a tool's own line.
_PREFIX = r"^(?:##\[(?:error|warning)\])?"


# A matcher, and the index in the rulebook of each of its patterns.
Group = tuple[Callable[[bytes], list[int]], Sequence[int]]


@dataclass(frozen=True)
class Rulebook:
    rules: Sequence[Rule]  # if two match a line, the first wins
    signal: Sequence[Group]
    noise: Sequence[Group]  # noise is a third of all lines, so it is tried only on those that match another rule

    def matching(self, line: bytes) -> list[int]:
        return sorted(_matching((*self.signal, *self.noise), line))

    def is_noise(self, line: bytes) -> bool:
        noise = _matching(self.noise, line)
        return bool(noise) and min(noise) < min(_matching(self.signal, line), default=len(self.rules))

    def scan(self, lines: Sequence[bytes]) -> Iterator[tuple[int, list[int]]]:
        """Yields each position in `lines` that matches a rule other than noise, with all its rules in order."""
        found: dict[int, list[int]] = {}
        for match, indices in self.signal:
            matches = list(map(match, lines))
            for position in compress(count(), matches):
                found.setdefault(position, []).extend(map(indices.__getitem__, matches[position]))
        return ((at, sorted(found[at] + _matching(self.noise, lines[at]))) for at in sorted(found))


def _matching(groups: Sequence[Group], line: bytes) -> list[int]:
    return [indices[found] for match, indices in groups for found in match(line)]


@lru_cache(maxsize=2048)
def expression(pattern: str) -> str:
    """Rewrites each ^ anchor to allow a line prefix. A ^ that negates a class or is escaped is left alone."""
    return re.sub(r"(?<![\[\\])\^", lambda _: _PREFIX, pattern)


@cache
def built_in() -> tuple[Rule, ...]:
    rules: list[Rule] = []
    for file in sorted((files("cimend.logs") / "rules").iterdir(), key=lambda file: file.name):
        for tool, table in tomllib.loads(file.read_text(encoding="utf-8")).items():
            shared = {"tool": tool, **{key: value for key, value in table.items() if key != "rules"}}
            rules += [msgspec.convert(shared | rule, Rule) for rule in table["rules"]]
    return tuple(rules)


@lru_cache(maxsize=64)
def _matcher(expressions: tuple[str, ...]) -> Callable[[bytes], list[int]]:
    return patterns.any_of(expressions)


@lru_cache(maxsize=64)
def rulebook(own: tuple[Rule, ...] = ()) -> Rulebook:
    rules = (*own, *built_in())

    def groups(noise: bool) -> list[Group]:
        # In one matcher, the states of anchored and floating patterns multiply: twice the time and memory.
        kinds: dict[str, list[int]] = {}
        for index, rule in enumerate(rules):
            if (rule.role is Role.NOISE) == noise:
                is_anchored = noise or rule.pattern.removeprefix("(?i)").startswith("^")
                kinds.setdefault("own" if index < len(own) else str(is_anchored), []).append(index)
        return [(_matcher(tuple(expression(rules[i].pattern) for i in kind)), kind) for kind in kinds.values()]

    return Rulebook(rules, groups(noise=False), groups(noise=True))


def weight_of(rule: Rule) -> float:
    return rule.weight or {Role.ERROR: 8, Role.HINT: 2, Role.SUMMARY: 3, Role.NOISE: 0}[rule.role]
