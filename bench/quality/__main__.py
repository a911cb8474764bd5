"""`python -m bench.quality [CASE ...]` puts the cases to the environment's model. That costs money."""

import argparse
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import mean

from bench.figures import Figure, table
from bench.quality.case import CASES
from bench.quality.trials import Trial, deliver, review
from darkfactory.actions.operator_checks import check_operator
from darkfactory.actions.settings import Operator, operator_from_environment
from darkfactory.core.errors import InputError
from darkfactory.core.markup import one_line, printable

RATES = {"request": "Delivery rate", "bug": "Catch rate", "sound diff": "Pass rate"}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.quality", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE", help=f"Default: {', '.join(CASES)}.")
    names = parser.parse_args().names or list(CASES)
    if unknown := [name for name in names if name not in CASES]:
        parser.error(f"there is no case {', '.join(unknown)}. Choose from: {', '.join(CASES)}.")
    try:
        check_operator(operator := operator_from_environment())
    except InputError as error:
        parser.error(str(error))

    trials = []
    for trial in run(names, operator):
        trials.append(trial)
        result = {True: "ok", False: "FAILED", None: "NO VERDICT"}[trial.success]
        print(printable(f"{result}: {trial.kind}, {trial.name}: {one_line(trial.note)[:1000]}"), flush=True)
    print(f"\n{table(summary(trials))}\n\nModel: {operator.policy.model}.")
    return any(trial.success is None for trial in trials)


def run(names: Sequence[str], operator: Operator) -> Iterator[Trial]:
    for case in map(CASES.get, names):
        for trial in (partial(deliver, case), *(partial(review, case, bug) for bug in (None, *case.bugs))):
            with tempfile.TemporaryDirectory(prefix="bench-") as folder:
                yield trial(operator, Path(folder))


def summary(trials: Sequence[Trial]) -> Iterator[Figure]:
    for kind, rate in RATES.items():
        if those := [trial for trial in trials if trial.kind == kind]:
            yield Figure(f"{rate}, {len(those)} {kind}s", 100 * mean(t.success is True for t in those), "%")
            yield Figure(f"Mean cost of a {kind}", mean(trial.usd for trial in those), "USD")
            yield Figure(f"Mean time of a {kind}", mean(trial.seconds for trial in those), "s")


if __name__ == "__main__":
    sys.exit(main())
