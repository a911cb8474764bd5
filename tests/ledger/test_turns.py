"""Taking turns at something that runs share."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from darkfactory.ledger.leases import LEASE_SECONDS, LeaseLost, acquire
from darkfactory.ledger.turns import Turn
from tests.support.ledgers import REQUESTED


@pytest.fixture
def leases(ledger):
    for name in "abcd":
        ledger.create(name, REQUESTED)
    return [acquire(ledger.database, name) for name in "abcd"]


def test_the_first_to_come_is_the_first_served(leases):
    a, b, c, d = (Turn(lease, "uat") for lease in leases)
    assert [each.ask() for each in (a, c, b)] == [None, "a", "a"]
    assert Turn(leases[1], "staging").ask() is None
    a.leave()
    assert [each.ask() for each in (d, b, a, c)] == ["c", "c", "c", None]
    c.leave()
    assert [each.ask() for each in (a, d, b)] == ["b", "b", None]


def test_a_turn_is_kept_for_the_runs_next_step_but_not_for_ever(leases):
    first, second, other = Turn(leases[0], "uat"), Turn(leases[0], "uat"), Turn(leases[1], "uat")
    assert [first.ask(), other.ask(), second.ask()] == [None, "a", "a"]
    first.leave(keep_seconds=600)
    assert [other.ask(), second.ask(), second.is_ours()] == ["a", None, True]
    second.leave(keep_seconds=-1)
    assert other.ask() is None


def test_a_turn_lapses_with_the_lease_and_its_holder_finds_out(ledger, leases):
    a, b, c, _ = (Turn(lease, "uat") for lease in leases)
    assert [each.ask() for each in (a, b, c)] == [None, "a", "a"]
    ledger.change("a", leased_at=time.time() - LEASE_SECONDS - 1)
    assert b.ask() is None
    leases[0].renew()
    assert not a.is_ours()

    leases[1].release()
    acquire(ledger.database, "b")
    assert c.ask() is None
    with pytest.raises(LeaseLost):
        b.is_ours()


def test_runs_that_race_never_hold_it_together(leases):
    inside = []

    def use(lease):
        for _ in range(3):
            turn = Turn(lease, "uat")
            while turn.ask():
                time.sleep(0.01)
            inside.append(lease.run_id)
            time.sleep(0.01)
            assert inside == [lease.run_id]
            inside.clear()
            turn.leave()

    with ThreadPoolExecutor(len(leases)) as pool:
        list(pool.map(use, leases))
