import os
import subprocess
import sys

from tests.support.cast import plan, submit, task
from tests.support.meddling import begin
from tests.support.model_server import API_KEY


def test_proposals_are_capped_deduplicated_and_parked(world, cast):
    cast.will("planner", plan(task("t1"), task("t2")))
    cast.will("coder", submit({"a.py": ""}, proposals=[{"title": "Add a cache", "reason": "It is slow."}]))
    cast.will("coder", submit({"b.py": ""}, proposals=["add  a cache!", "Drop Python 2", "One too many"]))
    asking = begin(world, policy={"proposals": 2}).until("merge")

    assert [proposal.title for proposal in world.run.proposals] == ["Add a cache", "Drop Python 2"]
    assert f"{world.id}/1: Add a cache. It is slow." in asking.text
    assert [each.key for each in world.status.tasks] == ["t1", "t2"]
    assert [row.id for row in world.home.ledger.untidied()] == [world.id]


def test_a_person_starts_a_proposal_as_a_run_of_ordinary_urgency(world, cast):
    cast.will("coder", submit({"a.py": ""}, proposals=[{"title": "Add a cache", "reason": "It is slow."}]))
    parent = begin(world, urgency=9).finish()
    env = {"DARKFACTORY_HOME": str(world.home.path), "ANTHROPIC_BASE_URL": world.server.url}
    started = subprocess.check_output(
        [sys.executable, "-m", "darkfactory", "run", "--proposal", f"{parent.id}/1", "--detach"],
        env=os.environ | env | {"ANTHROPIC_API_KEY": API_KEY},
        stdin=subprocess.DEVNULL,
        text=True,
    )

    child = world.home.ledger.snapshot(started.strip()).requested
    assert (child.request, child.parent, child.urgency) == ("Add a cache\n\nIt is slow.", parent.id, 0)
    assert child.sources[0].commit == parent.head
