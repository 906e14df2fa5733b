"""What the rules make of a log."""

import re
import tomllib
from functools import cache
from importlib.resources import files

import msgspec

from cimend.events.findings import Line, Location, Reading
from cimend.events.vocabulary import Category
from cimend.logs import patterns
from cimend.logs.text import Log
from cimend.values import Value, derive_id

BUDGET = 8000
_ALARM = re.compile(rb"error|fail|exception|panic|fatal", re.IGNORECASE)


class Rule(Value):
    tool: str
    category: Category
    pattern: str
    then: str | None = None  # the next line must match too


@cache
def _rules() -> tuple[list[Rule], patterns.PatternSet]:
    table = tomllib.loads((files("cimend.logs") / "rules/linters.toml").read_text(encoding="utf-8"))
    rules = msgspec.convert(table["rules"], list[Rule])
    return rules, patterns.PatternSet([rule.pattern for rule in rules])


def read(log: Log, *, command: str = "", budget: int = BUDGET) -> Reading:
    rules, candidates = _rules()
    lines = [line[:2000] for line in log.lines()]
    hits: list[tuple[int, Rule, dict[str, str]]] = []
    for number, line in enumerate(lines, 1):
        for rule in (rules[index] for index in candidates.matching(line)):
            matches = [patterns.compile(rule.pattern).search(line)]
            if rule.then:
                matches.append(patterns.compile(rule.then).search(b"".join(lines[number : number + 1])))
            if all(matches):
                hits.append(
                    (number, rule, {k: v for m in matches if m for k, v in patterns.fields(m).items()})
                )
                break

    numbers = [number for number, _, _ in hits]
    numbers = numbers or [number for number, line in enumerate(lines, 1) if _ALARM.search(line)]
    numbers = numbers or [number for number, line in enumerate(lines, 1) if line][-1:]
    evidence = tuple(Line(n, lines[n - 1].decode(errors="ignore")[:400]) for n in numbers[:10])
    keys = {(found.get("file"), found.get("test"), found.get("message")) for _, _, found in hits}
    material = sorted(map(str, keys)) or sorted({re.sub(r"\d+", "0", line.text) for line in evidence})
    excerpt = []
    for number in numbers:
        budget -= sum(len(line) + 1 for line in lines[number - 1 : number + 5])
        if budget < 0:
            break
        excerpt.append((number, min(number + 5, len(lines))))
    category = hits[0][1].category if hits else Category.UNKNOWN
    return Reading(
        fingerprint=f"0:{derive_id(*material)}",
        headline=evidence[0] if evidence else None,
        excerpt=tuple(excerpt),
        evidence=evidence,
        category=category,
        confidence={Category.LINT: 95, Category.TEST: 70}.get(category, 0),
        tools=tuple(dict.fromkeys(rule.tool for _, rule, _ in hits)),
        summary=evidence[0].text if evidence else (log.unreadable or "").capitalize(),
        errors=len(hits),
        failed_tests=tuple(dict.fromkeys(found["test"] for _, _, found in hits if "test" in found))[:200],
        locations=tuple(
            Location(found["file"], int(found["line"]) if "line" in found else None)
            for _, _, found in hits
            if "file" in found
        )[:200],
    )
