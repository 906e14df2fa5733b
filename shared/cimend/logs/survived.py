"""Errors that the step survived, and that so cannot be why it failed."""

import re
from collections.abc import Sequence
from dataclasses import replace

from cimend.events.repository_settings import Role
from cimend.logs.hits import Hit
from cimend.logs.steps import Layout
from cimend.logs.text import Log

LABELLED = 5  # the score of a line that only calls itself an error; a crash has more
LAST_LINES, WENT_ON_LINES = 8, 20

# A shell's trace of a command, unless that only tidies up or reports.
_TRACED = re.compile(
    rb"\++ (?!(?:echo|exit|return|set|cd|rm|cat|popd|true|test|trap|kill|sleep|tail)\b|.* (?:kill|rm|stop|logs|down)\b)"
    rb"[a-z./][\w./-]*(?: [^=]|$)"
)
_GOES_ON = re.compile(rb"(?i)^\W*(?:continuing|ignor(?:ed|ing)|falling back|carrying on)\b|\(ignored\)$")
# A wrapper's own error only repeats that something in it failed.
_WRAPS = re.compile(r"(?i)exit|status|\bcode\b|fail|returned|command|process|execut|task|errors\b|test|build|compil")


def narrowed(log: Log, layout: Layout, hits: Sequence[Hit]) -> Layout:
    """If the step went on after its earlier errors, it starts where it went on, and the hits before count for less."""
    if not (start := _last_failure(log, layout, hits)):
        return layout
    narrower = replace(layout, failing=replace(layout.failing, first=start, output=start))
    for hit in hits:
        hit.score *= narrower.relevance(hit.number) / layout.relevance(hit.number)
    return narrower


def _is_trace(log: Log, number: int) -> bool:
    """A diff's added lines start in the same way, but they come below its other lines."""
    above = (log.line(number - distance) for distance in range(1, 8))
    return bool(_TRACED.match(log.line(number))) and not any(line.startswith((b"- ", b"@@", b"+++ ")) for line in above)


def last_crash(log: Log, layout: Layout, hits: Sequence[Hit]) -> tuple[Hit, list[Hit]] | None:
    """Returns the error with which the step ends, if that is more than a wrapper's, and the errors before it."""
    step = layout.failing
    inside = [hit for hit in hits if step.output <= hit.number <= step.last]
    errors = [hit for hit in inside if hit.is_error and hit.score >= LABELLED]
    if len(errors) < 2:
        return None
    *earlier, last = errors
    ending = max((hit.number for hit in inside if hit.rule.role is Role.SUMMARY), default=step.last)
    is_wrapper = not last.rule.category and (last.score <= LABELLED or _WRAPS.search(log.text(last.number)))
    return None if min(ending, step.last) - last.last > LAST_LINES or is_wrapper else (last, earlier)


def _last_failure(log: Log, layout: Layout, hits: Sequence[Hit]) -> int | None:
    """Returns where the step's last command starts, if that has an error of its own and earlier ones have too."""
    if not (crash := last_crash(log, layout, hits)):
        return None
    last, earlier = crash
    searched = range(last.number, max(earlier[0].number, last.number - 2000), -1)
    if traced := next((number for number in searched if _is_trace(log, number)), None):
        # A script that goes on after a failure may run the same tool again, on other files.
        is_same_tool = any(
            hit.rule.tool == last.rule.tool for hit in earlier if hit.number < traced and hit.rule.category
        )
        return None if is_same_tool else traced
    if last.rule.category or not earlier[-1].rule.category:
        return None
    # Without a trace, the step went on if it says so, or if it crashes long after another tool's closing summary.
    between = range(earlier[-1].last + 1, min(last.number, earlier[-1].last + 1 + WENT_ON_LINES))
    if said := next((number for number in between if _GOES_ON.search(log.line(number))), None):
        return said
    closings = [hit.number for hit in hits if hit.rule.role is Role.SUMMARY and hit.number > earlier[-1].number]
    return closings[0] + 1 if closings and last.number - closings[0] >= WENT_ON_LINES else None
