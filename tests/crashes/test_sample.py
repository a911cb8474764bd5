"""A little of each campaign in `make crashes`."""

import sys
from collections import Counter

import pytest

from darkfactory.actions.settings import operator_from_environment
from tests.crashes.ambush import ambushed
from tests.crashes.canaries import Canaries
from tests.crashes.drivers import at_random
from tests.crashes.full_disk import on_a_small_disk
from tests.crashes.tally import Footprint, Tally
from tests.crashes.trial import trial_on
from tests.support.cast import SPEC
from tests.support.gitlab import GitLab
from tests.support.model_server import ModelServer
from tests.support.registry import registry_server
from tests.support.world import World


def test_kills_around_the_commit_the_merge_and_the_landing(tmp_path, control):
    kinds = {"commit", "push to integration", "landing of the files", "landing of the branch"}
    usual, tally = control("local").footprint, Tally()
    with trial_on("local", tmp_path / "run") as trial, ambushed(trial, only=kinds) as watch:
        trial.finish(watch).count_in(tally, usual)
    assert tally.wrong == {}
    assert set(tally.kills) == {f"{moment} {kind}" for kind in kinds for moment in ("before", "after")}

    # The tally can fail: against a run that did less, this one has done things twice.
    less = Footprint(usual.effects - Counter(["command first"]), usual.replies - Counter(["planner"]))
    trial.count_in(tally, less)
    assert tally.wrong == {
        "duplicate effects": ["command first"],
        "completed model calls repeated": ["planner"],
    }


def test_a_few_random_kills(tmp_path, control):
    assert at_random(["local"], 5, 2, tmp_path, control).wrong == {}


@pytest.mark.skipif(sys.platform != "linux", reason="It needs a mount namespace.")
def test_a_full_disk_stops_a_driver_cleanly_and_it_resumes(tmp_path):
    on_a_small_disk(tmp_path, "driver")


def test_no_planted_secret_gets_anywhere(tmp_path, monkeypatch):
    with GitLab(tmp_path) as gitlab, registry_server() as registry, ModelServer(None) as server:
        world = World(tmp_path, None, server)
        canaries = Canaries(world.home, gitlab, registry.logins)
        for name, value in (canaries.variables | {"ANTHROPIC_BASE_URL": server.url}).items():
            monkeypatch.setenv(name, value)
        operator = operator_from_environment()
        server.answer, world.repo = canaries.cast, canaries.project.web_url
        world.sandbox, world.environments = operator.sandbox, operator.environments

        world.start(request="", spec=SPEC).until("merge")
        canaries.search_workspaces(world.id)
        world.finish()

    canaries.search_afterwards(server.requests)
    canaries.search("the run's log", "\n".join(world.shown), "passed the gate")
    with pytest.raises(AssertionError, match="the operator's environment"):
        canaries.search("the operator's environment", str(canaries.variables))
