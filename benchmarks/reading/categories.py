"""How often the reader's category is right, and so what its confidence should be.

Two random samples of the public logs have model-labelled categories, by the case's id. The models that labelled them
did not see the reader's answers. Look only at the tuning sample's misses, so that the test sample stays a fair measure.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from benchmarks.reading.cases import Case
from cimend.events.enums import Basis, Category
from cimend.events.findings import Reading
from cimend.logs import confidence


def labels(sample: str) -> dict[str, Category]:
    listed = json.loads(Path(__file__).with_name(f"{sample}_categories.json").read_text("utf-8"))
    return {id: Category(name) for id, name in listed.items()}


def category_of(reading: Reading) -> Category:
    return reading.guess if reading.category is Category.UNKNOWN else reading.category


def report(cases: Sequence[Case], readings: Mapping[str, Reading]) -> Iterator[str]:
    failed = [case for case in cases if case.has_failed]
    unknown = sum(category_of(readings[case.id]) is Category.UNKNOWN for case in failed)
    yield f"The category is unknown for {unknown} of {len(failed)} failed logs ({unknown / len(failed):.1%})."
    is_right: dict[str, bool] = {}
    for sample in ("tuning", "test"):
        found = {id: category_of(readings[id]) is right for id, right in labels(sample).items() if id in readings}
        answered = [found[id] for id in found if category_of(readings[id]) is not Category.UNKNOWN]
        yield f"{sample}: {sum(found.values())}/{len(found)} right, {sum(answered)}/{len(answered)} of those given"
        is_right = is_right or found  # confidence is fitted, so it may use only the tuning sample
    by_basis = defaultdict[Basis, list[Case]](list)
    for case in failed:
        by_basis[readings[case.id].basis].append(case)
    for basis, members in by_basis.items():
        lines = [
            (line := readings[case.id].headline) and line.number in case.labelled for case in members if case.labelled
        ]
        categories = [is_right[case.id] for case in members if case.id in is_right]
        if basis is not Basis.NONE:
            said = f"{sum(map(bool, lines))}/{len(lines)} headlines and {sum(categories)}/{len(categories)} categories"
            measured = 100 * _estimate(lines) * _estimate(categories)
            yield f"{basis}: {said} right: confidence {measured:.0f}, shipped as {confidence.MEASURED[basis]}."


def _estimate(outcomes: Sequence[object]) -> float:
    """Laplace's rule, so that a few cases cannot give certainty."""
    return (sum(map(bool, outcomes)) + 1) / (len(outcomes) + 2)
