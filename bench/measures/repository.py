"""Agents' tools and workspaces in a large repository."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from bench.figures import Figure
from bench.lab import SAMPLES, Lab, median_ms, output_of, require
from bench.model import gaps
from bench.peers import turn
from bench.samples import add_tree
from darkfactory.actions.installing import install
from darkfactory.actions.workspace import Workspace
from darkfactory.core.facts import Coded, Started
from tests.line.test_setup_reuse import Judge
from tests.support.cast import call, last_heard, plan, submit, task
from tests.support.job import Job
from tests.support.repos import git
from tests.support.world import CHECKED

FILES = 25_000
PATTERN = r"def item12345_\d+\("
_RIPGREP = {"list_files": ["--files"], "search": ["-n", PATTERN, "."]}
# No file or folder keeps its time, and one is renamed, one added and one edited.
_UPHEAVAL = (
    "find src -exec touch {{}} + && mv src/p0/*/item{n}.py src/p1/m1/ && mkdir new{n}"
    " && echo 'def item12345_10{n}():' | tee new{n}/a.py >>src/p1/m0/item625.py"
)
_ENVIRONMENT = """import os
for n in range(28_000):
    os.makedirs(folder := f"env/p{n // 200}/m{n // 8 % 25}", exist_ok=True)
    with open(f"{folder}/{n % 8}.py", "wb") as file:
        file.write(b"#" * 19_322)
"""
_LITTER = (
    "test ! -e env/p0/m0/cache -a -s env/p0/m0/0.py -a -e env/p1/m0/0.py && truncate -s 0 env/p0/*/0.py"
    " && rm -r env/p1 && for each in env/p[0-9]/*; do mkdir $each/cache; echo 1 >$each/cache/0.pyc; done"
)


class _Looks:
    """Agents' listings and searches. Ripgrep does the same just before each, on the model's time."""

    def __init__(self, job: Job) -> None:
        self._job, self._turns = job, Counter[str]()
        self._steps: dict[str, list[tuple[str, int, list[str]]]] = defaultdict(list)
        self._ripgrep: dict[str, list[float]] = defaultdict(list)

    def will(self, role: str, reply: object) -> None:
        self._job.cast.will(role, reply)
        self._turns[role] += 1

    def add(self, role: str, tool: str, place: str, number: int, command: str = "") -> None:
        listing = tool == "list_files"
        name = f"{'Listing' if listing else 'Searching'} {place}"
        expected = ["src/p39/" if listing else "item12345_9("]
        if command:
            self.will(role, turn("run_command", command.format(n=(n := self._turns[role]))))
            expected.append(f"new{n}/a.py")
            expected += [] if listing else [f"item625.py:{51 + SAMPLES + number}:def item12345_10{n}("]

        def look(_: object) -> list[object]:
            ripgrep = partial(output_of, "rg", "--no-config", *_RIPGREP[tool], cwd=self._job.repo)
            self._ripgrep[name].append(median_ms(ripgrep, 1))
            # An agent that repeats itself is stopped, so the calls differ in ways that change no answer.
            return [call(tool, path="./" * number, **({} if listing else {"pattern": PATTERN}))]

        self._steps[name].append((role, self._turns[role], expected))
        self.will(role, look)

    def figures(self, lab: Lab) -> Iterator[Figure]:
        for name, steps in self._steps.items():
            times = []
            for role, at, expected in steps:
                asked, told = lab.exchanges(self._job, role)[at : at + 2]
                require(all(each in last_heard(told.request) for each in expected), f"{name} missed a file.")
                times += gaps([asked, told])
            yield Figure(name, median(times), "ms", ("ripgrep", median(self._ripgrep[name])), 2)


def repository(lab: Lab) -> Iterator[Figure]:
    require(shutil.which("rg"), "The reference for this measure is ripgrep. Install it.")
    job = lab.factory.job()
    add_tree(job.repo, FILES)
    looks = _Looks(job)
    for tool in _RIPGREP:
        for number in range(SAMPLES):
            looks.add("planner", tool, "a commit", number)
            looks.add("coder", tool, "a workspace", number)
    looks.will("coder", submit({"one.txt": "1\n"}))
    for tool in _RIPGREP:
        for number in range(SAMPLES):
            looks.add("coder", tool, "a workspace, just after a command", number, _UPHEAVAL)
    job.cast.will("planner", plan(task("t1"), task("t2")))
    lab.cancel(lab.build(job))
    yield from looks.figures(lab)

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
    yield from _large_setup(lab.folder)


def _large_setup(folder: Path) -> Iterator[Figure]:
    """What precedes each gate, task and instance of the application, against copying the setup."""
    judge = Judge(folder / "large-setup", {"make.py": _ENVIRONMENT}, "", setup=("python3 make.py",))
    workspace, ours = Workspace(judge.project, judge.project.work / "clean"), []
    for _ in range(3):
        require(judge.check({}, _LITTER).verdict == "passed", "A write reached the next workspace.")
        ours.append(median_ms(partial(install, workspace, judge.project.base), 1))
    [stored], copy = judge.project.home.setups.glob("*/tree/env"), folder / "large-setup/copy"
    copying = median_ms(partial(output_of, "cp", "-a", stored, copy), 1)
    shutil.rmtree(copy.parent)
    name = "A clean workspace again, with a setup of 28,000 files and 541 MB"
    yield Figure(name, median(ours), "ms", ("`cp -a`", copying), 0.5)
