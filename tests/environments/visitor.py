"""A run that has reached acceptance, without the cost of getting there."""

from concurrent.futures import ThreadPoolExecutor

from pydantic import TypeAdapter

from darkfactory.actions.context import Context
from darkfactory.actions.environments import environment
from darkfactory.actions.intake import new_run_id
from darkfactory.actions.settings import Operator
from darkfactory.adapters.environments.settings import EnvironmentSettings
from darkfactory.adapters.stop import Stop
from darkfactory.core.actions import Replay, Step
from darkfactory.core.config import Config
from darkfactory.core.drafts import Draft
from darkfactory.core.facts import Requested
from darkfactory.core.policy import Policy
from darkfactory.core.sources import GITLAB, Source
from darkfactory.ledger.leases import acquire
from tests.support.waiting import eventually


def environments(**settings):
    return TypeAdapter(dict[str, EnvironmentSettings]).validate_python(settings)


class Visitor:
    def __init__(self, site, files=None, *, actors=(), **settings):
        world, project, self.id = site.world, site.world.project, new_run_id()
        self.world, self.site, self.stop, self.shown = world, site, Stop(), []
        self.base = project.branches()["main"]
        self.head = project.push(world.bot, self.id, {"index.html": self.id} | (files or {}))
        place = {"repo": GITLAB + project.web_url, "project": project.path}
        source = Source(**place, name="greeter", branch="main", commit=self.base)
        world.home.ledger.create(self.id, Requested(request="Greet", sources=[source]))
        world.home.forge(source.repo).fetch(self.id)
        self.run = world.home.ledger.snapshot(self.id)
        self.run.draft = Draft.model_construct(config=Config(uat={"health": "/health", "actors": actors}))
        self.run.head, self.run.policy = self.head, Policy(startup_seconds=0.01)
        self.settings, self.scenarios, self.lease = site.settings(**settings), (), None
        self.restart()

    def restart(self):
        if self.lease:
            self.lease.release()
        self.lease = acquire(self.world.home.ledger.database, self.id)

    def open(self):
        world = self.world
        chosen = environments(uat=self.settings)
        operator = Operator(world.policy, world.sandbox, world.server.access, world.home.gitlab, chosen)
        step, stop = Step(Replay(self.scenarios, ""), "", ""), self.stop
        return environment(
            Context(
                world.home,
                operator,
                self.lease,
                self.run,
                step,
                stop,
                stop.check,
                None,
                None,
                self.shown.append,
            )
        )

    def visit(self):
        """The commit that it found there."""
        with self.open() as place, place.fresh("clean") as self.application:
            return self.site.commit

    def waits(self, words):
        """Start a visit in the background, and return its future once it has said `words`."""
        self.shown.clear()
        pool = ThreadPoolExecutor(1)
        self.visiting = pool.submit(self.visit)
        pool.shutdown(wait=False)
        self.says(words)
        return self.visiting

    def says(self, words):
        eventually(lambda: any(words in line for line in self.shown) or self.visiting.done())
        assert not self.visiting.done(), (self.shown, self.visiting.exception())
