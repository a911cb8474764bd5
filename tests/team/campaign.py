"""`make two-workers`: 20 runs on PostgreSQL and S3, through a kill, a freeze and a database restart."""

import time
from contextlib import suppress

import psutil

from tests.support import aws
from tests.support.team import Team, listening
from tests.support.waiting import eventually
from tests.team.trial import Trial

RUNS = 20


def signal_all(processes, act):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            act(process)


def test_two_workers_finish_every_run(tmp_path):
    with Team(tmp_path, aws.new_bucket(), aws.variables()) as team:
        team.start_prefect().until(lambda: listening(team.port))
        team.said("deploy")
        first, second = (team.worker(name, own_host=True) for name in ("first", "second"))
        trial, ledger, started, seconds = Trial(team), team.home.ledger, time.monotonic(), {}
        for _ in range(RUNS):
            trial.job().start()

        def await_takeover(fault, job, epoch):
            since = time.monotonic()
            trial.until(lambda: ledger.row(job.id).epoch > epoch)
            seconds[f"takeover after the {fault}"] = round(time.monotonic() - since)

        trial.arm(first)
        with trial.caught() as job:
            epoch = ledger.row(job.id).epoch
            first.kill()
        await_takeover("kill", job, epoch)
        first.start()

        trial.arm(second)
        with trial.caught() as job:
            epoch, frozen = ledger.row(job.id).epoch, second.processes()
            signal_all(frozen, psutil.Process.suspend)
        await_takeover("freeze", job, epoch)
        signal_all(frozen, psutil.Process.resume)

        trial.arm(first)
        with trial.caught():
            merged = trial.merged()
            team.postgres.restart(crash=True)

        figures = trial.finish()
        seconds["all"] = round(time.monotonic() - started)
        assert figures["merged"] == RUNS and figures["calls_cut_off"] >= 2
        assert first.process.poll() is None and second.process.poll() is None, team.output
        eventually(lambda: not [*tmp_path.glob("first/work/*"), *tmp_path.glob("second/work/*")])
        print(f"\n{dict(figures)}\nSeconds: {seconds}\nMerged before the database restarted: {merged}")
