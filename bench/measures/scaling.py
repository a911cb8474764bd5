"""Every stage and command on a large input, against one of a tenth of its size."""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from bench.figures import Figure
from bench.lab import Lab, require
from bench.samples import module, with_criteria
from darkfactory.core.policy import REVIEWERS
from tests.support.cast import call, plan, review, submit, task, text_in
from tests.support.job import Job
from tests.support.world import SERVED

GROWTH = 10


def _tasks(lab: Lab, count: int) -> Job:
    job = lab.factory.job()
    job.cast.will("planner", plan(*(task(f"t{number}") for number in range(count))))
    return job


def _diff(lab: Lab, lines: int) -> Job:
    job = lab.factory.job()
    job.cast.will("coder", submit({f"rates_{n}.py": module(f"rate{n}", 250) for n in range(lines // 250)}))

    def read_all_and_pass(request: dict) -> list[object]:
        paged = re.search(r"\[page 1 of (\d+);", text_in(request["messages"][0]))
        pages = range(2, int(paged[1]) + 1) if paged else ()
        return [*(call("show_diff", page=page) for page in pages), *review()]

    for role in REVIEWERS:
        job.cast.will(role, read_all_and_pass)
    return job


def _criteria(lab: Lab, count: int) -> Job:
    return with_criteria(lab.factory.job({"darkfactory.toml": SERVED}), count)


INPUTS: dict[str, tuple[Callable[[Lab, int], Job], int]] = {
    "tasks": (_tasks, 50),
    "changed lines": (_diff, 5000),
    "criteria": (_criteria, 100),
}


def scaling(lab: Lab) -> Iterator[Figure]:
    for noun, (make, size) in INPUTS.items():
        small, large = (_times(lab, make(lab, each)) for each in (size // GROWTH, size))
        for name, ms in large.items():
            yield Figure(f"{size:,} {noun}: {name}", ms, "ms", (f"{size // GROWTH}", small[name]), GROWTH)


def _times(lab: Lab, job: Job) -> dict[str, float]:
    """In milliseconds, by stage and by command."""
    (spec := lab.folder / f"{job.label}.md").write_text(job.spec)
    commands = {"run": lab.command_ms("run", "--spec", spec, "--repo", job.repo, "--detach", samples=1)}
    job.id = job.ledger.rows(limit=1)[0].id
    job.decide("spec").suspended("merge")
    commands |= {name: lab.command_ms(name, job.id, samples=1) for name in ("status", "export")}
    commands["approve"] = lab.command_ms("approve", job.id, "--yes", samples=1)
    require(job.outcome() == "merged", "The run was not merged.")
    commands |= {name: lab.command_ms(name, job.id, samples=1) for name in ("watch", "verify")}
    commands["report"] = lab.command_ms("report", job.id, "--output", f"{job.label}.html", samples=1)

    stages: Counter[str] = Counter()
    for each in job.flow_runs():
        if each["parent_task_run_id"]:
            stages[each["name"].removeprefix(f"{job.id} ")] += 1000 * each["total_run_time"]
    return {**stages, **{f"`darkfactory {name}`": ms for name, ms in commands.items()}}
