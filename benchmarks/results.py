"""What a benchmark found."""

import statistics
from dataclasses import dataclass


@dataclass(frozen=True)
class Result:
    name: str
    value: float
    target: float | None
    met: bool | None
    baseline: str  # what it stands beside, from the same run

    def __str__(self) -> str:
        verdict = "" if self.target is None else f"(target {self.target:g}, {'met' if self.met else 'NOT MET'})"
        return f"{self.name}: {self.value:g} {verdict}\n    {self.baseline}"


def at_least(name: str, value: float, target: float, baseline: str) -> Result:
    return Result(name, round(value, 3), target, value >= target, baseline)


def at_most(name: str, value: float, target: float, baseline: str) -> Result:
    return Result(name, round(value, 3), target, value <= target, baseline)


def p95(samples: list[float]) -> float:
    return statistics.quantiles(samples, n=20, method="inclusive")[-1]
