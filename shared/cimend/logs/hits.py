"""The lines of a log that match a rule, each scored by how likely it is to be the cause."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from cimend.events.enums import Category
from cimend.events.repository_settings import Role, Rule
from cimend.logs import patterns
from cimend.logs.rules import Rulebook, expression, weight_of
from cimend.logs.shapes import Baseline, shape
from cimend.logs.steps import Layout
from cimend.logs.text import Log

# How many of a rule's first hits, and of its last, are kept. The key is (in the failing step, of a known tool).
MAX_HITS = {(True, True): 2000, (True, False): 100, (False, True): 50, (False, False): 20}
MATCHED_BYTES = 1000
MAX_LINES_ABOVE = 300
IN_BASELINE = 0.2


@dataclass(slots=True)
class Hit:
    number: int
    rule: Rule
    score: float
    found: dict[str, str] = field(default_factory=dict)  # the rule's named groups
    last: int = 0  # the last line that the rule matched

    @property
    def is_error(self) -> bool:
        return self.rule.role is Role.ERROR


class Finder:
    def __init__(
        self,
        log: Log,
        rulebook: Rulebook,
        layout: Layout,
        command: str,
        baseline: Baseline,
        without: Collection[str] = (),
    ) -> None:
        self._without = without
        self._log, self._rulebook, self._layout, self._baseline = log, rulebook, layout, baseline
        self._command = command.encode(errors="replace")
        self._seen: dict[str, bool] = {}
        self._above: dict[str, tuple[int, dict[str, str] | None]] = {}
        self._is_noise = [rule.role is Role.NOISE for rule in rulebook.rules]

    def hits(self) -> list[Hit]:
        hits = [hit for number, rules in sorted(self._candidates()) if (hit := self._hit(number, rules))]
        # A line that repeats many times is background noise, unless a known tool reports it as an error.
        repeats = Counter(shape(self._log.line(hit.number)) for hit in hits if not hit.rule.category)
        for hit in hits:
            line = self._log.line(hit.number)
            hit.score *= self._layout.relevance(hit.number) * (IN_BASELINE if line in self._baseline else 1)
            if not hit.rule.category and repeats[shape(line)] > 3:
                hit.score *= 0.7
        return hits

    def is_noise(self, line: bytes) -> bool:
        return self._rulebook.is_noise(line)

    def names_fault(self, number: int) -> bool:
        """Returns whether the line mentions an infrastructure fault, as a tool's error may quote a network error."""
        matching = self._rulebook.matching(self._log.line(number))
        return any(self._rulebook.rules[index].category is Category.INFRA for index in matching)

    def _candidates(self) -> Iterator[tuple[int, list[int]]]:
        """Yields line numbers with the rules that may match them, up to the limits in MAX_HITS."""
        rules, failing = self._rulebook.rules, self._layout.failing
        # Kept apart by rule, so that a flood of one kind of line cannot crowd out another.
        firsts: dict[tuple[bool, int], list[tuple[int, list[int]]]] = defaultdict(list)
        lasts: dict[tuple[bool, int], deque[tuple[int, list[int]]]] = {}
        for block in self._log.blocks:
            for position, indices in self._rulebook.scan(block.data.split(b"\n")):
                best = next((index for index in indices if self._is_on(rules[index])), None)
                if best is None or self._is_noise[best]:
                    continue
                number = block.first + position
                kind = (failing.first <= number <= failing.last, best)
                most = MAX_HITS[kind[0], rules[best].category is not None]
                if len(firsts[kind]) < most:
                    firsts[kind].append((number, indices))
                else:
                    lasts.setdefault(kind, deque(maxlen=most)).append((number, indices))
        for group in (*firsts.values(), *lasts.values()):
            yield from group

    def _is_on(self, rule: Rule) -> bool:
        if rule.tool in self._without:
            return False
        if rule.seen and rule.seen not in self._seen:
            pattern = patterns.compile(f"(?m){rule.seen}")
            texts = (self._command, *(block.data for block in self._log.blocks))
            self._seen[rule.seen] = any(map(pattern.search, texts))
        return not rule.seen or self._seen[rule.seen]

    def _hit(self, number: int, indices: list[int]) -> Hit | None:
        for rule in (self._rulebook.rules[index] for index in indices):
            if self._is_on(rule) and (hit := self._match(number, rule)):
                return None if rule.role is Role.NOISE else hit
        return None

    def _match(self, number: int, rule: Rule) -> Hit | None:
        hit = Hit(number, rule, weight_of(rule), last=number)
        following = range(number + 1, number + 1 + rule.within)
        if rule.then:
            if not (below := self._nearest(rule.then, following)):
                return None
            hit.last, hit.found = below
            if rule.nested:
                hit.found["inner"] = ".".join(self._log.text(n).strip() for n in range(number + 1, hit.last))
        if rule.above:
            if (above := self._last_above(rule.above, number)) is None:
                return None
            hit.found |= above
        for pattern in (rule.place, rule.detail):
            # Not past the next error of this kind, whose details are its own.
            if pattern and (below := self._nearest(pattern, following, stop=rule.pattern)):
                hit.last, hit.found = below[0], hit.found | below[1]
        if "(?P<" in rule.pattern and (here := self._nearest(rule.pattern, range(number, number + 1))):
            hit.found |= here[1]
        return hit

    def _last_above(self, pattern: str, number: int) -> dict[str, str] | None:
        """Finds the nearest heading above. Hits come in order, so no line is searched twice.

        A heading applies to all of an unbroken list of hits below it, however long.
        """
        searched, found = self._above.get(pattern, (0, None))
        nearest = self._nearest(pattern, range(number - 1, max(searched - 1, number - 1 - MAX_LINES_ABOVE), -1))
        found = nearest[1] if nearest else found if number - searched <= MAX_LINES_ABOVE else None
        self._above[pattern] = number, found
        return found

    def _nearest(self, pattern: str, numbers: range, stop: str = "") -> tuple[int, dict[str, str]] | None:
        compiled = patterns.compile(expression(pattern))
        for number in numbers:
            line = self._log.line(number)[:MATCHED_BYTES]
            if stop and patterns.compile(expression(stop)).search(line):
                break
            if match := compiled.search(line):
                return number, patterns.fields(match)
        return None
