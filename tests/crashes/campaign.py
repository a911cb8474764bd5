"""`make crashes`"""

import pytest

from tests.crashes.canaries import through_up
from tests.crashes.drivers import around_every_effect, at_random
from tests.crashes.factories import ALL, FLOW, UP, at_random_in
from tests.crashes.full_disk import on_a_small_disk
from tests.support.factory import Factory
from tests.support.gitlab import GitLab
from tests.support.postgres import Postgres
from tests.support.registry import registry_server

pytestmark = pytest.mark.timeout(3600)
SEED = 1
_EVERYWHERE = {"model call", "command", "commit", "keeping a commit", "deleting a branch"}
_EVERYWHERE |= {"push of a task", "push to integration"}
KINDS = {
    "local": _EVERYWHERE | {"landing of the files", "landing of the branch"},
    "gitlab": _EVERYWHERE
    | {"posting", *(f"{verb} a merge request" for verb in ("opening", "editing", "merging"))},
}


@pytest.mark.parametrize("forge", KINDS)
def test_a_kill_before_and_after_every_effect(forge, tmp_path, control):
    print(tally := around_every_effect(forge, tmp_path, control))
    assert tally.wrong == {}
    assert set(tally.kills) == {f"{moment} {kind}" for kind in KINDS[forge] for moment in ("before", "after")}


def test_random_kills_of_drivers(tmp_path, control):
    print(tally := at_random(["local", "gitlab"], 70, SEED, tmp_path, control))
    assert tally.wrong == {}


def test_random_kills_of_up_and_its_flow_processes(tmp_path, control):
    usual = control("local")
    with Factory(tmp_path) as factory:
        print(tally := at_random_in(factory.up(), [FLOW] * 26 + [UP, ALL] * 2, SEED, usual))
    assert tally.wrong == {}


def test_a_full_disk_under_up(tmp_path):
    on_a_small_disk(tmp_path, "up")


def test_canaries_under_up(tmp_path):
    with GitLab(tmp_path) as gitlab, Postgres() as database, registry_server() as registry:
        through_up(tmp_path, gitlab, database.url(), registry.logins)
