"""One world seen from several machines, which share the ledger and a storage and nothing else."""

import copy
import shutil
import time
from contextlib import suppress

from darkfactory.actions.home import Home
from darkfactory.ledger.leases import Lease, LeaseLost


def share(world, monkeypatch):
    monkeypatch.setenv("DARKFACTORY_STORAGE", str(world.folder / "storage"))
    world.home = on(world, "first").home
    return world


def on(world, machine):
    other = copy.copy(world)
    other.home, other.shown = Home(world.folder / machine), []
    other.home.ledger = world.home.ledger
    other.home.connect(world.home.gitlab)
    return other


def lapse(world):
    Lease(world.home.ledger.database, world.id, world.home.ledger.row(world.id).epoch).release()


def skip_time(monkeypatch, seconds):
    """The clock, as a process finds it when it thaws."""
    true_time = time.time
    monkeypatch.setattr(time, "time", lambda: true_time() + seconds)


class _OneStep(list):
    """A log that ends the lease once a step has a result."""

    def __init__(self, world):
        self._world = world

    def append(self, line):
        if not line.endswith("…") and any(each.endswith("…") for each in self):
            lapse(self._world)
        super().append(line)


def hop(world):
    """Settle with each step on a new machine, which is then lost. Returns how many it took."""
    machines = 0
    while not (world.run.asking or world.run.outcome):
        machines += 1
        machine = on(world, "passing")
        machine.shown = _OneStep(machine)
        with suppress(LeaseLost):
            machine.settle()
        shutil.rmtree(machine.home.path)
        assert machines < 60, machine.shown
    return machines
