"""`make two-workers`: 20 runs on PostgreSQL and S3, through a kill, a freeze and a database restart."""

import time
from contextlib import suppress

import psutil
import pytest

from tests.support import aws
from tests.support.team import Team, listening
from tests.support.waiting import eventually
from tests.team.trial import Trial


def signal_all(processes, act):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            act(process)


@pytest.mark.timeout(3600)
def test_two_workers_finish_every_run(tmp_path):
    variables = aws.variables() | {"DARKFACTORY_POLICY__CONCURRENT_RUNS": "8"}
    with Team(tmp_path, aws.new_bucket(), variables) as team:
        team.start_prefect().until(lambda: listening(team.port))
        team.said("deploy")
        workers = [team.worker(name, own_host=True) for name in ("first", "second")]
        for each in workers:
            each.until(lambda each=each: "is working" in each.log.read_text())
        trial, ledger, started = Trial(team), team.home.ledger, time.monotonic()

        def wave(runs):
            """Each fault has its own, so that a fast machine cannot finish them all beforehand."""
            trial.arm(*workers)
            for _ in range(runs):
                trial.job().start()
            return trial.caught()

        def held_by(worker):
            return {
                row.id: row.epoch for row in ledger.untidied() if (row.holder or "").startswith(worker.name)
            }

        def await_takeover(fault, worker, held):
            since = time.monotonic()
            trial.until(lambda: all(ledger.row(run).epoch > epoch for run, epoch in held.items()))
            print(f"\n{worker.name} was {fault} with {len(held)} runs.", end=" ")
            print(f"All had been taken over after {time.monotonic() - since:.0f} s.", flush=True)

        with wave(8) as (worker, _):
            worker.kill()
            held = held_by(worker)
        worker.start()
        await_takeover("killed", worker, held)

        with wave(7) as (worker, _):
            signal_all(frozen := worker.processes(), psutil.Process.suspend)
            held = held_by(worker)
        await_takeover("frozen", worker, held)
        signal_all(frozen, psutil.Process.resume)

        with wave(5):
            print(f"The database crashed with {len(ledger.untidied())} runs open.", flush=True)
            team.postgres.restart(crash=True)

        figures = trial.finish()
        print(f"{dict(figures)} in {time.monotonic() - started:.0f} s")
        assert figures["merged"] == 20 and figures["calls_cut_off"] >= 2
        assert all(each.process.poll() is None for each in workers), team.output
        eventually(lambda: not list(tmp_path.glob("*/work/*")))
