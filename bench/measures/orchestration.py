"""What Prefect and the control plane add to a run."""

import time
from collections.abc import Callable, Iterator
from datetime import datetime
from statistics import median

from bench.figures import Figure
from bench.lab import SAMPLES, Lab, require
from bench.peers import MINI
from darkfactory.core.facts import Coded, Gated, Planned, Reviewed
from tests.support.cast import Held, plan, task
from tests.support.job import Job
from tests.support.waiting import eventually

COSTLY = (Planned, Coded, Gated, Reviewed)
"""What a five-task run does in tasks."""


def start(lab: Lab) -> Iterator[Figure]:
    sessions = [MINI.run([]) for _ in range(SAMPLES)]
    reference = MINI.name, median(each.exchanges[0].arrived - each.started for each in sessions)
    factory = lab.factory

    def trigger(job: Job) -> None:
        job.adopt(factory.trigger("deliver", request=job.request, repo=str(job.repo)))

    def command(job: Job) -> None:
        job.id = factory.cli("run", job.request, "--repo", job.repo, "--detach").stdout.strip()

    ways = {
        "Trigger in Prefect": (trigger, "requirements"),
        "`darkfactory run`": (command, "requirements"),
        "Resume by form": (lambda job: job.submit("spec", decision="approve"), "planner"),
        "`darkfactory approve`": (lambda job: factory.cli("approve", job.id, "--yes"), "planner"),
    }
    for name, (act, role) in ways.items():
        seconds = median(_to_first_request(lab, act, role) for _ in range(SAMPLES))
        yield Figure(f"{name} to first model request", seconds, "s", reference, 0.5)


def _to_first_request(lab: Lab, act: Callable[[Job], object], role: str) -> float:
    """The run is then cancelled in Prefect, in the middle of that call, and must end."""
    job, held, arrivals = lab.factory.job(), Held(["Too late."]), []

    def note_and_hold(request: object) -> object:
        arrivals.append(time.time())
        return held(request)

    job.cast.will(role, note_and_hold)
    if role == "planner":
        job.start().suspended("spec")
    started = time.time()
    act(job)
    job.until(held.asked.is_set)
    lab.factory.api(f"/flow_runs/{job.flow_run_id}/set_state", {"state": {"type": "CANCELLING"}})
    require(job.outcome() == "cancelled", "The run outlived its cancellation.")
    held.released.set()
    return arrivals[0] - started


def run(lab: Lab) -> Iterator[Figure]:
    seconds, bare = zip(*(_five_tasks(lab) for _ in range(SAMPLES)), strict=True)
    yield Figure("A five-task run", median(seconds), "s", ("a bare flow", median(bare)), 1.5)


def _five_tasks(lab: Lab) -> tuple[float, float]:
    job = lab.factory.job()
    job.cast.will("planner", plan(*(task(f"t{number}") for number in range(5))))
    job.start().suspended("spec")
    earlier = {each["id"] for each in job.flow_runs()}
    job.decide("spec").suspended("merge")
    stages = [each for each in job.flow_runs() if each["id"] not in earlier]
    states = lab.factory.api(f"/flow_run_states/?flow_run_id={job.flow_run_id}")
    began, ended = sorted(datetime.fromisoformat(state["timestamp"]).timestamp() for state in states)[-2:]
    serving = sum(each.answered - each.arrived for each in lab.exchanges(job))

    tasks = sum(isinstance(event.fact, COSTLY) for event in job.run.events if event.at > began)
    # Prefect records task runs a moment late.
    eventually(lambda: _count_tasks(lab, [each["id"] for each in stages]) == tasks)
    lab.cancel(job)
    return ended - began - serving, lab.in_prefect("bare", len(stages), tasks)


def _count_tasks(lab: Lab, flow_run_ids: list[str]) -> int:
    return lab.factory.api("/task_runs/count", {"flow_runs": {"id": {"any_": flow_run_ids}}})
