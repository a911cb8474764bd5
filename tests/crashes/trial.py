"""One run, driven by one real process after another until it ends."""

import multiprocessing
import os
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from unittest.mock import patch

import psutil

from darkfactory.actions.executor import Driver, Host
from darkfactory.actions.home import Home
from darkfactory.actions.housekeeping import tidy
from darkfactory.actions.settings import Operator
from darkfactory.adapters.scratch import clear_abandoned
from darkfactory.core.facts import Started
from darkfactory.ledger.leases import acquire
from tests.crashes import script
from tests.crashes.tally import footprint
from tests.support.cast import SPEC
from tests.support.gitlab import GitLab
from tests.support.hosted import Hosted
from tests.support.model_server import ModelServer
from tests.support.waiting import PATIENCE_SECONDS, kill
from tests.support.world import World

# A restart would otherwise spend seconds on imports.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload([__name__, "darkfactory.ledger.runs", "darkfactory.adapters.gitlab.forge"])


def _drive(path, run_id, operator, variables):
    os.environ.update(variables)
    home = Home(path)
    lease = acquire(home.ledger.database, run_id)
    driver = Driver(home, lease, operator, Host(lambda line: None, lambda fact: None))
    driver.drive(driver.work_through)
    if (run := driver.snapshot()).outcome:
        tidy(home, run)


def family(process):
    """It is frozen first, so that it starts nothing that the list lacks."""
    process.suspend()
    return [process, *process.children(recursive=True)]


def progress(run):
    return sum(not isinstance(event.fact, Started) for event in run.events)


class Trial:
    def __init__(self, world, gitlab):
        self.world, self.gitlab = world, gitlab
        self.kills, self.family = Counter(), []
        self.variables = {"DARKFACTORY_HOME": str(world.home.path)}
        self._driver, self._lock = None, threading.Lock()

    def kill(self, label, *, children=False):
        """Returns once the driver is dead, and whether there was one. Any thread may call it."""
        with self._lock, suppress(psutil.NoSuchProcess):
            if self._driver and self._driver.status() != psutil.STATUS_ZOMBIE:
                self.family += (members := family(self._driver))
                kill(members if children else members[:1])
                self.kills[label] += 1
                return True
        return False

    def finish(self, meanwhile=lambda: None):
        """Restart the driver whenever it dies, and approve what a person would."""
        world = self.world
        operator = Operator(world.policy, world.sandbox, world.server.access, world.home.gitlab)
        while not world.home.ledger.row(world.id).tidied:
            process = _PROCESSES.Process(
                target=_drive, args=(world.home.path, world.id, operator, self.variables)
            )
            kills, deadline = self.kills.total(), time.monotonic() + PATIENCE_SECONDS
            with self._lock:
                process.start()
                self._driver = psutil.Process(process.pid)
            try:
                while process.exitcode is None:
                    assert time.monotonic() < deadline, world.run.events[-3:]
                    meanwhile()
                    process.join(0.03)
            finally:
                process.kill()
            with self._lock:
                self._driver, killed = None, self.kills.total() > kills
            assert killed or process.exitcode == 0, f"The driver ended with {process.exitcode}."
            if not killed and (asking := world.run.asking):
                assert asking.topic in ("spec", "merge"), (asking.title, asking.text, self.kills)
                world.decide("approve")
        return self

    def footprint(self):
        world, project = self.world, self.gitlab and self.world.project
        return footprint(world.home, world.id, project.repository.path if project else world.repo, project)

    def count_in(self, tally, control):
        world = self.world
        tally.kills += self.kills
        tally.add(world.home, world.id, self.footprint(), control, world.server.completed)
        tally.add_survivors(self.family)


@contextmanager
def trial_on(forge, folder):
    """`forge` is "local" or "gitlab"."""
    folder.mkdir()
    with ExitStack() as stack:
        server = stack.enter_context(ModelServer(script.answer))
        if gitlab := stack.enter_context(GitLab(folder)) if forge == "gitlab" else None:
            world = Hosted(folder, None, server, gitlab)
            world.connect(merge_token=world.lead.token)
            world.host(script.FILES).start_from_issue(spec=SPEC)
        else:
            world = World(folder, None, server).start(script.FILES, request="", spec=SPEC)
        stack.enter_context(patch.dict(os.environ, DARKFACTORY_HOME=str(world.home.path)))
        stack.callback(clear_abandoned)
        yield Trial(world, gitlab)
        assert server.violations == []
