"""What happens while Prefect is being asked. A stand-in answers, so that each fault has its exact moment."""

import json
import multiprocessing
import os
import time
import uuid
from concurrent.futures import ProcessPoolExecutor

import pytest

from darkfactory.actions.home import Home
from darkfactory.core.facts import Asked, Decided, Directed
from darkfactory.ledger.leases import acquire
from tests.support.ledgers import REQUESTED, RUN
from tests.support.loopback import serving

FLOW_RUN, OTHER = str(uuid.UUID(int=1)), str(uuid.UUID(int=2))
ASKED = Asked(id="a-1", topic="landing", subject="abc", title="", text="", choices=("retry", "reject"))
REPLY = {
    "flow_run_id": FLOW_RUN,
    "key": "suspended-a-1-response",
    "value": json.dumps({"asking": ASKED.id, "decision": "reject", "name": "Pat"}),
}


def flow_run(state, name=FLOW_RUN):
    state = {"type": state, "timestamp": "2020-01-01T00:00:00Z"}
    return {"id": name, "flow_id": name, "state": state, "labels": {"darkfactory.run": RUN}}


def _enter(folder, url):
    os.environ |= {"PREFECT_HOME": folder, "PREFECT_API_URL": url, "PREFECT__FLOW_RUN_ID": FLOW_RUN}
    os.environ["PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED"] = "false"


def _sweep(folder, location=None, thorough=False):
    from darkfactory.flows.sweep import sweep

    return [str(line) for line in sweep(Home(folder, location), thorough=thorough)]


def _deliver(folder):
    from prefect.exceptions import Pause

    from darkfactory.flows.deliver import deliver

    os.environ["DARKFACTORY_HOME"] = str(folder)
    try:
        state = deliver.fn(request="Greet", repo="/shop")
    except Pause as pause:
        state = pause.state
    return state.name, state.message


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    """The flows run in a process of their own, since Prefect reads its settings on import."""
    with serving(None) as server:
        settings = (
            str(tmp_path_factory.mktemp("profile")),
            f"{server.url}/api".replace("//", "//team:dummy-password@"),
        )
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _enter, settings) as pool:
            yield server, pool


@pytest.fixture
def facing(stand_in):
    server, pool = stand_in

    def run(answers, work, *arguments):
        """`answers` are by the end of the path. Returns the result, and what Prefect was told to change."""

        def respond(request):
            path = request.path.partition("?")[0]
            answer = next((answer for end, answer in answers.items() if path.endswith(end)), 404)
            answer = answer() if callable(answer) else answer
            return (answer, {}, "") if isinstance(answer, int) else (200, {}, json.dumps(answer))

        server.respond, server.requests = respond, []
        result = pool.submit(work, *arguments).result()
        return result, [
            each for each in server.requests if "set_state" in each.path or each.command == "DELETE"
        ]

    return run


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path)
    home.ledger.create(RUN, REQUESTED, FLOW_RUN)
    return home


def test_a_slow_sweep_leaves_a_driver_alone_whose_lease_was_renewed_meanwhile(facing, home):
    lease = acquire(home.ledger.database, RUN)
    home.ledger.change(RUN, leased_at=0)

    def slowly():
        lease.renew()
        return [flow_run("RUNNING")]

    assert facing({"/flow_runs/filter": slowly, "/input/filter": []}, _sweep, home.path) == ([], [])


def test_a_sweep_that_has_lost_its_lock_leaves_a_submitted_form_for_the_next(facing, postgres, tmp_path):
    ledger = Home(tmp_path, location := postgres.new_schema()).ledger
    ledger.create(RUN, REQUESTED, FLOW_RUN)
    ledger.append(RUN, ASKED)

    def too_late():
        hang_up = "SELECT pg_terminate_backend(pid, 60000) FROM pg_locks WHERE locktype = 'advisory'"
        ledger.database.read(lambda connection: connection.exec_driver_sql(hang_up).all())
        return [REPLY]

    answers = {"/flow_runs/filter": [flow_run("CRASHED")], "/input/filter": too_late}
    lines, changes = facing(answers, _sweep, tmp_path, location)

    assert "sweep lock was lost" in lines[0] and changes == []
    ledger.database.close()


def test_cleaning_up_backs_off_after_it_has_failed_but_reconcile_tries_at_once(facing, home):
    home.ledger.append(RUN, Directed(verb="cancel", by="Pat"))
    home.ledger.change(RUN, flow_run_id=None, fruitless_wakes=9, woken_at=time.time())

    facing({}, _sweep, home.path)
    assert not home.ledger.row(RUN).tidied
    facing({}, _sweep, home.path, None, True)
    assert home.ledger.row(RUN).tidied


def test_a_form_counts_although_its_flow_run_was_replaced(facing, home):
    home.ledger.append(RUN, ASKED)
    home.ledger.change(RUN, flow_run_id=OTHER)
    answers = {FLOW_RUN: flow_run("RUNNING"), "/flow_runs/filter": [flow_run("PAUSED", OTHER)]}
    answers |= {"/input/filter": [REPLY], "/block_documents/filter": [], "-response": 204}

    (name, _), _ = facing(answers, _deliver, home.path)

    assert name == "Replaced" and isinstance(home.ledger.events(RUN)[-1].fact, Decided)


def test_a_run_whose_settings_prefect_cannot_give_is_left_to_the_sweep(facing, home):
    answers = {FLOW_RUN: flow_run("RUNNING"), "/block_documents/filter": 500}

    (name, message), changes = facing(answers, _deliver, home.path)

    assert (name, changes) == ("Interrupted", [])
    assert "500" in message and message.endswith("No work is lost.") and "dummy-password" not in message


def test_a_request_that_is_no_run_yet_is_put_off_and_not_lost(facing, tmp_path):
    accepted = {"status": "ACCEPT", "details": {"type": "accept_details"}, "state": None}
    answers = {FLOW_RUN: flow_run("RUNNING"), "/block_documents/filter": 500, "/set_state": accepted}

    (name, _), [change] = facing(answers, _deliver, tmp_path)

    assert name == json.loads(change.body)["state"]["name"] == "AwaitingRetry"
