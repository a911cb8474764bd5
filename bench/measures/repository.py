"""Agents' tools and workspaces in a large repository."""

import shutil
from collections.abc import Iterator
from functools import partial
from statistics import median

from bench.figures import Figure
from bench.lab import SAMPLES, Lab, median_ms, output_of, require
from bench.model import gaps
from bench.peers import turn
from bench.samples import tree
from darkfactory.core.facts import Coded, Started
from tests.support.cast import call, last_heard, plan, submit, task
from tests.support.job import Job
from tests.support.repos import git, write
from tests.support.world import CHECKED

FILES = 25_000
PATTERN = r"def item12345_\d+\("


def repository(lab: Lab) -> Iterator[Figure]:
    require(shutil.which("rg"), "The reference for this measure is ripgrep. Install it.")
    job = lab.factory.job()
    write(job.repo, tree(FILES))
    git(job.repo, "-c", "core.bigFileThreshold=1", "add", ".")  # straight into a pack, as in a clone
    git(job.repo, "-c", "gc.auto=0", "commit", "--quiet", "--message", "Add many files")
    # An agent that repeats itself is stopped, so the calls differ in ways that change no answer.
    lists = [[call("list_files", path="./" * n)] for n in range(SAMPLES)]
    searches = [[call("search", pattern=PATTERN, path="./" * n)] for n in range(SAMPLES)]
    job.cast.will("planner", *lists, *searches, plan(task("t1"), task("t2")))
    job.cast.will("coder", *lists, *searches, submit({"one.txt": "1\n"}))
    lab.cancel(lab.build(job))

    ripgrep = partial(output_of, "rg", "--no-config", cwd=job.repo)
    listing, searching = median_ms(lambda: ripgrep("--files")), median_ms(lambda: ripgrep("-n", PATTERN, "."))
    for role, place in (("coder", "a workspace"), ("planner", "a commit")):
        exchanges = lab.exchanges(job, role)[: 2 * SAMPLES + 1]
        require("src/p39/" in last_heard(exchanges[SAMPLES].request), "The listing is incomplete.")
        require("item12345_9(" in last_heard(exchanges[-1].request), "The search missed a line.")
        times = gaps(exchanges)
        yield Figure(f"Listing {place}", median(times[:SAMPLES]), "ms", ("ripgrep", listing), 2)
        yield Figure(f"Searching {place}", median(times[SAMPLES:]), "ms", ("ripgrep", searching), 2)

    folders = (lab.folder / f"worktree-{number}" for number in range(3))
    added = median_ms(lambda: git(job.repo, "worktree", "add", "--quiet", "--detach", next(folders)), 3)
    for name, ms in zip(("first", "next"), _until_coding(lab, job), strict=True):
        yield Figure(f"The {name} task's workspace and brief", ms, "ms", ("`git worktree add`", added), 2)


def _until_coding(lab: Lab, job: Job) -> Iterator[float]:
    """For each task, the milliseconds from the start of coding to the coder's first request."""
    began = {event.slot: event.at for event in job.run.events if isinstance(event.fact, Started)}
    arrivals = [each.arrived for each in lab.exchanges(job, "coder")]
    for start in (began[event.slot] for event in job.run.events if isinstance(event.fact, Coded)):
        if later := [at for at in arrivals if at > start]:
            yield 1000 * (later[0] - start)


def setup(lab: Lab) -> Iterator[Figure]:
    """Setup leaves a random stamp, so each different stamp that a coder finds is one execution of it."""
    config = CHECKED + 'setup = ["cat /proc/sys/kernel/random/uuid > .stamp"]\n'
    repo, stamps = lab.factory.job({"darkfactory.toml": config, ".gitignore": ".stamp\n"}).repo, []
    for _ in range(2):
        job = lab.factory.job(repo=repo)
        job.cast.will("planner", plan(task("t1"), task("t2")))
        for name in ("one.txt", "two.txt"):
            job.cast.will("coder", turn("run_command", "cat .stamp"), submit({name: "1\n"}))
        lab.cancel(lab.build(job))
        stamps += [last_heard(each.request) for each in lab.exchanges(job, "coder")[1::2]]
    require(len(stamps) == 4 and "No such file" not in str(stamps), f"Setup left no stamp: {stamps}")
    yield Figure("Executions of setup for two runs of two tasks", len(set(stamps)), most=1)
