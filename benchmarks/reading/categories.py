"""How often the reader's category is right, and so what its confidence should be.

categories.json has model-labelled categories for a random sample of the public logs, by the case's id. The model that
labelled them did not see the reader's answers.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from benchmarks.reading.cases import Case
from cimend.events.enums import Basis, Category
from cimend.events.findings import Reading
from cimend.logs import confidence


def labels() -> dict[str, Category]:
    return {
        id: Category(name) for id, name in json.loads(Path(__file__).with_name("categories.json").read_text()).items()
    }


def category_of(reading: Reading) -> Category:
    return reading.guess if reading.category is Category.UNKNOWN else reading.category


def report(cases: Sequence[Case], readings: Mapping[str, Reading]) -> Iterator[str]:
    failed, right = [case for case in cases if case.has_failed], labels()
    unknown = sum(category_of(readings[case.id]) is Category.UNKNOWN for case in failed)
    yield f"The category is unknown for {unknown} of {len(failed)} failed logs ({unknown / len(failed):.1%})."
    if not (sample := [case for case in failed if case.id in right]):
        return
    is_right = {case.id: category_of(readings[case.id]) is right[case.id] for case in sample}
    answered = [id for id in is_right if category_of(readings[id]) is not Category.UNKNOWN]
    yield f"It is right for {sum(is_right.values())} of the {len(sample)} that are labelled,"
    yield f"and for {sum(is_right[id] for id in answered)} of the {len(answered)} of them to which it gives one."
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
