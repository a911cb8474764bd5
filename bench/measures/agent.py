"""What one agent step costs in time, and a loud command in memory."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from statistics import median

import psutil

from bench.figures import Figure
from bench.lab import ECHOES, LONG, SAMPLES, SHORT, Lab, require
from bench.model import Exchange, gaps
from bench.peers import MINI, OPENHANDS, Watch
from tests.support.cast import last_heard

LOUD = "yes 'a line of output from a very loud build' | head -c 200000000; echo all-was-written"


def steps(lab: Lab) -> Iterator[Figure]:
    long = {name: gaps(exchanges) for name, exchanges in lab.echoes.items()}
    # Fifty steps take a third of a second, which one hiccup of the machine can spoil.
    runners = lab.code, lambda commands: MINI.run(commands).exchanges
    rounds = [[gaps(run(ECHOES[:SHORT])) for run in runners] for _ in range(SAMPLES)]
    ours, theirs = (median(chain.from_iterable(each)) for each in zip(*rounds, strict=True))
    name = "Overhead per step, 1 to 50"
    yield Figure(name, ours, "ms", (MINI.name, theirs), 0.5)
    yield Figure(name, ours, "ms", (OPENHANDS.name, median(long[OPENHANDS.name])))
    ours, theirs = (median(long[each][LONG - 20 :]) for each in ("ours", MINI.name))
    yield Figure("Overhead per step, 491 to 510", ours, "ms", (MINI.name, theirs), 0.5)


def memory(lab: Lab) -> Iterator[Figure]:
    ours = _growth(lambda watch: lab.code(["true", LOUD], watch))
    theirs = _growth(lambda watch: MINI.run(["true", LOUD], watch).exchanges)
    yield Figure("More memory under 200 MB of output", ours, "MiB", (MINI.name, theirs), most=20)


def _growth(run: Callable[[Watch], list[Exchange]]) -> float:
    """How far the loud command raised each process's peak, summed over an agent's processes."""
    readings: list[dict[int, int]] = []
    exchanges = run(lambda root: readings.append(_peaks(root)))
    require("all-was-written" in last_heard(exchanges[-1].request), "The loud command was cut short.")
    before, after = readings[-2:]
    return sum(max(peak - before.get(pid, 0), 0) for pid, peak in after.items()) / 1024


def _peaks(root: psutil.Process) -> dict[int, int]:
    """In KiB. The kernel keeps them, so no spike falls between samples."""
    peaks = {}
    for process in [root, *root.children(recursive=True)]:
        with suppress(OSError):
            if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                peaks[process.pid] = int(found[1])
    return peaks
