"""The rules' confidence: how often such a reading had both the right line and the right category, on labelled logs.

`python -m benchmarks.reading` measures these figures, and docs/logs.md says how.
"""

from cimend.events.enums import Basis, Category

# The log says which test fails, but not why. So only a model can be sure enough for a fix by default.
MOST_FOR_A_TEST = 70


MEASURED = {Basis.KNOWN_TOOL: 85, Basis.GENERAL_RULE: 33, Basis.GUESS: 58, Basis.NONE: 0}


def of(category: Category, basis: Basis) -> int:
    return min(MEASURED[basis], MOST_FOR_A_TEST) if category is Category.TEST else MEASURED[basis]
