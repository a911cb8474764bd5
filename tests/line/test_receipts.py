"""Exporting receipts, with the store up and down, and `darkfactory verify`."""

import socket

import pytest

from darkfactory.actions.exporting import export_backlog
from darkfactory.actions.home import Home
from darkfactory.actions.housekeeping import tidy
from darkfactory.actions.verifying import verify
from darkfactory.adapters.objects import open_objects
from darkfactory.core.errors import InputError
from darkfactory.core.facts import Failed, Started, Tidied
from tests.cli.command import Command
from tests.support import aws
from tests.support.meddling import begin, published, when


def test_a_required_export_holds_back_the_effect_until_its_receipt_is_stored(world):
    home, folder, away = world.home, world.folder / "receipts", world.folder / "away"
    home.receipts, home.receipts_required = open_objects(folder), True
    when(world, "Publishing t1", lambda: (folder.rename(away), folder.touch()))
    assert "receipts must be stored" in begin(world, policy={"attempts": 1}).until("failure").text
    assert published(world.repo) == []

    folder.unlink()
    away.rename(folder)
    world.decide("retry")
    assert world.finish().task("t1").submissions == 1
    reserved = max(event.number for event in world.run.events if isinstance(event.fact, Started))
    assert verify(home, world.id).exports == {str(folder): reserved}
    tidy(home, world.run)
    assert not home.ledger.row(world.id).tidied
    assert list(export_backlog(home)) == []
    tidy(home, world.run)
    assert home.ledger.row(world.id).tidied
    assert world.run.events[-1].fact == Tidied(outcome="done")

    darkfactory = Command(world)
    assert "is sound" in darkfactory("verify", world.id[:4]).stdout
    with home.ledger.database.writing() as connection:
        connection.exec_driver_sql(
            "UPDATE facts SET body = replace(body, 'cli', 'reconciler') WHERE kind = 'Decided'"
        )
    found = darkfactory.json("verify", world.id, code=1)
    assert {(each["check"], each["invariant"]) for each in found["faults"]} == {
        ("chain", None),
        ("invariant", 9),
    }


def test_an_outage_of_s3_holds_only_a_required_export_and_both_catch_up(world, monkeypatch):
    home, bucket = world.home, aws.new_bucket()
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        aws.use(monkeypatch, f"http://127.0.0.1:{silent.getsockname()[1]}")
        home.receipts = open_objects(bucket)
        begin(world, policy={"outage_seconds": 0.5}).until("spec")
        assert "could not be exported" in "".join(export_backlog(home))
        assert [each.check for each in verify(home, world.id).faults] == ["export"]

        home.receipts_required = True
        world.decide("approve")
        world.until("failure")
    assert {failed.cause for failed in world.facts(Failed)} == {"transient"}
    assert world.server.requests == []

    aws.use(monkeypatch)
    home.receipts = open_objects(bucket)
    assert list(export_backlog(home)) == []
    found = verify(home, world.id)
    assert (found.faults, found.exports) == ([], {bucket: len(world.run.events)})


@pytest.mark.parametrize(
    ("name", "value", "told"),
    [
        ("RECEIPTS", "somewhere", "neither s3"),
        ("RECEIPTS_MODE", "required", "Set DARKFACTORY_RECEIPTS to"),
        ("RECEIPTS_MODE", "yes", "observational or required"),
    ],
)
def test_a_wrong_setting_is_refused(tmp_path, monkeypatch, name, value, told):
    monkeypatch.setenv("DARKFACTORY_HOME", str(tmp_path))
    monkeypatch.setenv(f"DARKFACTORY_{name}", value)
    with pytest.raises(InputError, match=told):
        Home()
