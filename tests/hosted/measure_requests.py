"""Ten runs at once on the GitLab test server, in real time and with the default pace.

    python -m tests.hosted.measure_requests

It counts the API requests that the server receives, and fails if any minute holds 100.
"""

import sys
import tempfile
import time
from bisect import bisect_left
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tests.conftest  # noqa: F401 (clears inherited credentials)
from darkfactory.actions.labelled import pick_up_issues
from darkfactory.actions.rounds import Rounds
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.core.facts import Failed
from darkfactory.core.policy import GitLabPolicy
from darkfactory.core.reducer import next_actions
from darkfactory.deployments.definitions import INTAKE_SECONDS
from tests.support.cast import Cast
from tests.support.gitlab import GitLab
from tests.support.hosted import CI, Hosted
from tests.support.model_server import ModelServer
from tests.support.world import FILES

RUNS, LIMIT, WAITING_SECONDS = 10, 100, 120


def busiest_minute(times):
    times = sorted(times)
    return max(bisect_left(times, at + 60) - index for index, at in enumerate(times))


def drive(world):
    """As the sweep does, and as a person who approves the spec by a comment."""
    approved = False
    while not (run := world.run).outcome:
        assert not world.facts(Failed), world.facts(Failed)
        if next_actions(run, time.time()).steps:
            world.settle()
        elif run.asking and run.asking.topic == "spec" and not approved:
            approved = world.issue.comment(world.dev, "@factory approve")
        time.sleep(2)


def measure(folder, cast, server, gitlab):
    # Each has a Home of its own on the one folder, as each process has.
    keeper, *worlds = [Hosted(folder, cast, server, gitlab) for _ in range(RUNS + 1)]
    for world in (keeper, *worlds):
        world.home.connect(GitLabAccess(url=gitlab.url, token=world.bot.token))
    for number, world in enumerate(worlds):
        world.project = gitlab.project(f"acme/project-{number}", FILES | CI)
        world.repo = world.project.web_url
        world.start_from_issue()
    rounds, next_intake = Rounds(keeper.home), 0

    def reconcile_until(condition):
        nonlocal next_intake
        while not condition():
            assert not (problems := rounds.go()), problems
            if time.time() > next_intake:
                assert not list(pick_up_issues(keeper.home, GitLabPolicy(watch=("acme",))))
                next_intake = time.time() + INTAKE_SECONDS
            for driver in filter(lambda each: each.done(), drivers):
                driver.result()
            time.sleep(1)
        return time.time()

    def is_ready(world):
        run = world.run
        return run.asking and run.asking.topic == "merge" and not next_actions(run, time.time()).steps

    with ThreadPoolExecutor(RUNS) as pool:
        drivers = [pool.submit(drive, world) for world in worlds]
        ready = reconcile_until(lambda: all(map(is_ready, worlds)))
        waited = reconcile_until(lambda: time.time() > ready + 60 + WAITING_SECONDS)
        for world in worlds:
            world.final.merge(world.lead)
        reconcile_until(lambda: not keeper.home.ledger.untidied())
    times = [request.time for request in gitlab.requests]
    return {
        "runs merged and verified": sum(world.run.landing.verified for world in worlds),
        "requests": len(times),
        "minutes until all were ready": round((ready - min(times)) / 60, 1),
        "busiest minute": busiest_minute(times),
        "busiest minute while all waited": busiest_minute(at for at in times if ready + 60 < at < waited),
    }


def main():
    cast = Cast()
    with tempfile.TemporaryDirectory() as folder, GitLab(folder) as gitlab, ModelServer(cast) as server:
        figures = measure(Path(folder), cast, server, gitlab)
    print(*(f"{name}: {figure}" for name, figure in figures.items()), sep="\n")
    sys.exit(figures["busiest minute"] >= LIMIT or figures["runs merged and verified"] < RUNS)


if __name__ == "__main__":
    main()
