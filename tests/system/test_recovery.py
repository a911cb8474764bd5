"""Whatever dies, and whenever, the run goes on from where it was."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from darkfactory.core.facts import Decided, Directed, Failed
from darkfactory.core.verdicts import attempts_spent
from tests.support.cast import Held, call, last_heard, submit
from tests.support.factory import FLOWS, SERVER
from tests.support.waiting import alive, endless, eventually, kill, running, started_with

pytestmark = pytest.mark.timeout(900)
REFUSE = "BEGIN SELECT RAISE(ABORT, 'refused'); END"
NO_STAGE = f"CREATE TRIGGER no_stage BEFORE INSERT ON flow_run WHEN NEW.parent_task_run_id NOT NULL {REFUSE}"


def change_database(factory, *statements):
    with closing(sqlite3.connect(factory.station.folder / "prefect.db", timeout=60)) as database:
        database.executescript(";".join(statements))


def in_the_middle_of_a_task(factory, second_turn):
    job = factory.job()
    job.cast.will("coder", [call("write_file", path="early.py", content="EARLY = 1\n")], second_turn)
    job.cast.will("coder", submit({"late.py": "LATE = 1\n"}))
    return job.start().decide("spec")


def in_a_model_call(factory):
    job = in_the_middle_of_a_task(factory, held := Held([]))
    job.until(held.asked.is_set)
    return job


def finishes_as_if_nothing_had_happened(job):
    job.finish()
    assert {"early.py", "late.py"} <= {path.name for path in job.repo.iterdir()}
    calls = [json.dumps(request) for request in job.calls()]
    assert len(set(calls)) == len(calls)
    assert (job.run.task("t1").submissions, attempts_spent(job.run.task("t1"))) == (1, 0)
    assert job.facts(Failed) == job.facts(Directed) == []
    job.reaches("Merged")
    job.until(job.is_at_rest)


def nightly_schedules(factory):
    found = factory.deployment("reconcile")["schedules"]
    return {each["schedule"]["cron"]: (each["schedule"]["timezone"], each["active"]) for each in found}


def reschedule(factory):
    """As an operator may in the UI. Both are off, so that neither fires during a test."""
    deployment = factory.deployment("reconcile")
    path, [ours] = f"/deployments/{deployment['id']}/schedules", deployment["schedules"]
    moved = {"cron": "30 1 * * *", "timezone": "Europe/Berlin"}
    factory.api(f"{path}/{ours['id']}", {"schedule": moved, "active": False}, "PATCH")
    factory.api(path, [{"schedule": {"cron": "0 12 * * *"}, "active": False}])
    return {"30 1 * * *": ("Europe/Berlin", False), "0 12 * * *": (None, False)}


def test_everything_is_killed_in_the_middle_of_a_task(factory):
    thinking, seconds = in_a_model_call(factory), endless()
    working = in_the_middle_of_a_task(factory, [call("run_command", command=f"sleep {seconds}")])
    waiting = factory.job().start()
    working.until(lambda: running(seconds))
    waiting.suspended("spec")
    everything, link = factory.processes(), thinking.flow_run_id
    schedules, intake = reschedule(factory), factory.deployment("intake")
    [watching] = intake["schedules"]
    assert factory.request("DELETE", f"/deployments/{intake['id']}/schedules/{watching['id']}").ok

    kill(everything[:1] + started_with(SERVER, everything) + started_with(FLOWS, everything))
    eventually(lambda: not alive(everything), lambda: alive(everything))
    assert factory.cli("down").stdout == "Dark Factory is not running.\n"
    factory.up()

    assert nightly_schedules(factory) == schedules
    assert [each["slug"] for each in factory.deployment("intake")["schedules"]] == ["labelled-issues"]
    finishes_as_if_nothing_had_happened(thinking)
    finishes_as_if_nothing_had_happened(working)
    assert thinking.flow_run_id == link
    assert "outcome unknown" in last_heard(working.cast.requests["coder"][2]).lower()
    assert running(seconds) == []
    assert waiting.submit("spec", decision="reject")["status"] == "ACCEPT"
    assert waiting.outcome() == "rejected"


def test_only_the_flow_is_killed(factory):
    job = in_a_model_call(factory)
    first = job.flow_run_id
    fork_server, *_ = started_with(FLOWS, factory.processes())

    kill(fork_server.children())

    job.suspended("merge")
    assert factory.state(first)["type"] == "CRASHED"
    second = job.flow_run_id
    factory.api(f"/flow_runs/{first}/set_state", {"state": {"type": "SCHEDULED"}})
    assert factory.ended(first)["name"] == "Replaced"
    assert job.flow_run_id == second != first
    finishes_as_if_nothing_had_happened(job)


def test_a_graceful_stop_cancels_nothing_and_leaves_nothing_behind(factory):
    job = in_a_model_call(factory)
    waiting = factory.job().start()
    waiting.suspended("spec")
    everything = factory.processes()

    factory.down()

    assert factory.process.returncode == 0
    assert factory.output.endswith("Runs go on from where they were at the next `darkfactory up`.\n")
    assert "Traceback" not in factory.output
    eventually(lambda: not alive(everything), lambda: alive(everything))
    waiting.decide("spec")
    factory.up()
    finishes_as_if_nothing_had_happened(job)
    waiting.asking("merge")


def test_losing_prefects_database_loses_no_run(factory):
    job = in_a_model_call(factory)
    waiting = factory.job().start()
    form = waiting.suspended("spec")
    everything = factory.processes()

    kill(everything[:1])
    eventually(lambda: not alive(everything), lambda: alive(everything))
    for path in factory.station.folder.glob("prefect.db*"):
        path.unlink()
    factory.up()

    finishes_as_if_nothing_had_happened(job)
    assert waiting.suspended("spec") == form
    waiting.submit("spec", decision="approve")
    waiting.until(lambda: waiting.facts(Decided))


def test_work_goes_on_after_prefect_refuses_a_stage_and_an_artifact(factory):
    change_database(factory, NO_STAGE, f"CREATE TRIGGER no_artifact BEFORE INSERT ON artifact {REFUSE}")
    job = factory.job().start()
    job.until(lambda: job.ledger.row(job.id).wakes > 1)
    change_database(factory, "DROP TRIGGER no_stage")

    job.asking("spec")
    job.logs("The artifacts could not be brought up to date")
    change_database(factory, "DROP TRIGGER no_artifact")
    assert job.facts(Failed) == []
    factory.forget_output()


def test_a_lasting_prefect_error_asks_a_person(factory):
    with factory.block("policy", outage_seconds=1):
        job = factory.job().start()
        job.suspended("spec")
    change_database(factory, NO_STAGE)
    job.decide("spec")

    asking = job.asking("failure")
    change_database(factory, "DROP TRIGGER no_stage")
    assert "Prefect could not run it in 2 tries" in asking.text and "no attempt is spent" in asking.text
    job.decide("failure", "retry")
    job.until(lambda: job.run.planned)
    factory.forget_output()


def test_the_nightly_report_names_zombies_sick_runs_and_repairs_and_no_sick_run_stops_it(factory):
    well, sick = factory.job().start(), factory.job().start()
    for job in (well, sick):
        job.suspended("spec")
    shutil.rmtree(sick.repo)
    path = f"/deployments/{factory.deployment('deliver')['id']}/create_flow_run"
    zombie = factory.api(path, {"name": "zombie", "parameters": {"repo": "/"}, "state": {"type": "RUNNING"}})
    change_database(factory, "UPDATE flow_run_state SET timestamp = '2020' || substr(timestamp, 5)")

    nightly = factory.trigger("reconcile")

    assert factory.ended(nightly)["type"] == "FAILED"
    eventually(lambda: factory.log(nightly).startswith("Open runs: 2. Waiting too long: 0. Problems: 1."))

    report = factory.api("/artifacts/reconcile/latest")["data"]
    assert report.startswith("Open runs: 2. Waiting too long: 0. Problems: 1.\n\n### Problems\n\n")
    assert f"- {sick.id}: its branches need a person: There is no repository at" in report
    assert "### Repaired\n\n- The flow run zombie belonged to no open run, and was closed." in report
    assert (factory.state(zombie["id"])["type"], well.state["type"]) == ("CRASHED", "PAUSED")


def test_a_stopped_runner_is_a_restart_although_prefect_calls_it_cancelled(factory):
    job = factory.job().start()
    job.suspended("spec")
    first, cancelled = job.flow_run_id, {"type": "CANCELLED", "message": "Runner is shutting down."}

    factory.api(f"/flow_runs/{first}/set_state", {"state": cancelled, "force": True})

    job.until(lambda: job.flow_run_id != first)
    job.suspended("spec")
    assert job.facts(Directed) == []


def test_up_stops_and_says_so_when_its_server_dies(factory):
    everything = factory.processes()

    kill(started_with(SERVER, everything))

    eventually(lambda: not alive(everything), lambda: alive(everything))
    assert factory.process.wait() == 1
    assert f"The Prefect server has stopped. Its log is {factory.station.log}" in factory.output
    factory.forget_output()
