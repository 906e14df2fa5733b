"""From scored hits to what failed: the headline, the errors, and the category."""

from collections.abc import Sequence

from cimend.events.enums import Basis, Category
from cimend.events.repository_settings import Role
from cimend.logs.hits import Hit
from cimend.logs.rules import weight_of
from cimend.logs.steps import Layout

PEERS = 0.85  # hits within this share of the best score are equally good
KNOWN = 6  # a rule of less weight is a guess, even if it has a category
LEAST_SCORE = 1.2  # which an error that the baseline has too does not reach outside the failing step
# The share of its score that a distant hit keeps; the lines that halve the rest.
FAR_ERROR, FAR_HINT, HALF_DISTANCE = 0.4, 0.25, 40
CLUSTER_GAP = 15  # lines between errors of no known tool that still belong together
CONFIDENT = 4  # the score that a known tool's error must still have after weighting by step and baseline
NEARBY = 60

# A fault of the machine or the network explains these, where it would not explain a failing test.
_EXPLAINED_BY_INFRA = (None, Category.DEPENDENCY, Category.DEPLOY, Category.CONFIG)


def is_of_known_tool(hit: Hit) -> bool:
    return hit.rule.category is not None and weight_of(hit.rule) >= KNOWN


def known_lead(hits: Sequence[Hit], layout: Layout) -> Hit | None:
    """Returns the first error of a known tool, unless some other line is a much likelier cause."""
    best = max((_headline_score(hit, layout) for hit in hits if hit.rule.role is not Role.SUMMARY), default=0)
    known = [hit for hit in hits if hit.rule.role is not Role.SUMMARY and is_of_known_tool(hit)]
    lead = max(known, key=lambda hit: hit.score, default=None)  # on a tie, the first
    return lead if lead and lead.score >= max(best * PEERS, LEAST_SCORE) else None


def _headline_score(hit: Hit, layout: Layout) -> float:
    """Lowers the score of a hit far from the step's end, since the step survived it. Known tools are exempt."""
    if is_of_known_tool(hit):
        return hit.score
    distance = abs(layout.failing.last - hit.number)
    floor = FAR_ERROR if hit.is_error else FAR_HINT
    return hit.score * (floor + (1 - floor) / (1 + distance / HALF_DISTANCE))


def cluster_of(member: Hit, hits: Sequence[Hit]) -> list[Hit]:
    """Returns the run of closely spaced hits that contains this one."""
    first = last = hits.index(member)
    while first and hits[first].number - hits[first - 1].number <= CLUSTER_GAP:
        first -= 1
    while last + 1 < len(hits) and hits[last + 1].number - hits[last].number <= CLUSTER_GAP:
        last += 1
    return list(hits[first : last + 1])


def errors_of(hits: Sequence[Hit], headline: Hit | None) -> list[Hit]:
    """The errors that known tools list in the step of the headline."""
    if not headline or not is_of_known_tool(headline):
        return []
    floor = min(headline.score * 0.6, CONFIDENT + 1)
    return [hit for hit in hits if hit.is_error and is_of_known_tool(hit) and hit.score >= floor]


def causes_of(hits: Sequence[Hit], headline: Hit | None, errors: Sequence[Hit]) -> list[Hit]:
    """Returns the hits that make up a known failure. Others vary between runs, like a download that was retried."""
    if not headline or not (errors or headline.found):
        return []
    if errors and headline.is_error and headline.rule.category is not Category.INFRA:
        return [hit for hit in errors if hit.rule.category is not Category.INFRA]
    if headline.rule.category is Category.INFRA or not headline.is_error:
        return [headline]
    return cluster_of(headline, [hit for hit in hits if hit.rule is headline.rule])


def is_passing(hits: Sequence[Hit], category: Category) -> bool:
    """Returns whether the fault is transient. A job that ran out of disk, memory or time will likely do so again."""
    faults = {hit.rule.tool for hit in hits if hit.rule.category is Category.INFRA and hit.score >= CONFIDENT / 2}
    return category is Category.INFRA and not faults & {"disk", "memory", "time-out"}


def classify(hits: Sequence[Hit], headline: Hit | None, headline_is_fault: bool) -> tuple[Category, Basis]:
    sure = [hit for hit in hits if hit.rule.category and hit.score >= CONFIDENT]
    if any(hit.rule.category is Category.SECURITY for hit in sure):
        return Category.SECURITY, Basis.KNOWN_TOOL
    category = headline.rule.category if headline else None
    was_killed = any(hit.rule.category is Category.INFRA and hit.rule.role is Role.SUMMARY for hit in sure)
    if (was_killed and not category) or (headline_is_fault and category in _EXPLAINED_BY_INFRA):
        return Category.INFRA, Basis.KNOWN_TOOL
    if not headline:
        return Category.UNKNOWN, Basis.NONE
    faults = [hit for hit in hits if hit.rule.category is Category.INFRA and hit.score >= CONFIDENT / 2]
    if (
        category in _EXPLAINED_BY_INFRA
        and not headline.rule.conclusive
        and any(abs(hit.number - headline.number) <= NEARBY for hit in faults)
    ):
        return Category.INFRA, Basis.KNOWN_TOOL
    if not category:
        near = [hit for hit in hits if hit.rule.category and hit.number >= headline.number and hit.score >= 2]
        return (
            (near[0].rule.category or Category.UNKNOWN, Basis.GENERAL_RULE) if near else (Category.UNKNOWN, Basis.NONE)
        )
    return category, Basis.KNOWN_TOOL if is_of_known_tool(
        headline
    ) and headline.score >= CONFIDENT else Basis.GENERAL_RULE
