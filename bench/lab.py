"""What the measures share: one real `up`, and the sessions that several of them read."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

from bench.billing import MODEL
from bench.model import Exchange, TimedModel
from bench.peers import MINI, OPENHANDS, Watch, turn
from darkfactory.actions import people
from darkfactory.core.facts import Directed
from tests.support.cast import last_heard, role_of, submit
from tests.support.factory import Factory
from tests.support.job import Job, label_of

SHORT, LONG = 50, 510
ECHOES = [f"echo step {number}" for number in range(1, LONG + 1)]
SAMPLES = 5
# Only budgets are raised: the scripted model reports no cache, so its calls seem dear.
_POLICY = {"model": MODEL, "tasks": 50, "run_usd": 1000, "task_usd": 1000, "roles": {"coder": {"turns": 600}}}


class Lab:
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder, self._stack = folder, stack

    @cached_property
    def factory(self) -> Factory:
        factory = Factory(self.folder)
        factory.server = TimedModel(lambda request: factory.casts[label_of(request)](request))
        self._stack.enter_context(factory)
        factory.env["DARKFACTORY_POLICY"] = json.dumps(_POLICY)
        return factory.up()

    def exchanges(self, job: Job, role: str = "") -> list[Exchange]:
        ours = (each for each in list(self.factory.server.exchanges) if label_of(each.request) == job.label)
        return [each for each in ours if role in ("", role_of(each.request))]

    def build(self, job: Job) -> Job:
        """Take it from its spec to the final approval."""
        job.start().decide("spec").asking("merge")
        return job

    def cancel(self, job: Job) -> None:
        """So that no measure pays for the runs of another."""
        people.direct(self.factory.home, job.id, Directed(verb="cancel", by="Pat"))
        job.outcome()

    def code(self, commands: Sequence[str], watch: Watch = lambda _: None) -> list[Exchange]:
        """Have the coder run these. `watch` is shown the process of `up` during each model call."""
        job, up = self.factory.job(), self.factory.processes()[0]
        replies = iter([*(turn("run_command", command) for command in commands), submit({"done.txt": "1\n"})])

        def answer(_: object) -> object:
            watch(up)
            return next(replies)

        job.cast.will("coder", *[answer] * (len(commands) + 1))
        self.cancel(self.build(job))
        return self.exchanges(job, "coder")

    @cached_property
    def echoes(self) -> dict[str, list[Exchange]]:
        """Each agent's model calls around the same commands."""
        sessions = {
            "ours": self.code(ECHOES),
            MINI.name: MINI.run(ECHOES).exchanges,
            OPENHANDS.name: OPENHANDS.run(ECHOES[:SHORT]).exchanges,
        }
        for name, exchanges in sessions.items():
            for number, exchange in enumerate(exchanges[1:], 1):
                require(f"step {number}" in last_heard(exchange.request), f"{name} did not run step {number}")
        return sessions

    def command_ms(self, *arguments: object, samples: int = SAMPLES) -> float:
        def run() -> None:
            done = self.factory.cli(*arguments)
            require(done.returncode == 0, f"`darkfactory {arguments[0]}` failed: {done.stderr}")

        return median_ms(run, samples)

    def in_prefect(self, *arguments: object) -> Any:
        """Call a function of `bench.in_prefect` in a process of its own."""
        command = sys.executable, "-m", "bench.in_prefect", json.dumps(arguments)
        return json.loads(output_of(*command, env=self.factory.env))


def require(holds: object, otherwise: str) -> None:
    """A figure for work that was not done would be worse than none."""
    if not holds:
        raise RuntimeError(otherwise)


def median_ms(work: Callable[[], object], samples: int = SAMPLES) -> float:
    taken = []
    for _ in range(samples):
        started = time.perf_counter()
        work()
        taken.append(1000 * (time.perf_counter() - started))
    return statistics.median(taken)


def output_of(*command: object, **options: object) -> str:
    done = subprocess.run(
        list(map(str, command)), stdin=subprocess.DEVNULL, capture_output=True, text=True, **options
    )
    require(done.returncode == 0, f"{command} failed: {done.stderr[-3000:]}")
    return done.stdout
