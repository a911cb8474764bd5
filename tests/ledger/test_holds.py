import pytest

from darkfactory.ledger import holds
from darkfactory.ledger.conversations import Account, Conversation
from darkfactory.ledger.leases import acquire
from tests.ledger.test_records import at_once
from tests.support.ledgers import RUN


def test_a_hold_stops_calls_on_its_own_key_until_it_is_lifted(ledger):
    lease = acquire(ledger.database, RUN)
    empty, other = (Conversation(lease, key, Account("coder", "a-model", 9, fingerprint=key)) for key in "ab")
    at_once(4, lambda _: holds.place(ledger.database, "a", "a-model", "No credit \0"))
    with pytest.raises(holds.Held, match="No credit"):
        empty.reserve("first", 1)
    other.reserve("first", 2)
    holds.lift(ledger.database, "a")
    empty.reserve("first", 4)
    assert ledger.cost(RUN) == 6


def test_of_all_the_runs_that_wait_one_probes(ledger):
    holds.place(ledger.database, "a", "a-model", "No credit")
    assert not holds.claim_probe(ledger.database, "a", 3600)
    holds.hasten_probe(ledger.database, "a")
    assert sum(at_once(6, lambda _: holds.claim_probe(ledger.database, "a", 3600))) == 1
