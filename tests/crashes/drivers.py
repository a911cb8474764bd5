"""The two campaigns against driver processes."""

import itertools
from functools import partial
from random import Random

from tests.crashes.ambush import ambushed
from tests.crashes.chance import Chance
from tests.crashes.tally import Tally
from tests.crashes.trial import progress, trial_on

KILLS_PER_RUN = 12


def around_every_effect(forge, folder, control):
    tally, expected = Tally(), control(forge).footprint
    with trial_on(forge, folder / forge) as trial, ambushed(trial) as watch:
        trial.finish(watch).count_in(tally, expected)
    return tally


def at_random(forges, kills, seed, folder, control):
    tally, random = Tally(), Random(seed)
    for number, forge in enumerate(itertools.cycle(forges)):
        if not (left := kills - tally.kills.total()):
            break
        usual = control(forge)
        chance = Chance(random, min(left, KILLS_PER_RUN), usual.facts, 2 * usual.seconds_per_fact)
        with trial_on(forge, folder / str(number)) as trial:
            trial.finish(partial(_strike, trial, chance)).count_in(tally, usual.footprint)
    return tally


def _strike(trial, chance):
    # A git that is killed in a person's own repository may leave a lock there, which only they may remove.
    children = bool(trial.gitlab) and trial.kills.total() % 2 == 0
    label = "a driver and all that it had started" if children else "a driver"
    chance.strike(progress(trial.world.run), partial(trial.kill, label, children=children))
