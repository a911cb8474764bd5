import time
from dataclasses import dataclass
from functools import cache

import pytest

from tests.crashes.tally import Footprint
from tests.crashes.trial import progress, trial_on


@dataclass
class Control:
    footprint: Footprint
    facts: int
    seconds_per_fact: float


@pytest.fixture(scope="session")
def control(tmp_path_factory):
    """The same run on that forge, left in peace."""

    @cache
    def undisturbed(forge):
        with trial_on(forge, tmp_path_factory.mktemp("control") / forge) as trial:
            run = trial.finish().world.run
            seconds = time.time() - run.events[1].at
            return Control(trial.footprint(), progress(run), seconds / progress(run))

    return undisturbed
