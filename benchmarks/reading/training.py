"""Fitting the ranker's weights, so that a log's labelled lines get most of the softmax of its candidates' scores."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.reading.cases import Case
from cimend.logs import ranker, reader
from cimend.logs.scan import Known, scan

FOLDS = 10
LEAST_PROJECTS = 4  # in which a feature must occur, or it would only learn one project's habits
PENALTY, NEIGHBOURS_PENALTY = 1.0, 4.0  # on the squares of the weights
SPREAD = 0.1  # how much it counts that all labelled lines score well, and not just one
STEPS, RATE = 120, 0.06
LEAST_WEIGHT = 0.03


@dataclass(frozen=True)
class Example:
    project: str
    candidates: Sequence[ranker.Candidate]
    right: set[int]
    trust: float


def example(case: Case) -> Example:
    """Each log is seen without its tool's rules. For a log with no labels, what those rules find stands in."""
    candidates = scan(case.log, Known(without=case.own_tools)).candidates()
    if case.labelled:
        return Example(case.project, candidates, case.labelled, 1)
    reading = reader.read(case.log)
    return Example(case.project, candidates, {line.number for line in reading.evidence if reading.errors}, 0.5)


def cross_validated(examples: Sequence[Example]) -> dict[str, ranker.Weights]:
    """For each project, weights that were fitted without any of its logs."""
    projects = sorted(
        {each.project for each in examples if each.right}, key=lambda name: hashlib.sha256(name.encode()).digest()
    )
    weights: dict[str, ranker.Weights] = {}
    for fold in range(FOLDS):
        held_out = projects[fold::FOLDS]
        weights |= dict.fromkeys(held_out, fit([each for each in examples if each.project not in held_out]))
    return weights


def fit(examples: Sequence[Example]) -> ranker.Weights:
    examples = [each for each in examples if any(line.number in each.right for line in each.candidates)]
    lines = [(each, line) for each in examples for line in each.candidates]
    users = defaultdict[str, set[str]](set)
    for each, line in lines:
        for name in line.features:
            users[name].add(each.project)
    names = {name: n for n, name in enumerate(sorted(name for name in users if len(users[name]) >= LEAST_PROJECTS))}
    if not names:
        raise SystemExit(f"Training needs labelled logs of more than {LEAST_PROJECTS} projects.")
    features = np.zeros((len(lines), len(names)))
    for row, (_, line) in enumerate(lines):
        features[row, [names[name] for name in line.features if name in names]] = 1
    is_right = np.array([line.number in each.right for each, line in lines], float)
    sizes = np.array([len(each.candidates) for each in examples])
    logs = Counter(each.project for each in examples)
    importance = np.repeat([each.trust / logs[each.project] ** 0.5 for each in examples], sizes)
    penalty = np.array([NEIGHBOURS_PENALTY if name.startswith(("follows", "precedes")) else PENALTY for name in names])

    def within_log(values: np.ndarray) -> np.ndarray:
        return values / np.repeat(np.add.reduceat(values, np.cumsum(sizes) - sizes), sizes)

    weights, mean, variance = (np.zeros(len(names)) for _ in range(3))
    for step in range(1, STEPS + 1):  # Adam
        odds = np.exp(features @ weights)
        wanted = (1 - SPREAD) * within_log(odds * is_right) + SPREAD * within_log(is_right)
        gradient = features.T @ ((within_log(odds) - wanted) * importance) + penalty * weights
        mean, variance = 0.8 * mean + 0.2 * gradient, 0.99 * variance + 0.01 * gradient**2
        weights -= RATE * mean / (np.sqrt(variance / (1 - 0.99**step)) + 1e-6)
    return {
        name: round(float(weight), 2)
        for name, weight in zip(names, weights, strict=True)
        if abs(weight) >= LEAST_WEIGHT
    }
