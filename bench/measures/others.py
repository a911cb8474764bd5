"""The commands that `scaling` does not reach, on a large input against one of a tenth of its size."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench.figures import Figure
from bench.lab import Lab, median_ms, require
from bench.measures.scaling import GROWTH
from bench.samples import add_tree
from tests.cli.command import Command
from tests.support.cast import QUESTION, SPEC, Cast, call, plan, submit, task
from tests.support.model_server import ModelServer
from tests.support.repos import make_repo
from tests.support.world import FILES, World

_TEXT_PER_TASK = "Greet them more warmly. " * 20


def others(lab: Lab) -> Iterator[Figure]:
    for noun, measure, size in (("files", _on_a_repository, 10_000), ("tasks", _on_a_run, 20)):
        small, large = (_in_a_world(lab, measure, each) for each in (size // GROWTH, size))
        for name, ms in large.items():
            reference = f"{size // GROWTH:,}", small[name]
            yield Figure(f"{size:,} {noun}: `darkfactory {name}`", ms, "ms", reference, GROWTH)


def _in_a_world(lab: Lab, measure: Callable[[World, int], dict[str, float]], size: int) -> dict[str, float]:
    (folder := lab.folder / f"others-{size}").mkdir()
    with ModelServer(cast := Cast()) as server:
        return measure(World(folder, cast, server), size)


def _on_a_repository(world: World, files: int) -> dict[str, float]:
    repo = make_repo(world.folder / "repo", {"check.sh": FILES["check.sh"]})
    add_tree(repo, files)
    run = Command(world)
    times = {"init": median_ms(partial(run, "init", "--repo", repo), 1)}
    (repo / "darkfactory.toml").write_text(FILES["darkfactory.toml"])
    return times | {name: median_ms(partial(run, name, "--repo", repo), 1) for name in ("check", "doctor")}


def _on_a_run(world: World, tasks: int) -> dict[str, float]:
    """Each decision comes after that many tasks, and its text grows with them."""
    text = _TEXT_PER_TASK * tasks
    world.cast.will("planner", plan(*(task(f"t{number}") for number in range(tasks))))
    world.start(request="", spec=SPEC).until("merge")
    times = {name: _decide(world, name, text) for name in ("revise", "reject", "steer")}
    times["cancel"] = _decide(world, "cancel")

    world.cast.will("coder", submit({}, blocked_reason="It cannot be done."))
    world.decide("revise", text)
    world.until("task")
    times["retry"] = _decide(world, "retry", text)

    world.cast.will("requirements", [call("emit_questions", questions=[QUESTION])])
    world.direct("amend", text)
    world.until("questions")
    return times | {"answer": _decide(world, "answer", text)}


def _decide(world: World, name: str, *text: str) -> float:
    """On a copy of the ledger, so that the run itself still waits."""
    run, home = Command(world), Path(world.folder, name)
    home.mkdir(mode=0o700)
    for file in world.home.path.glob("ledger.db*"):
        shutil.copy(file, home)
    run.env["DARKFACTORY_HOME"] = str(home)
    return median_ms(lambda: require("Recorded" in run(name, world.id, *text).stdout, f"No {name}."), 1)
