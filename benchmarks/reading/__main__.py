"""`python -m benchmarks.reading FOLDER`. With --train, it also writes the ranker's weights."""

import argparse
import json
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path

from benchmarks.reading import categories, measures, training
from benchmarks.reading.cases import Case, load
from cimend.events.findings import Reading
from cimend.logs import reader
from cimend.logs.scan import Known


def main() -> None:
    parser = argparse.ArgumentParser(description="Measures the log reader on a folder of labelled logs.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--train", action="store_true", help="fit the ranker on all of them, and write its weights")
    parser.add_argument("--misses", choices=measures.NAMES, help="list the misses with each tool's rules off")
    options = parser.parse_args()

    cases = load(options.folder)
    examples = [training.example(case) for case in cases]
    if options.train:
        weights = json.dumps(training.fit(examples), indent=0)
        Path(str(files("cimend.logs") / "weights.json")).write_text(f"{weights}\n", "utf-8")
    held_out = training.cross_validated(examples)
    settings: dict[str, Callable[[Case], Known]] = {
        "own rules off, cross-validated": lambda case: Known(without=case.own_tools, weights=held_out[case.project]),
        "all rules, cross-validated": lambda case: Known(weights=held_out[case.project]),
        "as shipped": lambda case: Known(),
    }
    print(f"{'':32}", *(f"{name:>9}" for name in measures.NAMES))
    for position, (name, known) in enumerate(settings.items()):
        found = list(measures.results(cases, partial(_read, known)))
        averages = (measures.average(found, measure) for measure in measures.NAMES)
        print(f"{name:32}", *(f"{'-' if value is None else f'{value:.3f}':>9}" for value in averages))
        for result in found if position == 0 else ():
            if result.measure == options.misses and result.value < 1:
                print(f"    {result.value:.2f}", *(case.id for case in result.cases))
    readings = {case.id: reader.read(case.log, Known(weights=held_out.get(case.project))) for case in cases}
    print(*categories.report(cases, readings), sep="\n")


def _read(known: Callable[[Case], Known], case: Case, budget: int) -> Reading:
    return reader.read(case.log, known(case), budget)


main()
