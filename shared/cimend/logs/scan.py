"""One pass over a log: its steps, and the lines that the rules match and that the step did not survive."""

from collections.abc import Sequence
from dataclasses import dataclass

from cimend.events.repository_settings import Role, Rule
from cimend.logs import prefixes, ranker, reruns, steps, survived
from cimend.logs.hits import Finder, Hit
from cimend.logs.rules import rulebook
from cimend.logs.shapes import Baseline
from cimend.logs.text import Log
from cimend.logs.verdict import KNOWN, is_of_known_tool


@dataclass(frozen=True)
class Known:
    """What the caller knows beyond the log."""

    command: str = ""
    failing_line: int | None = None  # any line of the failing step
    baseline: Log | None = None  # of the same job, when it last passed
    rules: tuple[Rule, ...] = ()  # the repository's own
    flaky_tests: frozenset[str] = frozenset()  # that passed on a rerun, as a report says, by their names in the log
    # For measuring the reader on what it has never seen:
    without: frozenset[str] = frozenset()  # the tools whose rules are switched off
    weights: ranker.Weights | None = None


@dataclass(frozen=True)
class Scan:
    whole: Log
    log: Log  # without prefixes
    layout: steps.Layout
    baseline: Baseline
    command: str
    finder: Finder
    hits: list[Hit]
    survived: list[Hit]  # errors of known tools, after which the step went on
    flaky_tests: tuple[str, ...]
    flaky_lines: set[int]

    def crash_after(self, errors: Sequence[Hit]) -> list[int]:
        """Returns the line of a crash that ends the step, if it is apart from these errors of known tools."""
        crash = survived.last_crash(self.log, self.layout, self.hits)
        if not crash or not errors or crash[0].rule.category:
            return []
        between = (hit for hit in self.hits if errors[-1].last < hit.number < crash[0].number)
        return [crash[0].number] if any(hit.rule.role is Role.SUMMARY for hit in between) else []

    def prefix(self, number: int) -> str:
        """The package or the service that printed the line, without a replica's number."""
        return "" if self.log is self.whole else prefixes.name(self.whole.line(number), self.log.line(number))

    def is_output(self, number: int) -> bool:
        """Whether the failing step's command printed the line, and it says anything."""
        line, is_inside = self.log.line(number), number >= self.layout.failing.output
        return is_inside and bool(line) and self.layout.relevance(number) == 1 and not self.finder.is_noise(line)

    def candidates(self) -> list[ranker.Candidate]:
        found = ranker.candidates(self.log, self.layout, self.hits, self.baseline, self.finder.is_noise)
        return [each for each in found if each.number not in self.flaky_lines]


def scan(whole: Log, known: Known) -> Scan:
    layout = steps.lay_out(whole, known.failing_line)
    command = known.command or layout.failing.command
    names = prefixes.of(whole, layout.failing)
    log, baseline = prefixes.without(whole, names), Baseline(known.baseline and prefixes.without(known.baseline, names))
    finder = Finder(log, rulebook(known.rules), layout, command, baseline, known.without)
    hits = finder.hits()
    flaky_tests, flaky_lines = reruns.flakes(log, layout, hits, known.flaky_tests)
    hits = [hit for hit in hits if hit.number not in flaky_lines]
    before = [hit for hit in hits if hit.is_error and is_of_known_tool(hit) and hit.score >= KNOWN]
    layout = survived.narrowed(log, layout, hits)
    earlier = [hit for hit in before if hit.number < layout.failing.first]
    return Scan(whole, log, layout, baseline, command, finder, hits, earlier, flaky_tests, flaky_lines)
