"""Facts, decisions, conversations and spending, with several writers at once."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import delete, insert
from sqlalchemy.exc import IntegrityError

from darkfactory.actions.people import decide, direct
from darkfactory.core.errors import InputError, OverBudget
from darkfactory.core.facts import Asked, Decided, Directed, Said, Shelved
from darkfactory.core.pricing import Usage
from darkfactory.ledger.conversations import Account, Conversation, Receipt
from darkfactory.ledger.leases import acquire
from darkfactory.ledger.tables import ReceiptRow
from tests.support.ledgers import REQUESTED, RUN


def at_once(count, work, refusal=()):
    """What `work(number)` returned, or was refused with, in each of `count` threads."""
    start = threading.Barrier(count)

    def attempt(number):
        start.wait()
        try:
            return work(number)
        except refusal as error:
            return error

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(attempt, range(count)))


def ask(ledger, name):
    asked = Asked(id=name, topic="failure", subject="a", title="Stop", text="", choices=("retry", "reject"))
    ledger.append(RUN, asked)


def test_the_first_decision_wins_and_the_others_are_told_whose_it_was(ledger, new_home):
    homes = [new_home() for _ in range(6)]
    for asking in "abcde":
        ask(ledger, asking)
        decisions = [Decided(asking=asking, choice="retry", by=f"P{n}", via="cli") for n in range(6)]
        told = at_once(6, lambda n, given=decisions: decide(homes[n], RUN, given[n]), InputError)
        (winner,) = [decision for decision, error in zip(decisions, told, strict=True) if error is None]
        assert ledger.events(RUN)[-1].fact == winner
        assert all(f"{winner.by} has already decided" in str(error) for error in told if error)
    assert len(ledger.events(RUN)) == 11


def test_a_run_is_folded_once_for_each_fact_and_never_shows_one_that_was_rolled_back(ledger, new_home):
    assert ledger.snapshot(RUN) is ledger.snapshot(RUN)
    with ledger.database.writing() as connection:
        connection.execute(insert(ReceiptRow), {"run_id": RUN, "number": 2, "body": "", "digest": ""})
    with pytest.raises(IntegrityError):
        ask(ledger, "lost")
    with ledger.database.writing() as connection:
        connection.execute(delete(ReceiptRow).where(ReceiptRow.number == 2))
    ask(new_home().ledger, "stored")
    assert ledger.snapshot(RUN).asking.id == "stored"


def test_a_cancelled_run_takes_no_decision_and_is_never_due(ledger, new_home):
    home, cancel = new_home(), Directed(verb="cancel", by="Pat")
    assert ledger.row(RUN).due_at is not None
    ask(ledger, "a")
    direct(home, RUN, cancel)
    with pytest.raises(InputError, match="no longer asking"):
        decide(home, RUN, Decided(asking="a", choice="retry", by="Sam", via="form"))
    with pytest.raises(InputError, match="it was cancelled"):
        direct(home, RUN, cancel)
    assert (ledger.row(RUN).due_at, ledger.row(RUN).ended) == (None, True)


def test_facts_from_many_writers_are_all_kept_in_one_order(ledger, opened):
    ledgers = [ledger, ledger, opened(), opened()]
    at_once(4, lambda n: [ledgers[n].append(RUN, Said(text=f"{n} {line}")) for line in range(10)])
    events = ledger.events(RUN)
    assert [event.number for event in events] == list(range(1, 42))
    assert len({event.fact.text for event in events[1:]}) == 40
    assert all(each.events(RUN) == events for each in ledgers)


def test_a_fact_that_would_make_the_run_unreadable_is_kept_out(ledger):
    with pytest.raises((RuntimeError, StopIteration, LookupError)):
        ledger.append(RUN, Shelved(task="no-such-task"))
    ledger.append(RUN, Said(text="a file name: \udcff \0"))
    assert len(ledger.snapshot(RUN).events) == 2


def test_a_run_is_found_by_a_prefix_that_means_only_it(ledger):
    ledger.create("run1-2", REQUESTED)
    assert (ledger.find("run1"), ledger.find("run1-")) == ("run1", "run1-2")
    with pytest.raises(InputError, match="could mean"):
        ledger.find("run")
    for prefix in ("", "%", "r_n1-", "run\0", "run\udcff"):
        with pytest.raises(InputError, match="There is no run"):
            ledger.find(prefix)


def test_a_conversation_comes_back_exactly(ledger):
    lease, account = acquire(ledger.database, RUN), Account("coder", "a-model", run_usd=1)
    entries = [{"text": "nul \0, half \ud83d, 😀\r\n"}, {"input": {"n": 2**70, "empty": [], "none": None}}]
    conversation = Conversation(lease, "coder", account)
    conversation.append(*entries)
    conversation.store()
    assert Conversation(lease, "coder", account).entries == entries
    assert Conversation(lease, "planner", account).entries == []


def test_any_text_may_name_a_conversation_a_task_or_a_model(ledger):
    odd = "nul \0, half \ud83d, 😀"
    lease, account = acquire(ledger.database, RUN), Account("coder", odd, 9, task=odd, task_usd=1)
    conversation = Conversation(lease, odd, account)
    conversation.append({"n": 1})
    conversation.reserve(odd, 1)
    assert Conversation(lease, odd, account).entries == [{"n": 1}]
    conversation.append({"n": 2})
    with pytest.raises(OverBudget):
        conversation.reserve(odd, 1)
    assert Conversation(lease, odd, account).entries == [{"n": 1}, {"n": 2}]


def test_a_lock_admits_one_at_a_time_and_is_freed_by_an_error(ledger, opened):
    def count(number):
        with ledgers[number].database.lock("sweep"), ledgers[number].database.lock("turns"):
            wakes = ledger.row(RUN).wakes
            time.sleep(0.02)
            ledger.change(RUN, wakes=wakes + 1)
            raise KeyError

    ledgers = [ledger, ledger, opened(), opened()]
    at_once(4, count, KeyError)
    assert ledger.row(RUN).wakes == 4


def test_calls_side_by_side_cannot_overrun_a_limit_together(ledger):
    lease, account = acquire(ledger.database, RUN), Account("coder", "a-model", run_usd=10)
    calls = at_once(8, lambda n: Conversation(lease, str(n), account).reserve("first", 3), OverBudget)
    assert sum(isinstance(call, OverBudget) for call in calls) == 5
    assert ledger.cost(RUN) == 9


def test_a_task_has_its_own_limit_and_settling_frees_the_rest_of_a_ceiling(ledger):
    lease = acquire(ledger.database, RUN)
    one, two = (Conversation(lease, key, Account("coder", "a-model", 100, key, task_usd=4)) for key in "ab")
    call = one.reserve("first", 3)
    two.reserve("first", 3)
    with pytest.raises(OverBudget, match=r"task has spent \$3.00.* could cost \$3.00.* limit of \$4.00"):
        one.reserve("first", 3)
    one.append(receipt=Receipt(call, "completed", Usage(output=1), 0.5))
    one.reserve("first", 3)
    assert ledger.cost(RUN) == 6.5
