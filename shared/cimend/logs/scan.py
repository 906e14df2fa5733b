"""One pass over a log: its steps, and the lines that the rules match and that the step did not survive."""

from dataclasses import dataclass

from cimend.events.repository_settings import Rule
from cimend.logs import prefixes, ranker, steps, survived
from cimend.logs.hits import Finder, Hit
from cimend.logs.rules import rulebook
from cimend.logs.shapes import Baseline
from cimend.logs.text import Log


@dataclass(frozen=True)
class Known:
    """What the caller knows beyond the log."""

    command: str = ""
    failing_line: int | None = None  # any line of the failing step
    baseline: Log | None = None  # of the same job, when it last passed
    rules: tuple[Rule, ...] = ()  # the repository's own
    # For measuring the reader on what it has never seen:
    without: frozenset[str] = frozenset()  # the tools whose rules are switched off
    weights: ranker.Weights | None = None


@dataclass(frozen=True)
class Scan:
    log: Log  # without prefixes
    layout: steps.Layout
    baseline: Baseline
    command: str
    finder: Finder
    hits: list[Hit]
    flaky_tests: tuple[str, ...]

    def candidates(self) -> list[ranker.Candidate]:
        return ranker.candidates(self.log, self.layout, self.hits, self.baseline, self.finder.is_noise)


def scan(log: Log, known: Known) -> Scan:
    layout = steps.lay_out(log, known.failing_line)
    command = known.command or layout.failing.command
    names = prefixes.of(log, layout.failing)
    log, baseline = prefixes.without(log, names), Baseline(known.baseline and prefixes.without(known.baseline, names))
    finder = Finder(log, rulebook(known.rules), layout, command, baseline, known.without)
    hits, flaky_tests = survived.without_flakes(log, layout, finder.hits())
    return Scan(log, survived.narrowed(log, layout, hits), baseline, command, finder, hits, flaky_tests)
