"""`python -m bench [MEASURE ...]` prints the figures, and writes them into the manual."""

import argparse
import os
import signal
import sys
import tempfile
import time
import traceback
from contextlib import ExitStack
from pathlib import Path

import tests.conftest  # noqa: F401  clears the credentials and the Prefect profile of whoever runs this
from bench.figures import hardware, rewrite, table
from bench.lab import Lab
from bench.measures import agent, commands, orchestration, others, repository, scaling, stored, tokens
from bench.peers import MINI, OPENHANDS

PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"
MEASURES = {
    "steps": agent.steps,
    "memory": agent.memory,
    "cost": tokens.cost,
    "rework": tokens.rework,
    "idle": tokens.idle,
    "start": orchestration.start,
    "run": orchestration.run,
    "commands": commands.commands,
    "repository": repository.repository,
    "setup": repository.setup,
    "scaling": scaling.scaling,
    "others": others.others,
    "reconcile": stored.reconcile,  # last, since it leaves 10,000 runs behind
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MEASURE", help=f"Default: {', '.join(MEASURES)}.")
    parser.add_argument("--dry-run", action="store_true", help=f"Leave {PAGE.name} as it is.")
    asked = parser.parse_args()
    if unknown := [name for name in asked.names if name not in MEASURES]:
        parser.error(f"there is no measure {', '.join(unknown)}. Choose from: {', '.join(MEASURES)}.")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled once
    figures, failed = [], []
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, ExitStack() as stack:
        lab = Lab(Path(folder), stack)
        for name in [name for name in MEASURES if name in (asked.names or MEASURES)]:
            os.sync()  # or our durable commits would queue behind what the last measure wrote
            started = time.monotonic()
            try:
                found = list(MEASURES[name](lab))
            except Exception:  # the other measures are still worth having
                traceback.print_exc()
                failed.append(name)
                continue
            print(f"Measured {name} in {time.monotonic() - started:.0f} s.", file=sys.stderr)
            figures += found
            if not asked.dry_run:
                rewrite(PAGE, name, table(found) + _caveat())
                rewrite(PAGE, "machine", _machine())
    print(f"{table(figures)}{_caveat()}\n\n{_machine()}")
    if failed:
        print(f"Could not measure: {', '.join(failed)}.", file=sys.stderr)
    return bool(failed)


def _machine() -> str:
    return f"Hardware: {hardware()}. Peers: {', '.join(MINI.requirements[:1] + OPENHANDS.requirements[:1])}."


def _caveat() -> str:
    load = os.getloadavg()[0]
    busy = load > len(os.sched_getaffinity(0)) + 1
    return f"\n\nThe machine was busy (load average {load:.0f}), so any times are inflated." if busy else ""


if __name__ == "__main__":
    sys.exit(main())
