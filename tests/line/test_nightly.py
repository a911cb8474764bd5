"""The reconciler's slow looks, without Prefect."""

import os
import subprocess
import sys
import time
import uuid
from functools import partial
from pathlib import Path

import psutil
import pytest

from darkfactory.actions.nightly import clear_orphans, overdue, restore_refs
from darkfactory.actions.stalling import ask_if_stalled
from darkfactory.adapters.scratch import Scratch
from darkfactory.core.errors import Failure
from darkfactory.core.facts import Restored
from tests.support.cast import SPEC
from tests.support.repos import git, make_bare, make_repo, write
from tests.support.waiting import alive, eventually, kill, started_with
from tests.support.world import FILES

HOUR = 3600
AT_WORK = """
import pathlib, sys
from darkfactory.adapters.browser.chromium import Chromium
from darkfactory.adapters.stop import Stop
from tests.support.sandboxes import sandbox_in
browser = Chromium(Stop())
browser.launch()
with sandbox_in(pathlib.Path(sys.argv[1])) as sandbox:
    sandbox.start("sleep 600")
    print(browser.scratch, flush=True)
    input()
"""


@pytest.fixture(autouse=True)
def a_factory_that_has_left_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("DARKFACTORY_HOME", str(tmp_path / uuid.uuid4().hex))


def row(world):
    return world.home.ledger.row(world.id)


@pytest.mark.parametrize("bare", [False, True])
def test_a_waiting_runs_deleted_ref_is_made_again_and_a_deleted_base_is_reported(world, tmp_path, bare):
    if bare:
        world.repo = make_bare(tmp_path / "server.git", make_repo(tmp_path / "source", FILES))
    world.start(request="", spec=SPEC).until("merge")
    ref, head = f"refs/{'heads/' * bare}darkfactory/{world.id}/integration", world.run.head
    assert list(restore_refs(world.home, row(world), {})) == []

    git(world.repo, "update-ref", "-d", ref)
    [line] = restore_refs(world.home, row(world), {})
    assert line.endswith("/integration had been deleted, and was made again.")
    assert git(world.repo, "rev-parse", ref) == head == world.facts(Restored)[0].head
    assert world.run.asking.topic == "merge"

    git(world.repo, "branch", "--move", "main", "trunk")
    with pytest.raises(Failure, match="has no branch 'main' any more"):
        list(restore_refs(world.home, row(world), {}))

    forge = world.home.forge(world.run.source.repo)
    world.repo.rename(tmp_path / "elsewhere")
    for look in (lambda: list(restore_refs(world.home, row(world), {})), partial(forge.fetch, "main")):
        with pytest.raises(Failure, match=r"^There is no repository at .* any more\. Put it back"):
            look()


def test_a_run_is_reported_once_it_has_waited_a_day(world):
    def after(hours):
        return " ".join(overdue(world.home, row(world), time.time() + hours * HOUR))

    world.start(request="", spec=SPEC)
    assert after(25) == "Greet by name has waited 25 hours for a worker or a place in the queue."
    world.until("spec")
    assert after(23) == ""
    assert "has waited 3 days for a decision: Approve the spec." in after(73)


def test_wakes_that_come_to_nothing_for_an_hour_ask_a_person(world):
    def after(wakes):
        world.home.ledger.change(world.id, fruitless_wakes=wakes)
        return list(ask_if_stalled(world.home, world.id, "500 Internal Server Error"))

    world.start(request="", spec=SPEC)
    assert after(19) == [] and after(20) and after(21) == []
    assert "in 20 tries. 500 Internal Server Error" in world.run.asking.text
    world.decide("retry")
    world.until("spec")


def test_a_workspace_of_no_run_is_saved_before_it_is_removed(world):
    world.start(request="", spec=SPEC).until("merge")
    ours, orphan, damaged = map(world.home.work, (world.id, "gone", "damaged"))
    subprocess.run(["cp", "-a", ours, orphan], check=True)
    write(orphan, {"coder/tree/unsaved.py": "KEPT = 1\n"})
    write(damaged, {"coder/tree/unsaved.py": "KEPT = 2\n"})
    assert list(clear_orphans(world.home)) == []

    for folder in (ours, orphan, damaged):
        os.utime(folder, (0, 0))
    stays, removed = clear_orphans(world.home)
    assert "could not be saved" in stays and "refs/kept/orphan-gone" in removed
    assert [each.exists() for each in (ours, orphan, damaged)] == [True, False, True]
    clone = world.home.forge(world.run.source.repo).clone
    assert git(clone.path, "show", "refs/kept/orphan-gone:unsaved.py") == "KEPT = 1"


def test_only_what_this_factorys_dead_have_left_is_cleared(world, tmp_path, monkeypatch):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", AT_WORK, tmp_path], cwd=Path(__file__).parents[2], **pipes
    ) as owner:
        scratch = Path(owner.stdout.readline().strip())
        family = partial(psutil.Process(owner.pid).children, recursive=True)
        eventually(lambda: started_with("sleep 600", family()))
        children = family()
        assert list(clear_orphans(world.home)) == []
        profile = Path(scratch.with_suffix(".deed").read_text().splitlines()[1])
        # Frozen, they cannot notice that their owner has gone.
        for child in children:
            child.suspend()
        kill([psutil.Process(owner.pid), *started_with("run-driver", children)])

    try:
        with subprocess.Popen(["cat"], cwd=scratch, **pipes) as visitor, Scratch() as living:
            with monkeypatch.context() as elsewhere:
                elsewhere.setenv("DARKFACTORY_HOME", str(tmp_path / "another"))
                assert list(clear_orphans(world.home)) == []
            assert profile.is_dir() and started_with("sleep 600", alive(children))

            [line] = clear_orphans(world.home)
            assert line.startswith("Left by processes that died: 2 temporary folders and ")
            assert alive(children) == [] and visitor.poll() is None
            assert [each.exists() for each in (scratch, profile, living.path)] == [False, False, True]
    finally:
        kill(children)
