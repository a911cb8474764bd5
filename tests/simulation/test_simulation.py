from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import accumulate

import pytest

from darkfactory.core.facts import Said
from darkfactory.core.fold import fold, refold
from darkfactory.ledger.runs import Ledger
from tests.simulation.planted import BUGS, planted
from tests.simulation.records import InLedger, InMemory
from tests.simulation.simulation import Broken, Simulation


@pytest.fixture
def in_ledger(tmp_path):
    return partial(InLedger, Ledger(tmp_path / "ledger.db"))


def test_the_invariants_hold_and_every_run_ends():
    counts = sum((Simulation(seed).play() for seed in range(300)), Counter())
    assert min(counts[name] for name in ("merged", "crashes", "foreign pushes", "late results refused")) > 100


def test_a_seed_tells_the_same_story_in_the_ledger(in_ledger):
    for seed in range(5):
        simulations = Simulation(seed), Simulation(seed, in_ledger)
        assert simulations[0].play() == simulations[1].play()
        in_memory, stored = ([event.fact for event in each.run.events] for each in simulations)
        assert in_memory == stored


def test_going_on_from_a_snapshot_equals_a_whole_fold_and_leaves_that_snapshot_alone():
    for seed in range(10):
        (simulation := Simulation(seed)).play()
        run_id, events = simulation.run.id, simulation.run.events
        beginnings = [events[:count] for count in range(1, len(events) + 1)]
        snapshots = list(accumulate(beginnings[1:], refold, initial=fold(run_id, beginnings[0])))
        assert snapshots == [fold(run_id, each) for each in beginnings]
        uncommitted = fold(run_id, [*events[:-1], replace(events[-1], fact=Said(text="Lost."))])
        assert refold(uncommitted, events) == snapshots[-1]


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: f"{bug.invariant}: {bug.effect}")
def test_a_planted_bug_is_caught(bug, in_ledger):
    with planted(bug):
        for seed in range(500):
            try:
                Simulation(seed, in_ledger if bug.needs_ledger else InMemory).play()
            except Broken as broken:
                if broken.invariant == bug.invariant:
                    return
    pytest.fail("The simulation did not notice.")
