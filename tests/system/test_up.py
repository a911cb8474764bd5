"""What `up` opens to whom, and how it runs many runs."""

import json
import os
import socket
import stat
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import requests

from darkfactory.core.facts import Baselined, Decided, Started, read_fact
from darkfactory.deployments.doorbell import Doorbell
from darkfactory.ledger import notices
from darkfactory.ledger.tables import NoticeRow
from tests.line.test_acceptance_verdicts import PROGRAM, expects, scenarios
from tests.support.cast import QUESTION, Held, call, review
from tests.support.factory import Factory
from tests.support.loopback import serving
from tests.support.model_server import API_KEY, OVERLOADED, ApiError
from tests.support.repos import commit, contents, git, write
from tests.support.waiting import endless, eventually, running
from tests.system.notifiers import heard, mattermost, saved, webhook

pytestmark = pytest.mark.timeout(900)
THEIR_PROFILE = 'active = "mine"\n[profiles.mine]\nPREFECT_SERVER_API_BASE_PATH = "/theirs"\n'


@pytest.fixture(scope="module")
def unstarted(unstarted):
    """Its user has a Prefect of their own, with settings that would break this one."""
    user = unstarted.folder / "user"
    write(user, {".prefect/profiles.toml": THEIR_PROFILE})
    write(unstarted.folder, {".env": "PREFECT_SERVER_UI_ENABLED=false\n"})
    unstarted.env |= {
        "HOME": str(user),
        "PREFECT_HOME": str(user / ".prefect"),
        "PREFECT_PROFILE": "mine",
        "PREFECT_API_URL": unstarted.server.url,
        "PREFECT_API_KEY": "dummy",
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{user}/.prefect/theirs.db",
    }
    return unstarted


@pytest.fixture
def visitor():
    with requests.Session() as session:
        session.trust_env = False
        yield session


def test_it_listens_on_loopback_and_only_to_those_who_sign_in(factory, visitor):
    api, signed_in = f"{factory.url}/api", tuple(factory.station.password.split(":"))
    sockets = [each for process in factory.processes() for each in process.net_connections()]

    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert visitor.get(f"{api}/admin/settings").status_code == 401
    assert visitor.get(f"{api}/admin/settings", auth=("factory", "guess")).status_code == 401
    forged = visitor.post(f"{api}/flows/filter", auth=signed_in)
    assert (forged.status_code, forged.json()["detail"]) == (403, "Missing CSRF token.")
    for origin, allowed in ((factory.url, factory.url), ("http://example.com", None)):
        answer = visitor.get(f"{api}/health", headers={"Origin": origin})
        assert answer.headers.get("access-control-allow-origin") == allowed


def test_its_secrets_stay_in_private_files_and_its_telemetry_is_off(factory):
    settings, home = factory.api("/admin/settings"), factory.home.path
    stored = b"".join(path.read_bytes() for path in factory.station.folder.glob("prefect.db*"))

    assert settings["server"]["analytics_enabled"] is False
    assert settings["cloud"]["enable_orchestration_telemetry"] is False
    assert f"Sign in with the password in {home / 'password'}" in factory.greeting
    for secret in (home / "password", home / "encryption.key"):
        assert stat.S_IMODE(secret.stat().st_mode) == 0o600
        assert secret.read_bytes() not in stored + factory.greeting.encode() + json.dumps(settings).encode()
    assert b"ENCRYPTION_KEY" not in stored


def test_doctor_says_that_no_block_is_in_use_and_names_one_that_its_name_hides(factory):
    with saved(factory, "dark-factory-policy", "mine", {}):
        said = " ".join(factory.cli("doctor").stdout.split())

    assert "No block of settings is in use" in said and "From the blocks" not in said
    assert "The block dark-factory-policy/mine is not used" in said and "Nobody is notified" in said


def test_a_second_up_and_a_taken_port_are_refused(factory, tmp_path):
    second = factory.cli("up", "--port", 0)
    assert second.returncode == 2
    assert (
        second.stderr == f"Dark Factory is already running at {factory.url}. `darkfactory down` stops it.\n"
    )

    with Factory(tmp_path) as other, socket.create_server(("127.0.0.1", 0)) as taken:
        refused = other.cli("up", "--port", port := taken.getsockname()[1])
    assert refused.returncode == 2
    assert refused.stderr.startswith(
        f"Port {port} is already in use. Choose another with `darkfactory up --port N`"
    )


def test_the_story_is_live_in_the_log_and_each_stage_is_a_subflow(factory):
    job, held = factory.job(), Held([call("emit_questions", questions=[QUESTION])])
    job.cast.will("requirements", OVERLOADED, [call("emit_commentary", text="It is fixed today.")], held)
    job.cast.will("requirements", job.ready())
    job.start(specified=False).until(held.asked.is_set)

    job.logs("It is fixed today.")
    job.until(lambda: job.artifacts().get("progress", {}).get("description") == "Writing the spec")
    held.released.set()
    job.decide("questions", "answer", answers=("Hi",)).decide("spec").finish()

    job.logs("The run was merged.")
    job.until(job.is_at_rest)
    driver, *stages = job.flow_runs()
    assert (driver["name"], driver["state_name"]) == (f"{job.id} Greet by name", "Merged")
    names = [stage["name"].removeprefix(f"{job.id} ") for stage in stages]
    # A decision that comes before the driver has looked again is acted on in the same subflow.
    doing = ["Writing the spec", "Planning", "Coding", "Reviewing", "Documenting", "Handing over"]
    assert list(dict.fromkeys(names)) == doing
    assert {stage["state_name"] for stage in stages} == {"Completed"}
    assert "Overloaded" in factory.log(stages[0]["id"])
    assert "Traceback" not in "".join(factory.log(each["id"]) for each in job.flow_runs())
    shown = job.until(lambda: (found := job.artifacts())["progress"]["data"] == 100 and found)
    assert shown["spec"]["data"] == job.run.spec.markdown
    assert json.loads(shown["tasks"]["data"])[0].items() >= {"Task": "t1", "State": "merged"}.items()
    assert "Merge into main: Pat chose approve." in shown["evidence"]["data"]
    assert contents(factory.folder / "user") == {".prefect/profiles.toml": THEIR_PROFILE.encode()}


def test_a_stage_that_is_entered_again_after_a_resume_is_a_new_subflow(factory):
    job = factory.job()
    job.cast.will("requirements", [call("emit_questions", questions=[QUESTION])], job.ready())

    job.start(specified=False).submit("questions", decision="answer", answer_1="Hi")
    job.until(lambda: job.run.answers)
    job.suspended("spec")

    assert [each["name"] for each in job.flow_runs()[1:]] == [f"{job.id} Writing the spec"] * 2
    assert job.artifacts()["progress"]["description"] == "Waiting for a person: Approve the spec"


def test_each_way_out_of_an_escalation_works_as_a_form_and_the_story_is_notified_once(factory):
    job, stuck = factory.job(PROGRAM), [call("submit_work", summary="No.", blocked_reason="It is fine.")]
    [written] = scenarios("new")
    written["input"]["scenarios"][0]["given"] = job.label  # the tester is shown nothing else that holds it
    job.cast.will("scenario_writer", [written])
    job.cast.will("coder", stuck, stuck)
    job.cast.will("code_reviewer", review(("blocking", "It is too short.")))
    job.cast.will("tester", *[expects("Hello", held_before="It always said that.")] * 2)
    git(job.repo, "switch", "--create", "mine")
    commit(job.repo, {"mine.py": "MINE = 1\n"})
    git(job.repo, "switch", "main")
    job.spec = job.spec.replace("# Greet by name", "# Greet @all <!channel>")
    replies = [
        ("spec", {"decision": "approve"}),
        ("task", {"decision": "retry", "commit": " mine "}),
        ("task", {"decision": "waive", "waive": "code-1,", "comment": "Short is good."}),
        ("uat", {"decision": "correct", "waive": "greeted", "comment": "Greet in English."}),
        ("uat", {"decision": "reclassify", "waive": "greeted", "comment": "It is old."}),
        ("merge", {"decision": "approve"}),
    ]

    with (
        serving(lambda request: (403 if "broken" in request.path else 200, {}, "ok")) as chat,
        mattermost(factory, "darkfactory", chat),
        webhook(factory, "ops", f"{chat.url}/broken-s3cret"),
        factory.block("policy", notify=["custom-webhook/ops"]),
    ):
        job.start()
        for number, (topic, reply) in enumerate(replies, 1):
            job.until(lambda number=number: len(heard(chat, job)) == number)
            assert job.state["name"] == "Suspended"
            opening = job.description(topic).partition("<details>")[0]
            assert job.submit(topic, **reply)["status"] == "ACCEPT"
            job.until(lambda number=number: len(job.facts(Decided)) == number)
        job.until(lambda: len(heard(chat, job)) > len(replies))
        *askings, end = heard(chat, job)
        # What a sender that died leaves behind.
        sent = NoticeRow(
            run_id=job.id, occasion="end", block="mattermost-webhook/darkfactory", state="sent", tries=1
        )
        job.until(lambda: notices.move(job.ledger.database, sent, "sending", 0))
        [again] = job.until(lambda: heard(chat, job)[len(askings) + 1 :])
        assert again.startswith(end) and "may have had this message already" in again

    assert job.outcome() == "merged" and (job.repo / "mine.py").exists()
    for risk in ("Sam waived", "Short is good.", "Sam corrected greeted", "Sam reclassified greeted"):
        assert risk in opening
    assert len(askings) == len(replies) and "was merged" in end
    for text in askings:
        assert f"{factory.url}/v2/runs/flow-run/{job.flow_run_id}\n" in text and "choose Resume" in text
        assert "Greet" in text and not set(text) & set("@<")
    job.logs("The notification through custom-webhook/ops failed: the service answered 403.")
    assert "s3cret" not in factory.log(job.flow_run_id) + factory.output


def test_a_result_is_stored_as_json_at_once_and_a_failure_is_not(factory):
    job, held = factory.job(), Held([])
    leak = ApiError(500, "api_error", f"Bad key {API_KEY}")
    job.cast.will("code_reviewer", leak, held)
    job.start().decide("spec").until(held.asked.is_set)

    def stored():
        keys = [each.key for each in job.facts(Started) if "reviewer" in each.doing]
        return [json.loads(path.read_text()) for key in keys if (path := factory.home.results / key).exists()]

    (record,) = job.until(stored)
    assert record["metadata"]["serializer"]["type"] == "json"
    assert read_fact(*json.loads(record["result"])).role == "security_reviewer"
    assert API_KEY not in str(contents(factory.home.results)) + json.dumps(job.task_runs())


def test_a_baseline_is_reused_across_runs_unless_its_result_is_damaged(factory):
    def baseline_of(job):
        job.start().asking("spec")
        ended = job.until(
            lambda: [each for each in job.task_runs() if "base" in each["name"] and each["end_time"]]
        )
        return job.facts(Baselined), {each["state_name"] for each in ended}

    first = factory.job()
    facts, states = baseline_of(first)
    assert states == {"Completed"}
    assert baseline_of(factory.job(repo=first.repo)) == (facts, {"Cached"})

    for path in factory.home.results.glob("baseline-*"):
        path.write_bytes(path.read_bytes()[:20])
    assert baseline_of(factory.job(repo=first.repo))[0] == facts
    assert baseline_of(factory.job(repo=first.repo)) == (facts, {"Cached"})


def test_the_command_line_and_a_form_race_for_one_decision(factory):
    job = factory.job().start()
    job.suspended("spec")
    reply = {"run_input": {"asking": job.run.asking.id, "name": "Sam", "decision": "reject"}}
    pool = f"/work_pools/{factory.deployment('deliver')['work_pool_name']}"

    # With the pool paused, the form is accepted by Prefect but has not reached the ledger.
    factory.api(pool, {"is_paused": True}, "PATCH")
    assert factory.api(f"/flow_runs/{job.flow_run_id}/resume", reply)["status"] == "ACCEPT"
    approved = factory.cli("approve", job.id, "--yes", "--name", "Pat")
    factory.api(pool, {"is_paused": False}, "PATCH")

    assert approved.returncode == 0
    job.logs("A form decided nothing: Pat has already decided this: approve.")
    job.asking("merge")
    assert [(each.by, each.choice) for each in job.facts(Decided)] == [("Pat", "approve")]


def test_a_run_that_is_cancelled_while_it_waits_says_so_in_its_task_table_and_its_log(factory):
    def states():
        return [row["State"] for row in json.loads(job.artifacts()["tasks"]["data"])]

    job = factory.job()
    job.cast.will("coder", [call("submit_work", summary="No.", blocked_reason="It cannot be done.")])
    job.start().decide("spec").suspended("task")
    assert states() == ["needs a person"]

    factory.cancel_open_runs()

    assert states() == ["unfinished"] and job.artifacts()["progress"]["description"] == "Cancelled"
    job.logs("Pat said: cancel.\nThe run was cancelled.")


def test_the_server_rings_for_a_change_and_a_waiting_run_can_be_cancelled_in_prefect(factory):
    job, bell = factory.job(), Doorbell(factory.station.folder, patience=3600)
    job.start().suspended("spec")
    job.until(lambda: (row := job.ledger.row(job.id)).settled == row.version)
    assert bell.has_rung()
    job.until(lambda: job.state and not bell.has_rung())

    with factory.block("policy"):
        eventually(bell.has_rung)
    eventually(bell.has_rung)
    factory.api(f"/flow_runs/{job.flow_run_id}/set_state", {"state": {"type": "CANCELLING"}})
    eventually(bell.has_rung)
    assert job.outcome() == "cancelled"


def test_cancel_from_the_command_line_ends_every_child_process(factory):
    seconds = endless()
    job = factory.job({"check.sh": f"setsid sleep {seconds} & sleep {seconds}\n"}).start()
    job.until(lambda: len(running(seconds)) == 2)

    assert factory.cli("cancel", job.id).returncode == 0

    assert job.outcome() == "cancelled"
    assert running(seconds) == []
    job.reaches("Cancelled")


def test_runs_queue_by_urgency_each_in_one_flow_run(factory):
    busy, plain, urgent = jobs = [factory.job() for _ in range(3)]
    holds = [Held(job.ready()) for job in jobs]
    for job, held in zip(jobs, holds, strict=True):
        job.cast.will("requirements", held)
    with factory.block("policy", concurrent_runs=1):
        busy.start(specified=False).until(holds[0].asked.is_set)
        plain.adopt(factory.trigger("deliver", request=plain.request, repo=str(plain.repo))).reaches("Queued")
        urgent.start(specified=False, urgency=1).reaches("Queued")
        links = [job.flow_run_id for job in jobs]

        holds[0].released.set()
        urgent.until(holds[2].asked.is_set)
        assert not holds[1].asked.is_set()
        holds[2].released.set()
        holds[1].released.set()
        plain.suspended("spec")

    assert [job.flow_run_id for job in jobs] == links


def test_a_long_wait_holds_no_process_and_can_be_cut_short(factory):
    job = factory.job()
    job.cast.will("requirements", ApiError(429, "rate_limit_error", "Slow down", {"retry-after": "900"}))
    job.start(specified=False).reaches("AwaitingRetry")
    link = job.flow_run_id
    assert job.ledger.row(job.id).holder is None

    assert factory.cli("retry", job.id).returncode == 0

    job.suspended("spec")
    assert job.flow_run_id == link


def test_a_wrong_block_is_named_and_holds_runs_until_it_is_mended(factory):
    job = factory.job()
    with factory.block("policy", attempts=0):
        eventually(lambda: factory.station.running().problem)
        refused = factory.cli("run", job.request, "--repo", job.repo)
        job.start().until(lambda: f"{job.id}: could not be reconciled" in factory.output)

    assert refused.returncode == 2
    assert (
        'The Dark Factory Policy block "default" is wrong. Edit it in the Prefect UI. attempts:'
        in refused.stderr
    )
    job.asking("spec")


def test_ten_runs_at_once_finish_without_a_database_failure(factory):
    jobs = [factory.job() for _ in range(10)]
    holds = [Held(job.ready()) for job in jobs]

    def deliver(job, held):
        job.cast.will("requirements", held)
        job.adopt(factory.trigger("deliver", request=job.request, repo=str(job.repo)))
        job.until(lambda: all(each.asked.is_set() for each in holds))
        held.released.set()
        job.submit("spec", decision="approve")
        job.until(lambda: job.run.frozen)
        job.finish()
        return {each["state_type"] for each in job.flow_runs()}

    with factory.block("policy", concurrent_runs=10), ThreadPoolExecutor(10) as pool:
        assert list(pool.map(deliver, jobs, holds)) == [{"COMPLETED"}] * 10
    assert "locked" not in factory.station.log.read_text() + factory.output


def test_reconcile_is_nightly_and_works_as_a_deployment_and_as_a_command(factory):
    def stale():
        write(factory.home.results, {"stale": "{}"})
        os.utime(factory.home.results / "stale", (0, 0))

    (schedule,) = factory.deployment("reconcile")["schedules"]
    assert (schedule["schedule"]["cron"], schedule["active"]) == ("0 3 * * *", True)

    stale()
    assert factory.ended(factory.trigger("reconcile"))["name"] == "Completed"
    assert "Unused cache entries removed: 1." in factory.api("/artifacts/reconcile/latest")["data"]
    stale()
    assert json.loads(factory.cli("reconcile", "--json").stdout) == ["Unused cache entries removed: 1."]
    assert not (factory.home.results / "stale").exists()
