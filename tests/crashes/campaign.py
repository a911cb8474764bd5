"""`make crashes`"""

import pytest

from tests.crashes.drivers import around_every_effect, at_random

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
