"""The long campaign: python -m tests.simulation [RUNS] [--first SEED] [--ledger-every N]"""

import argparse
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from darkfactory.ledger.runs import Ledger
from tests.simulation.records import InLedger, InMemory
from tests.simulation.simulation import Simulation

BATCH = 500


def play(seeds, ledger_every):
    counts, began = Counter(), time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        in_ledger = partial(InLedger, Ledger(Path(folder) / "ledger.db"))
        for seed in seeds:
            stored = seed % ledger_every == 0
            counts.update({"runs": 1, "runs in the ledger": stored})
            try:
                counts += Simulation(seed, in_ledger if stored else InMemory).play()
            except Exception as error:
                counts["FAILED"] += 1
                print(f"Seed {seed}: {traceback.format_exception_only(error)[-1].strip()}", flush=True)
    return counts + Counter({"CPU seconds": time.process_time() - began})


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("runs", type=int, nargs="?", default=100_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--ledger-every", type=int, default=100)
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.runs)
    batches = [seeds[at : at + BATCH] for at in range(0, len(seeds), BATCH)]
    with ProcessPoolExecutor() as pool:
        counts = sum(pool.map(partial(play, ledger_every=options.ledger_every), batches), Counter())
    for name, count in sorted(counts.items()):
        print(f"{count:>12,.0f}  {name}")
    sys.exit(bool(counts["FAILED"]))


if __name__ == "__main__":
    main()
