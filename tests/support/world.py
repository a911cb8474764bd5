"""The whole line without Prefect: the real executor, ledger, git, sandbox and SDK, and a scripted model."""

import time
from concurrent.futures import ThreadPoolExecutor

from darkfactory.actions import people
from darkfactory.actions.executor import Driver, Host
from darkfactory.actions.home import Home
from darkfactory.actions.intake import Submission, new_run_id, prepare
from darkfactory.actions.settings import Operator
from darkfactory.adapters.sandbox import SandboxSettings
from darkfactory.core.facts import Decided, Directed
from darkfactory.core.policy import Policy
from darkfactory.core.reducer import next_actions
from darkfactory.core.status import status
from darkfactory.core.story import narrate
from darkfactory.ledger.leases import acquire
from tests.support.repos import make_repo

CHECKED = 'checks = ["sh check.sh"]\n'
SERVED = CHECKED + '[uat]\nstart = "python3 -m http.server $PORT --bind 127.0.0.1"\n'
FILES = {
    "darkfactory.toml": CHECKED,
    "check.sh": 'if [ -e broken ]; then echo "it is broken"; exit 1; fi\n',
    "greeting.py": 'def greet():\n    return "Hello"\n',
    "index.html": "<h1>Hello</h1>\n",
    "README.md": "# Greeter\n",
    "CLAUDE.md": "Keep it small.\n",
}


class World:
    def __init__(self, folder, cast, server):
        self.folder, self.cast, self.server = folder, cast, server
        self.home = Home(folder / "home")
        self.policy, self.sandbox = Policy(), SandboxSettings()
        self.repo = self.id = None
        self.shown, self.environments = [], {}

    def start(self, files=None, *, policy=None, request="Greet people by name", repos=None, **submission):
        """`files` change the sample repository, which the first run makes; None leaves one out."""
        if self.repo is None:
            chosen = {path: text for path, text in (FILES | (files or {})).items() if text is not None}
            self.repo = make_repo(self.folder / "greeter", chosen)
        self.policy = Policy.model_validate(policy) if policy else self.policy
        asked = Submission(request, [str(repo) for repo in repos or [self.repo]], **submission)
        self.id = new_run_id()
        self.home.ledger.create(self.id, prepare(self.home, asked))
        return self

    def settle(self):
        """Drive the run, as a new process would, until it ends or must wait."""
        host = Host(self.shown.append, lambda fact: self.shown.append(narrate(fact)))
        operator = Operator(
            self.policy, self.sandbox, self.server.access, self.home.gitlab, self.environments
        )
        driver = Driver(self.home, acquire(self.home.ledger.database, self.id), operator, host)
        driver.drive(driver.work_through)
        return self.run

    def settle_in_background(self):
        pool = ThreadPoolExecutor(1)
        future = pool.submit(self.settle)
        pool.shutdown(wait=False)
        return future

    def until(self, topic):
        """Settle, approving the spec on the way, and return the asking that the test expects."""
        if self.settle().asking and self.run.asking.topic == "spec" != topic:
            self.decide("approve")
            self.settle()
        asking = self.run.asking
        assert asking and asking.topic == topic, (asking and asking.text, self.shown)
        return asking

    def finish(self):
        self.until("merge")
        self.decide("approve")
        assert self.settle().outcome == "merged", self.shown
        return self.run

    def decide(self, choice, text="", **more):
        decision = Decided(asking=self.run.asking.id, choice=choice, by="Pat", via="cli", text=text, **more)
        people.decide(self.home, self.id, decision)

    def direct(self, verb, text=""):
        people.direct(self.home, self.id, Directed(verb=verb, by="Pat", text=text))

    @property
    def run(self):
        return self.home.ledger.snapshot(self.id)

    @property
    def status(self):
        return status(self.run, next_actions(self.run, time.time()))

    def facts(self, kind):
        return [event.fact for event in self.run.events if isinstance(event.fact, kind)]
