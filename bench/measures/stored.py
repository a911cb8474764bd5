"""A factory with a long past, and many runs that wait for people."""

import time
from collections.abc import Iterator

import psutil
from sqlalchemy import insert, select, update

from bench.figures import Figure
from bench.lab import Lab, require
from darkfactory.actions.intake import new_run_id
from darkfactory.adapters.git.command import Git
from darkfactory.ledger.tables import CallRow, FactRow, RunRow
from tests.support.job import Job
from tests.support.waiting import eventually

STORED, WAITING = 10_000, 1_000
IDLE_SECONDS = 30
"""The longest pause between two looks of an idle `up`."""


def reconcile(lab: Lab) -> Iterator[Figure]:
    merged, waiting = lab.build(lab.factory.job()), lab.build(lab.factory.job())
    merged.finish()
    waiting.suspended("merge")
    waiting.until(lambda: (row := waiting.ledger.row(waiting.id)).settled == row.version)
    processes, times = [], {"status": [], "reconcile": []}
    for stored, asking in ((STORED // 10, WAITING // 10), (STORED * 9 // 10, WAITING * 9 // 10)):
        _copy(merged, [None] * (stored - asking))
        _copy(waiting, lab.in_prefect("suspend_like", waiting.flow_run_id, asking))
        for name, taken in times.items():
            taken.append(lab.command_ms(name, samples=1))
        processes.append(len(lab.factory.processes()))

    seconds, done = lab.in_prefect("reconcile")
    require(not done, f"Waiting runs were disturbed: {done[:3]}")
    yield Figure("Reconciling 10,000 runs, 1,000 of them waiting", seconds, "CPU s", most=2)
    yield Figure("More processes for 900 more waiting runs", processes[1] - processes[0], most=0)
    for name, (tenth, whole) in times.items():
        yield Figure(f"`darkfactory {name}` of them all", whole, "ms", ("a tenth", tenth), 10)

    everything, before = lab.factory.processes(), _cpu_seconds(lab.factory.processes())
    time.sleep(IDLE_SECONDS)
    share = 100 * (_cpu_seconds(everything) - before) / IDLE_SECONDS
    yield Figure("`up` and its server meanwhile", share, "% of a core")

    ledger, before = waiting.ledger, _cpu_seconds(everything[:1])
    ledger.database.write(lambda connection: connection.execute(update(RunRow).values(settled=0)))
    eventually(lambda: not ledger.rows(RunRow.tidied.is_(False), RunRow.settled == 0, limit=1))
    yield Figure("A first look at all 1,000 at once", _cpu_seconds(everything[:1]) - before, "CPU s", most=2)


def _cpu_seconds(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _copy(job: Job, flow_run_ids: list[str | None]) -> None:
    """Store a real run again under new ids, one for each flow run. Driving each would take hours."""
    copies = {new_run_id(f"{job.id}/{each}/{time.time()}/{n}"): each for n, each in enumerate(flow_run_ids)}
    with job.ledger.database.writing() as connection:
        run = connection.execute(select(RunRow).where(RunRow.id == job.id)).mappings().one()
        connection.execute(insert(RunRow), [{**run, "id": id, "flow_run_id": copies[id]} for id in copies])
        for table in (FactRow, CallRow):
            rows = connection.execute(select(table).where(table.run_id == job.id)).mappings()
            kept = [{name: value for name, value in row.items() if name != "id"} for row in rows]
            connection.execute(insert(table), [_renamed(row, job.id, id) for id in copies for row in kept])
    if not job.run.outcome:
        forge = job.factory.home.forge(job.run.source.repo)
        refs = {forge.published_ref(name): head for name, head in job.run.published.items()}
        lines = (f"create {ref.replace(job.id, id)} {head}\n" for id in copies for ref, head in refs.items())
        Git(job.repo).run("update-ref", "--stdin", stdin="".join(lines).encode())


def _renamed(row: dict, old: str, new: str) -> dict:
    """A run's facts name its refs after it."""
    body = {"body": row["body"].replace(f"{old}/", f"{new}/")} if "body" in row else {}
    return row | body | {"run_id": new}
