"""Choosing the line that best explains a failure when no rule knows the tool.

Each candidate line has features: its own cues, those of its neighbours, and its place in the step. Its score is the sum
of their weights, so the features with the largest weights are the reasons for a choice.
"""

import json
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import islice

from cimend.events.repository_settings import Role
from cimend.logs import cues
from cimend.logs.hits import Hit
from cimend.logs.shapes import Baseline, shape
from cimend.logs.steps import Layout
from cimend.logs.text import Log

LAST_LINES, FIRST_LINES, MAX_HITS, MAX_SEARCHED = 50, 2, 50, 2000
NEAR, CLOSING_LINES, START_BYTES = 6, 30, 6
IN_BASELINE, ONLY_SUMS_UP = "is in the log of a run that passed", "only sums up"
# These are added to the trained weights. Few labelled logs have a baseline, and their labels take in summaries and
# retries along with the cause, so training cannot learn them.
PRIORS = {IN_BASELINE: -3.0, cues.RETRIED: -1.0, ONLY_SUMS_UP: -1.0}

Weights = Mapping[str, float]

_HAS_WORDS = re.compile(rb"[A-Za-z]{2}|[\x80-\xff]")
_OWN = (b"cimend: ", b"##[warning]cimend: ")  # what cimend says around a check is no output of the check
_LIMIT = re.compile(r"\bat most \d+|\bno\b")
_WORD = re.compile(rb"[A-Za-z][\w-]{8,}")
_LABELS = {b"AssertionError", b"Exception", b"Traceback"}


@dataclass(frozen=True, slots=True)
class Candidate:
    number: int
    features: Sequence[str]


@dataclass(frozen=True, slots=True)
class Ranked:
    number: int
    score: float
    features: Sequence[str]


@cache
def trained() -> Weights:
    return dict(json.loads((files("cimend.logs") / "weights.json").read_text("utf-8")))


def rank(candidates: Sequence[Candidate], weights: Weights) -> list[Ranked]:
    """Best first. Of two with one score, the earlier is likelier to be the cause."""
    weights = {**weights, **{name: weights.get(name, 0) + prior for name, prior in PRIORS.items()}}
    ranked = (
        Ranked(each.number, sum(weights.get(name, 0) for name in each.features), each.features) for each in candidates
    )
    return sorted(ranked, key=lambda each: (-each.score, each.number))


def reasons(chosen: Ranked, weights: Weights) -> tuple[str, ...]:
    """The limits of one measure count together, under the tightest, which comes first."""
    totals, names = defaultdict[str, float](float), dict[str, str]()
    for name in chosen.features:
        totals[names.setdefault(_LIMIT.sub("", name), name)] += weights.get(name, 0)
    return tuple(name for name in sorted(totals, key=lambda name: -totals[name])[:3] if totals[name] > 0)


def candidates(
    log: Log, layout: Layout, hits: Sequence[Hit], baseline: Baseline, is_noise: Callable[[bytes], bool]
) -> list[Candidate]:
    """The lines that some rule finds alarming, and the step's first and last. No summary is ever one of them."""
    step, by_line = layout.failing, {hit.number: hit for hit in hits}
    last = _output(log, layout, range(step.last, max(step.output, step.last - MAX_SEARCHED) - 1, -1), LAST_LINES)
    first = _output(log, layout, range(step.output, min(step.last, step.output + 20) + 1), FIRST_LINES)
    alarms = [hit for hit in hits if hit.rule.role is not Role.SUMMARY and layout.relevance(hit.number) > 0.5]
    strongest = _varied(log, sorted(alarms, key=lambda hit: (-hit.score, -hit.number)))
    numbers = sorted({*last, *first, *(hit.number for hit in (*alarms[:5], *alarms[-15:], *strongest[:MAX_HITS]))})
    view = _View(log, layout, hits, last[::-1], first)
    summaries = {hit.number for hit in hits if hit.rule.role is Role.SUMMARY}
    ending = list(islice((n for n in last if n not in summaries and not is_noise(log.line(n))), 3))
    # A step that fails with no error at all has probably taken its warnings for errors.
    is_strict = not any(hit.is_error for hit in alarms)
    has_warning = any(cues.WARNING in view.cues(number) for number in last[:10] if number not in summaries)
    found = []
    for number in numbers:
        hit, line = by_line.get(number), log.line(number)
        said = view.cues(number)
        if hit:
            is_eligible = hit.rule.role is not Role.SUMMARY
        else:
            # A line that no rule finds alarming needs a telling cue, or a place at either end of the output.
            is_at_an_end = number in ending[:1] or (number in (*first, *ending) and cues.PROGRESS not in said)
            is_telling = is_at_an_end or not cues.TELLING.isdisjoint(said)
            is_finding = cues.PLACED in said or (is_strict and cues.WARNING in said and number in last[:10])
            is_aside = cues.FRAME in said or (is_strict and has_warning and cues.INFORMATION in said) or is_noise(line)
            is_eligible = (is_finding and cues.FRAME not in said) or (is_telling and not is_aside)
        if is_eligible:
            found.append(Candidate(number, [*view.features(number, hit), *[IN_BASELINE] * (line in baseline)]))
    return found


def _varied(log: Log, hits: Sequence[Hit]) -> list[Hit]:
    """Puts repeats last, so that a flood of one kind of line does not crowd out the rest."""
    seen = Counter[bytes]()

    def repeats(hit: Hit) -> int:
        seen[key := shape(log.line(hit.number))[:24]] += 1
        return seen[key] > 3

    return sorted(hits, key=repeats)


def _output(log: Log, layout: Layout, numbers: range, most: int) -> list[int]:
    found: list[int] = []
    for number in numbers:
        if _HAS_WORDS.search(line := log.line(number)) and not line.startswith(_OWN) and layout.relevance(number) == 1:
            found.append(number)
            if len(found) == most:
                break
    return found


def _names(line: bytes) -> set[bytes]:
    return {word for word in _WORD.findall(line[:600]) if not word.islower() or not word.isalpha()} - _LABELS


def _at_most(saying: str, value: int, limits: Sequence[int]) -> list[str]:
    """One feature for each limit that holds, so that neighbouring values share most of their weight."""
    return [saying.format(f"at most {limit}" if limit else "no") for limit in limits if value <= limit]


class _View:
    def __init__(self, log: Log, layout: Layout, hits: Sequence[Hit], last: list[int], first: list[int]) -> None:
        self._log, self._layout, self._first = log, layout, first
        inside = [hit for hit in hits if layout.relevance(hit.number) == 1]
        self._errors = [hit.number for hit in inside if hit.is_error]
        self._summaries = [hit.number for hit in inside if hit.rule.role is Role.SUMMARY]
        self._alarms = [hit.number for hit in inside]
        summaries, by_line = set(self._summaries), set(self._alarms)
        self._last = [number for number in last if number not in summaries]
        self._shapes = Counter(shape(log.line(number)) for number in {*last, *(hit.number for hit in hits[-1000:])})
        ending = [(number, _names(log.line(number))) for number in last[-CLOSING_LINES:] if number in by_line]
        self._closing = {name: number for number, names in ending for name in names}
        self._common = Counter(name for hit in hits[-1000:] for name in _names(log.line(hit.number)))
        step = layout.failing
        self._sample = b"\n".join([block.data for block in log.blocks if block.first <= step.last][-2:])
        self._starts: dict[bytes, int] = {}
        self._cues: dict[int, list[str]] = {}

    def cues(self, number: int) -> list[str]:
        if number not in self._cues:
            self._cues[number] = cues.of(self._log.line(number))
        return self._cues[number]

    def features(self, number: int, hit: Hit | None) -> Iterator[str]:
        log, line = self._log, self._log.line(number)
        yield from (said := self.cues(number))
        if not cues.SUMMING_UP.isdisjoint(said) and cues.PLACED not in said:
            yield ONLY_SUMS_UP
        yield from (f"follows a line that {cue}" for cue in self.cues(number - 1))
        yield from (f"precedes a line that {cue}" for cue in self.cues(number + 1))
        yield "has no alarming word" if not hit else "looks like an error" if hit.is_error else "has an alarming word"
        if hit and hit.rule.category:
            yield "looks like a known kind of fault"
        yield from _at_most("has {} characters", len(line), (15, 40, 100, 250))
        yield from _at_most("has {} look-alikes", self._shapes[shape(line)] - 1, (0, 1, 3, 10))
        yield from _at_most("starts like {} other lines", self._alike(line), (0, 5, 30, 150))
        successes = sum(cues.SUCCESS in self.cues(other) for other in range(number + 1, number + 2 * NEAR, 2))
        yield from _at_most("has {} successes just below it", successes, (0, 2))
        following = log.line(number + 1)
        if len(following) - len(following.lstrip()) > len(line) - len(line.lstrip()):
            yield "heads an indented block"
        if self._layout.relevance(number) < 1:
            yield "is in a later step that failed too"
            return
        above = b" ".join(map(log.line, range(number - 2, number + 1)))
        if any(self._closing.get(name, 0) > number + NEAR and self._common[name] <= 8 for name in _names(above)):
            yield "is about something that the step names again as it ends"
        yield from self._place(number)

    def _alike(self, line: bytes) -> int:
        """What a step prints all the time, such as an application's log, is not why it failed."""
        indent = len(line) - len(line.lstrip())
        if (start := line[: indent + START_BYTES]) not in self._starts:
            self._starts[start] = self._sample.count(b"\n" + start) - 1
        return self._starts[start]

    def _place(self, number: int) -> Iterator[str]:
        is_near_end = self._last and number >= self._last[0]
        after = (
            len(self._last) - bisect_right(self._last, number) if is_near_end else self._layout.failing.last - number
        )
        yield from _at_most("has {} lines of output after it", after, (0, 2, 5, 12, 30, 60, 150, 400, 1200))
        if number in self._first:
            yield "opens the step's output"
        errors, alarms, summaries = self._errors, self._alarms, self._summaries
        before, later = bisect_left(errors, number), len(errors) - bisect_right(errors, number)
        yield from _at_most("has {} errors before it", before, (0, 2, 10))
        yield from _at_most("has {} errors after it", later, (0, 2, 10))
        if before and number - errors[before - 1] <= 2 * NEAR:
            yield "comes soon after another error"
        if later and errors[-later] - number <= 2 * NEAR:
            yield "comes shortly before another error"
        nearby = bisect_right(alarms, number + NEAR) - bisect_left(alarms, number - NEAR)
        yield from _at_most("is among {} alarming lines", nearby, (0, 1, 3, 6))
        index = bisect_left(summaries, number)
        if index and number - summaries[index - 1] <= NEAR:
            yield "comes soon after a summary of failures"
        if index:
            yield "comes after a summary of failures"
        if index < len(summaries) - 1:
            yield from _at_most("has {} lines before the next summary", summaries[index] - number, (3, 10, 40))
