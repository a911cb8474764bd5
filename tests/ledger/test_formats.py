"""A ledger of each released format opens, and its runs finish."""

import pytest

from darkfactory.actions.verifying import verify
from darkfactory.ledger.conversations import read_conversation
from darkfactory.ledger.database import MIGRATIONS
from tests.line.conftest import cast, world
from tests.support.formats import FORMATS, redirect, restore
from tests.support.repos import git

__all__ = ["cast", "world"]
RELEASED = sorted(path.name[1:5] for path in MIGRATIONS.glob("versions/v*.py"))


@pytest.mark.parametrize("released", RELEASED)
def test_runs_in_mid_flight_finish_and_redo_nothing(world, cast, location, opened, monkeypatch, released):
    assert (FORMATS / released).is_dir(), "Each format needs a fixture. Run: make ledger-fixture"
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", redirect(world.folder))
    restore(FORMATS / released, world.folder, location)
    ledger = world.home.ledger = opened()
    said = read_conversation(ledger.database, "rework", "coder/t1")

    for world.id in ("merge", "rework", "approval"):
        assert world.run.outcome is None
        assert world.finish().head == git(world.folder / "greeter.git", "rev-parse", world.id)
        assert verify(world.home, world.id).faults == []

    assert said and read_conversation(ledger.database, "rework", "coder/t1")[: len(said)] == said
    assert [len(cast.requests[role]) for role in ("requirements", "planner", "coder")] == [0, 1, 2]
