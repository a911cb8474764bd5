import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from darkfactory.core.facts import Said
from darkfactory.core.pricing import Usage
from darkfactory.ledger.conversations import Account, Conversation, Receipt, read_conversation
from darkfactory.ledger.leases import LEASE_SECONDS, LeaseLost, acquire, is_held
from tests.support.ledgers import RUN, calls_in

HOLD = """
import pathlib, sys
from darkfactory.ledger.database import Database
from darkfactory.ledger.leases import acquire
location = sys.argv[1] if "://" in sys.argv[1] else pathlib.Path(sys.argv[1])
print(acquire(Database(location), sys.argv[2]).epoch, flush=True)
sys.stdin.read()
"""


def lapse(ledger):
    ledger.change(RUN, leased_at=time.time() - LEASE_SECONDS - 1)


def test_of_many_that_ask_at_once_one_gets_the_lease(ledger):
    with ThreadPoolExecutor(8) as pool:
        leases = list(pool.map(lambda _: acquire(ledger.database, RUN), range(8)))
    assert [lease.epoch for lease in leases if lease] == [1]


def test_every_write_from_an_older_epoch_is_refused(ledger):
    old = acquire(ledger.database, RUN)
    conversation = Conversation(old, "coder", Account("coder", "a-model", run_usd=10))
    call = conversation.reserve("first", 2)
    lapse(ledger)
    new = acquire(ledger.database, RUN)

    conversation.append({"kind": "prod"}, receipt=Receipt(call, "completed", Usage(), 0))
    for write in (
        lambda: ledger.append(RUN, Said(text="late"), lease=old),
        conversation.store,
        lambda: conversation.reserve("first", 2),
        old.renew,
    ):
        with pytest.raises(LeaseLost):
            write()
    old.release()

    assert is_held(ledger.row(RUN))
    ledger.append(RUN, Said(text="current"), lease=new)
    assert [event.fact for event in ledger.events(RUN)[1:]] == [Said(text="current")]
    assert read_conversation(ledger.database, RUN, "coder") == []
    assert [(row.outcome, row.usd) for row in calls_in(ledger)] == [("ambiguous", 2)]


def test_a_released_lease_writes_no_more_and_is_free_at_once(ledger):
    lease = acquire(ledger.database, RUN)
    lease.release()
    with pytest.raises(LeaseLost):
        ledger.append(RUN, Said(text="late"), lease=lease)
    assert acquire(ledger.database, RUN).epoch > lease.epoch


def test_renewing_keeps_a_lease(ledger):
    lease = acquire(ledger.database, RUN)
    lapse(ledger)
    lease.renew()
    assert acquire(ledger.database, RUN) is None


def test_a_killed_holder_is_not_waited_for(ledger, location):
    command = [sys.executable, "-c", HOLD, location, RUN]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"1\n"
        assert acquire(ledger.database, RUN) is None
        holder.kill()
    assert acquire(ledger.database, RUN).epoch == 2


def test_a_holder_on_another_machine_is_waited_for(ledger):
    ledger.change(RUN, holder="some other machine 1 0.00", leased_at=time.time())
    assert acquire(ledger.database, RUN) is None
    lapse(ledger)
    assert acquire(ledger.database, RUN)
