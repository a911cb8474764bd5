"""What only a database server can do to the ledger: restart, fall silent, refuse, and keep its own time."""

import socket
import socketserver
import subprocess
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from darkfactory.actions.home import Home
from darkfactory.adapters.masking import Masker
from darkfactory.core.errors import InputError
from darkfactory.core.facts import Said
from darkfactory.core.pricing import Usage
from darkfactory.core.receipts import broken_links
from darkfactory.deployments.station import Station
from darkfactory.ledger.backend import LedgerUnavailable
from darkfactory.ledger.conversations import Account, Conversation, Receipt, read_conversation
from darkfactory.ledger.leases import LEASE_SECONDS, acquire, is_held
from darkfactory.ledger.receipts import read_record
from tests.support.ledgers import REQUESTED, RUN, calls_in
from tests.support.postgres import PASSWORD
from tests.support.waiting import eventually

FREEZE = """
import os, signal, sys
from darkfactory.ledger.backend import LedgerUnavailable, Patience
from darkfactory.ledger.database import Database
from darkfactory.ledger.leases import change_run, lock_run

database, frozen = Database(sys.argv[1], Patience(silence=1)), []
def work(connection):
    lock_run(connection, "run1")
    if not frozen:
        frozen.append(os.kill(os.getpid(), signal.SIGSTOP))
    change_run(connection, "run1", wakes=7)
try:
    with database.lock("sweep"):
        database.write(work)
except LedgerUnavailable as error:
    print(error)
"""


@pytest.fixture
def location(postgres):
    return postgres.new_schema()


class Wire(socketserver.ThreadingTCPServer):
    """Carries connections to the server, and breaks the one that next commits."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.lose = port, None

    def finish_request(self, client, _):
        with socket.create_connection(("127.0.0.1", self.port)) as server:
            doomed = threading.Event()
            threading.Thread(target=self._answer, args=(server, client, doomed), daemon=True).start()
            while said := client.recv(65536):
                if self.lose and b"COMMIT\0" in said:
                    lost, self.lose = self.lose, None
                    if lost == "request":
                        break
                    doomed.set()
                server.sendall(said)
            with suppress(OSError):
                server.shutdown(socket.SHUT_RDWR)

    def _answer(self, server, client, doomed):
        with suppress(OSError):
            while (said := server.recv(65536)) and not doomed.is_set():
                client.sendall(said)
            client.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("lost", ["request", "reply"])
def test_each_write_happens_once_when_its_commit_is_cut_off(postgres, location, opened, lost):
    def cut(write):
        wire.lose = lost
        result = write()
        assert wire.lose is None
        return result

    def first_of_its_kind(run):
        assert len(run.events) == 1

    direct = opened()
    with Wire(postgres.port) as wire:
        threading.Thread(target=wire.serve_forever, args=(0.01,), daemon=True).start()
        ledger = opened(location.replace(f":{postgres.port}/", f":{wire.server_address[1]}/"))
        ledger.untidied()
        cut(lambda: ledger.create(RUN, REQUESTED))
        lease = cut(lambda: acquire(ledger.database, RUN))
        cut(lambda: ledger.append(RUN, Said(text="once"), lease=lease, check=first_of_its_kind))
        conversation = Conversation(lease, "coder", Account("coder", "a-model", run_usd=3))
        call = cut(lambda: conversation.reserve("first", 2))
        conversation.append({"n": 1}, receipt=Receipt(call, "completed", Usage(), 1))
        cut(conversation.store)
        conversation.append({"n": 2})
        cut(lambda: conversation.reserve("first", 2))
        cut(lease.release)
        wire.shutdown()

    assert (lease.epoch, direct.row(RUN).epoch) == (1, 2)
    assert [event.fact for event in direct.events(RUN)] == [REQUESTED, Said(text="once")]
    assert read_conversation(direct.database, RUN, "coder") == [{"n": 1}, {"n": 2}]
    assert [(row.outcome, row.usd) for row in calls_in(direct)] == [("completed", 1), ("ambiguous", 2)]


def test_writers_lose_and_repeat_nothing_when_the_server_crashes_under_them(postgres, ledger, opened):
    enough = threading.Event()

    def write(name):
        own, said = opened(), []
        while not enough.wait(0.02):
            said.append(f"{name} {len(said)}")
            own.append(RUN, Said(text=said[-1]))
        return said

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, name) for name in "abc"]
        try:
            eventually(lambda: len(ledger.events(RUN)) > 10)
            postgres.restart(crash=True)
            before = len(ledger.events(RUN))
            eventually(lambda: len(ledger.events(RUN)) > before + 10)
        finally:
            enough.set()
    said = [text for writer in writers for text in writer.result()]
    assert sorted(event.fact.text for event in ledger.events(RUN)[1:]) == sorted(said)
    assert list(broken_links(RUN, *read_record(ledger.database, RUN))) == []


def test_a_long_outage_is_a_transient_failure_and_costs_no_holder_its_lease(postgres, ledger, opened):
    lease, impatient = acquire(ledger.database, RUN), opened(outage=0)
    ledger.change(RUN, leased_at=time.time() - 10 * LEASE_SECONDS)
    postgres.stop()
    try:
        for use in (lambda: impatient.append(RUN, Said(text="no")), lambda: opened(opening=0)):
            with pytest.raises(LedgerUnavailable, match=r"127\.0\.0\.1.*Check the server") as raised:
                use()
            assert raised.value.cause == "transient"
            assert PASSWORD not in "".join(traceback.format_exception(raised.value))
    finally:
        postgres.start()
    assert not is_held(ledger.row(RUN))
    assert acquire(opened(restart=600).database, RUN) is None
    ledger.append(RUN, Said(text="back"), lease=lease)


def test_a_frozen_client_loses_its_locks_and_writes_nothing_when_it_wakes(ledger, location):
    with subprocess.Popen([sys.executable, "-c", FREEZE, location], stdout=subprocess.PIPE) as child:
        frozen = psutil.Process(child.pid)
        try:
            eventually(lambda: frozen.status() in (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE))
            with ledger.database.lock("sweep"):
                ledger.append(RUN, Said(text="meanwhile"))
        finally:
            frozen.resume()
        assert b"sweep lock was lost" in child.stdout.read()
    assert ledger.row(RUN).wakes == 0


def test_a_client_that_is_only_busy_keeps_its_lock(ledger, opened):
    busy = opened(silence=3)
    with busy.database.lock("sweep"):
        time.sleep(3.5)
        busy.change(RUN, wakes=1)
    assert ledger.row(RUN).wakes == 1


@pytest.mark.parametrize("skew", [-3600, 3600])
def test_a_lease_is_timed_by_the_server_whatever_this_machines_clock_says(ledger, monkeypatch, skew):
    true_time = time.time
    with monkeypatch.context() as wrong:
        wrong.setattr(time, "time", lambda: true_time() + skew)
        acquire(ledger.database, RUN).renew()
        assert is_held(ledger.row(RUN))
    assert is_held(ledger.row(RUN))
    ledger.change(RUN, leased_at=true_time() - LEASE_SECONDS - 1)
    monkeypatch.setattr(time, "time", lambda: true_time() + skew)
    assert not is_held(ledger.row(RUN))


def test_a_wrong_address_is_refused_with_its_fix_and_without_its_password(postgres, location, opened):
    latin = postgres.new_database("ENCODING 'LATIN1'")
    for address, told in {
        location.replace(PASSWORD, f"{PASSWORD}-2"): "password authentication failed",
        postgres.url("absent"): '"absent" does not exist',
        location.replace(PASSWORD, f"x@{PASSWORD}"): "as %40",
        location.replace("postgresql:", "mysql:"): "not of the form",
        location.replace("@", ""): "not of the form",
        location + "&colour=red": "colour",
        PASSWORD: "not of the form",
        latin: "ENCODING 'UTF8'",
    }.items():
        with pytest.raises(InputError, match=told) as raised:
            opened(address)
        assert PASSWORD not in "".join(traceback.format_exception(raised.value))


def test_the_setting_reaches_the_ledger_and_nothing_else(ledger, location, tmp_path, monkeypatch):
    monkeypatch.setenv("DARKFACTORY_HOME", str(tmp_path))
    monkeypatch.setenv("DARKFACTORY_DATABASE_URL", location)
    assert Home().ledger.exists(RUN)
    assert not (tmp_path / "ledger.db").exists()
    assert not Home(tmp_path / "demo").ledger.exists(RUN)
    assert PASSWORD not in str(Station(Home()).prefect.for_server("http://127.0.0.1:1"))
    assert PASSWORD not in Masker.from_environment().mask(f"Try {PASSWORD}")
