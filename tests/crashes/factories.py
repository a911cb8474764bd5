"""Random kills of a real `up`, of its Prefect server and of its flow processes."""

from contextlib import suppress
from random import Random

import psutil

from tests.crashes import script
from tests.crashes.chance import Chance
from tests.crashes.tally import Tally, footprint
from tests.crashes.trial import family, progress
from tests.support.factory import FLOWS, SERVER
from tests.support.waiting import alive, eventually, kill, started_with

KILLS_PER_RUN = 16
FLOW, UP, ALL = "a flow process", "up", "up, its server and its flow processes"


class Assassin:
    def __init__(self, factory, victims, tally):
        self._factory, self.victims, self._tally, self.family = factory, victims, tally, []

    def strike(self):
        with suppress(psutil.NoSuchProcess):
            if not (self._kill_flow() if self.victims[-1] == FLOW else self._kill_up()):
                return False
            self._tally.kills[self.victims.pop()] += 1
            return True
        return False

    def _kill_flow(self):
        fork_server, *_ = started_with(FLOWS, self._factory.processes())
        for flow in alive(fork_server.children())[:1]:
            self.family += family(flow)
            kill([flow])
            return True
        return False

    def _kill_up(self):
        everything = self._factory.processes()
        others = started_with(SERVER, everything) + started_with(FLOWS, everything)
        kill(everything[:1] + (others if self.victims[-1] == ALL else []))
        self._tally.add_survivors(everything)
        self._factory.process.wait()
        self._factory.up()
        return True


def at_random_in(factory, victims, seed, usual):
    tally, random = Tally(), Random(seed)
    assassin = Assassin(factory, random.sample(victims, len(victims)), tally)
    factory.server.answer = script.answer
    while assassin.victims:
        kills = min(len(assassin.victims), KILLS_PER_RUN)
        # Under Prefect a step takes longer, and a flow process has a start and an end of its own.
        chance = Chance(random, kills, usual.facts, 4 * usual.seconds_per_fact)
        factory.server.completed.clear()
        job = factory.job(script.FILES).start()
        while not job.ledger.row(job.id).tidied:
            _move_on(job, chance, assassin)
        job.until(job.is_at_rest)
        found = footprint(factory.home, job.id, job.repo)
        tally.add(factory.home, job.id, found, usual.footprint, factory.server.completed)
    tally.add_survivors(assassin.family)
    assert factory.cli("reconcile").returncode == 0
    return tally


def _move_on(job, chance, assassin):
    facts = len(job.run.events)

    def moved():
        chance.strike(progress(job.run), assassin.strike)
        if asking := job.run.asking:
            assert asking.topic in ("spec", "merge"), asking.text
            job.decide(asking.topic)
        return len(job.run.events) > facts or job.ledger.row(job.id).tidied

    eventually(moved, lambda: f"{job.run.events[-3:]}\n{job.state}\n{job.factory.output}")
