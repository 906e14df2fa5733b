"""Selecting the most relevant lines of a log, within a budget of characters.

Each hit has a score, called heat, that decays as it spreads to the lines around it: slowly within the hit's own block,
faster beyond it, and fastest through noise or repeats. The lines with the most heat are taken until the budget is
spent.
"""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cimend.events.findings import LineRange
from cimend.logs.hits import Hit
from cimend.logs.shapes import Baseline, shape
from cimend.logs.steps import Layout
from cimend.logs.text import Log

LINE_COST_CAP = 400
MAX_SOURCES = 400
MAX_REPEATS, SHORT = 8, 12  # lines that differ only in numbers, unless they are mere punctuation
MAX_WALKED = 20_000

HEADLINE_HEAT = 20.0
END_HEAT = 7.0
# The share of the heat that is left after each further line.
IN_BLOCK, FRAME, PAST_BLOCK = 0.992, 0.98, 0.95
ABOVE, ABOVE_HIT, ABOVE_END = 0.80, 0.90, 0.98
NOISE, REPEAT, FAMILIAR = 0.6, 0.5, 0.6
LATER_HIT = 0.97  # the decay for each later hit of the same rule: the first errors matter most

_FRAME = re.compile(rb"\s+(?:at |from |# |File \"|\d+: +0x)")
_BLOCK_GOES_ON = re.compile(
    rb"\s|E |>|[-+|#]|\d+ +[|\xe2]|Caused by"
    rb"|Expected|Actual|Received|help:|note:|\[ERROR\]|npm (?:ERR|err)"
)


@dataclass(frozen=True)
class Surroundings:
    log: Log
    layout: Layout
    baseline: Baseline
    is_noise: Callable[[bytes], bool]


def cost(log: Log, number: int) -> int:
    line = log.line(number)
    return min(len(line if line.isascii() else log.text(number)), LINE_COST_CAP) + 1


def select(around: Surroundings, hits: Sequence[Hit], headline: int | None, budget: int) -> tuple[LineRange, ...]:
    log, failing, count = around.log, around.layout.failing, around.log.count
    # (-heat, line, direction, whether still in the block, the heat to pass on, the decay beyond the block)
    frontier: list[tuple[float, int, int, bool, float, float]] = []

    def offer(heat: float, number: int, direction: int, in_block: bool, decay: float) -> None:
        if 1 <= number <= count:
            heapq.heappush(frontier, (-heat, number, direction, in_block, heat, decay))

    def source(heat: float, number: int) -> None:
        offer(heat, number, 1, True, PAST_BLOCK)
        offer(heat * ABOVE, number - 1, -1, False, ABOVE_HIT)

    ranks: Counter[tuple[str, str]] = Counter()
    for hit in sorted(hits, key=lambda hit: -hit.score)[:MAX_SOURCES]:
        kind = (hit.rule.tool, hit.rule.pattern)
        source(hit.score * max(LATER_HIT ** ranks[kind], 0.5), hit.number)
        ranks[kind] += 1
    if headline:
        source(HEADLINE_HEAT, headline)
    offer(END_HEAT, failing.last, -1, False, ABOVE_END)
    for step in around.layout.also_failing[:3]:
        offer(END_HEAT * 0.7, step.last, -1, False, ABOVE_END - 0.03)
    if failing.command:
        offer(END_HEAT * 0.8, failing.first, 1, False, 0.88)

    taken: dict[int, float] = {}
    walked: set[tuple[int, int]] = set()
    repeats: dict[bytes, int] = {}
    deferred: set[tuple[int, int]] = set()
    while frontier and budget > 0 and len(walked) + len(deferred) < MAX_WALKED:
        warmth, number, direction, in_block, heat, decay = heapq.heappop(frontier)
        if (number, direction) in walked:
            continue
        line = log.line(number)
        form = shape(line)
        if line and number not in taken and (number, direction) not in deferred and -warmth < HEADLINE_HEAT:
            # A low-value line is requeued at a lower priority, but most of the heat passes on to the lines beyond it.
            weight = _line_weight(around, number, line, repeats.get(form, 0))
            if weight < 1:
                deferred.add((number, direction))
                heapq.heappush(frontier, (warmth * weight, number, direction, in_block, heat * weight, decay))
                offer(heat * min(decay, 0.95), number + direction, direction, False, decay)
                continue
        walked.add((number, direction))
        if number not in taken and (len(line) <= SHORT or repeats.get(form, 0) < MAX_REPEATS):
            if (price := cost(log, number)) > budget:
                budget -= len(taken) > 0  # so that the search ends
                continue
            budget -= price
            taken[number] = -warmth
            repeats[form] = repeats.get(form, 0) + 1
        following = log.line(number + direction)
        in_block = in_block and (not following or bool(_BLOCK_GOES_ON.match(following)))
        left = 0.999 if not following else (FRAME if _FRAME.match(following) else IN_BLOCK) if in_block else decay
        offer(heat * left, number + direction, direction, in_block, decay)
    return _ranges(log, taken)


def _line_weight(around: Surroundings, number: int, line: bytes, repeats: int) -> float:
    weight = NOISE if around.is_noise(line) else 1
    weight *= REPEAT if repeats >= 3 and len(line) > SHORT else 1
    weight *= FAMILIAR if line in around.baseline else 1
    return weight * (1 if around.layout.relevance(number) > 0.5 or number == around.layout.failing.first else 0.7)


def _ranges(log: Log, taken: dict[int, float]) -> tuple[LineRange, ...]:
    runs: list[list[int]] = []
    for number in sorted(taken):
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    filled = [lines for run in runs if (lines := [number for number in run if log.line(number)])]
    filled.sort(key=lambda lines: -max(taken[number] for number in lines))
    return tuple((lines[0], lines[-1]) for lines in filled)


def numbered(log: bytes, excerpt: Sequence[LineRange]) -> str:
    """Formats an excerpt with line numbers, most relevant part first, so that truncating it loses the least."""
    lines = log.split(b"\n", max((last for _, last in excerpt), default=0))
    parts = (
        "\n".join(
            f"{n}: {line.decode(errors='replace')[:LINE_COST_CAP]}"
            for n, line in enumerate(lines[first - 1 : last], first)
        )
        for first, last in excerpt
    )
    return "\n…\n".join(parts)
