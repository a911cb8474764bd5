"""Any machine can continue any run."""

import pytest

from darkfactory.actions.housekeeping import clear_workspaces, tidy
from darkfactory.actions.report.page import as_html
from darkfactory.actions.saving import save_work
from darkfactory.actions.verifying import verify
from darkfactory.core.facts import Failed, Published
from darkfactory.ledger.leases import LEASE_SECONDS, LeaseLost
from tests.support.cast import Held, call, plan, submit, task
from tests.support.machines import hop, lapse, on, share, skip_time
from tests.support.meddling import begin, content, files_in, give_up, published, shell, told, when
from tests.support.repos import commit, contents, git


@pytest.fixture(autouse=True)
def shared(world, monkeypatch):
    share(world, monkeypatch)


def approved(world, files=None):
    begin(world, files).until("spec")
    world.decide("approve")


def write(path, text):
    return call("write_file", path=path, content=text)


def freeze_at(machine, held):
    """Work until the model is asked for that reply, and lose the lease there."""
    working = machine.settle_in_background()
    assert held.asked.wait(120), machine.shown
    lapse(machine)
    return working


def thaw(held, working):
    held.released.set()
    with pytest.raises(LeaseLost):
        working.result(120)


def test_every_step_can_be_on_a_new_machine(world, cast):
    cast.will("coder", submit({"broken": ""}), [shell("rm broken"), *submit({"a.py": "A = 1\n"})])
    approved(world)
    assert hop(world) > 8
    commit(world.repo, {"theirs.py": ""})
    while not world.run.outcome:
        world.decide("approve")
        hop(world)

    assert world.run.outcome == "merged" and not world.facts(Failed)
    assert {"a.py", "theirs.py"} <= set(git(world.repo, "ls-files").split())
    assert verify(world.home, world.id).ok
    assert "A = 1" in as_html(on(world, "reader").home, world.run)


def test_a_conversation_finds_its_files_on_any_machine_and_never_stale_ones(world, cast):
    first, second = Held([write("a.py", "late\n")]), Held(give_up())
    changes = "rm index.html; echo made > made.sh; chmod +x made.sh; ln -s a.py link"
    look = "cat a.py notes.log link; test -x made.sh && echo 1; git diff --stat"
    cast.will("coder", [write("a.py", "one\n"), write("notes.log", "ignored\n"), shell(changes)], first)
    cast.will("coder", [shell(look), write("a.py", "two\n")], second)
    cast.will("coder", [shell("cat a.py; rm notes.log link")], submit({}))
    approved(world, {".gitignore": "*.log\n"})

    frozen = freeze_at(world, first)
    also_frozen = freeze_at(on(world, "second"), second)
    stored = contents(world.folder / "storage")
    thaw(first, frozen)
    thaw(second, also_frozen)
    assert contents(world.folder / "storage") == stored and published(world.repo) == []
    assert "one\nignored\none\n1\n" in told(cast, "coder", 3) and "index.html | 1 -" in told(cast, "coder", 3)
    for machine in (world, on(world, "reader")):
        unfinished = save_work(machine.home, world.run, world.run.active)
        assert content(machine, "a.py", unfinished) == "two\n"

    world.until("merge")
    assert told(cast, "coder", 5).splitlines()[0] == "two" and len(world.run.task("t1").attempts) == 1
    assert "index.html" not in files_in(world) and content(world, "made.sh") == "made\n"


def test_a_checkpoint_holds_only_what_changed(world, cast):
    noise = "head -c 300000 /dev/urandom > noise"
    cast.will("coder", [shell(noise)], [shell("true"), write("a.py", "A = 1\n")], give_up())
    approved(world)
    world.until("task")
    small, large = sorted(path.stat().st_size for path in (world.folder / "storage").rglob("*.bundle"))
    assert small < 1000 and large > 300_000

    for path in (world.folder / "storage").rglob("*.bundle"):
        path.write_bytes(path.read_bytes()[:-30])
    world.decide("retry")
    assert "is damaged" in on(world, "second").until("failure").text


def test_tidying_leaves_only_the_bundles_that_a_report_or_an_export_reads(world, cast):
    cast.will("planner", plan(task("t1"), task("t2")))
    cast.will("coder", [write("a.py", "draft\n")], submit({"a.py": "A = 1\n"}))
    cast.will("coder", [write("b.py", "one\n")], [write("c.py", "two\n")], give_up())
    approved(world)
    world.until("task")
    world.direct("cancel")
    folder = world.folder / "storage/checkpoints" / world.id
    assert len(list(folder.iterdir())) == 5

    tidy(on(world, "second").home, world.settle())
    assert len(list(folder.iterdir())) == 3
    reader = on(world, "reader")
    assert "A = 1" in as_html(reader.home, world.run)
    assert {"b.py", "c.py"} <= files_in(reader, save_work(reader.home, world.run, world.run.task("t2")))


@pytest.mark.parametrize("step", ["Publishing t1", "Merging into the base"])
def test_a_frozen_machine_that_wakes_to_push_moves_nothing(world, step):
    """It wakes only when another has finished the step, and what followed."""
    approved(world)
    if step != "Publishing t1":
        world.until("merge")
        world.decide("approve")

    def freeze():
        lapse(world)
        other = on(world, "second")
        other.finish() if step == "Publishing t1" else other.settle()
        seen.append((commit(world.repo, {"later.py": ""}), len(world.run.events)))

    seen = []
    when(world, step, freeze)
    with pytest.raises(LeaseLost):
        world.settle()

    assert world.run.outcome == "merged" and verify(world.home, world.id).ok
    assert [(git(world.repo, "rev-parse", "main"), len(world.run.events))] == seen


def test_a_machine_that_thaws_does_not_bring_a_deleted_branch_back(world, monkeypatch):
    def freeze():
        lapse(world)
        other = on(world, "second")
        tidy(other.home, other.finish())
        skip_time(monkeypatch, LEASE_SECONDS)

    approved(world)
    when(world, "Publishing t1", freeze)
    with pytest.raises(LeaseLost):
        world.settle()

    assert published(world.repo) == []


def test_a_late_push_is_adopted_and_each_machine_clears_its_own_workspace(world):
    approved(world)
    when(world, "Publishing t1", lambda: lapse(world))
    with pytest.raises(LeaseLost):
        world.settle()
    assert len(published(world.repo)) == 1 and not world.facts(Published)

    other = on(world, "second")
    run = other.finish()
    assert [attempt.author for attempt in run.task("t1").attempts] == ["agent"]
    clear_workspaces(world.home)
    assert world.home.work(run.id).exists()
    tidy(on(world, "third").home, run)
    clear_workspaces(world.home)
    assert not world.home.work(run.id).exists() and published(world.repo) == []
