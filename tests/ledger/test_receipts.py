import hashlib
import json
from pathlib import Path

import pytest
from sqlalchemy.exc import DBAPIError

from darkfactory.actions.exporting import export_backlog
from darkfactory.actions.verifying import verify
from darkfactory.adapters.objects import open_objects
from darkfactory.core.facts import Said
from darkfactory.core.receipts import Sealed, broken_links
from darkfactory.ledger.receipts import read_record
from tests.support.ledgers import RUN
from tests.support.records import PROSE, merged_run

EVENTS = merged_run()


def store(ledger, events):
    ledger.create(RUN, events[0].fact)
    for event in events[1:]:
        ledger.append(RUN, event.fact, slot=event.slot)


def tamper(home, *statements):
    with home.ledger.database.writing() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def faults(home):
    return [(each.check, each.fact, each.message) for each in verify(home, RUN).faults]


@pytest.fixture
def home(new_home):
    home = new_home()
    store(home.ledger, EVENTS[:8])
    return home


def test_each_fact_has_a_receipt_that_links_the_states_and_holds_no_prose(new_home):
    store((home := new_home()).ledger, EVENTS)
    _, receipts = read_record(home.ledger.database, RUN)
    said = [json.loads(receipt.body) for receipt in receipts]
    assert [each["kind"] for each in said] == [type(event.fact).__name__ for event in EVENTS]
    assert [each["before"] for each in said] == [None, *(each["after"] for each in said[:-1])]
    assert said[-1]["previous"] == hashlib.sha256(receipts[-2].body.encode()).hexdigest()
    assert (said[-1]["state"]["landed"], said[-2]["state"]["landed"]) == ("t2-0", None)
    rejection = {"verdict": "fail", "findings": [{"severity": "major"}]}
    evidence = {"task": "t1", "head": "t1-0", "role": "security_reviewer", "review": rejection}
    assert evidence in [each["evidence"] for each in said]
    assert PROSE not in str(said)
    assert verify(home, RUN).ok


def test_a_fact_whose_receipt_cannot_be_stored_is_not_stored_either(home):
    tamper(home, f"INSERT INTO receipts VALUES ('{RUN}', 9, '', '')")
    with pytest.raises(DBAPIError):
        home.ledger.append(RUN, Said(text="unreceipted"))
    assert len(home.ledger.events(RUN)) == 8


def test_each_kind_of_damage_to_the_chain_is_found_where_it_is(home):
    facts, receipts = read_record(home.ledger.database, RUN)

    def found(new_facts=facts, new_receipts=receipts):
        return [(number, text.split(":")[0]) for number, text in broken_links(RUN, new_facts, new_receipts)]

    def third(rows, row):
        return [*rows[:2], *([row] if row else []), *rows[3:]]

    forged = receipts[2].body.replace('"evidence":{', '"evidence":{"by":"Sam"', 1)
    resealed = Sealed(
        3, forged := forged.replace('"Sam""', '"Sam","'), hashlib.sha256(forged.encode()).hexdigest()
    )
    assert found() == []
    for field, value in {"body": "{}", "at": 1.5, "slot": "x", "epoch": 7, "kind": "Said"}.items():
        assert found(third(facts, facts[2]._replace(**{field: value}))) == [
            (3, "The fact differs from its receipt in")
        ]
    assert found(third(facts, None)) == [(3, "The receipt's fact is missing.")]
    assert found(facts, third(receipts, None)) == [(3, "The fact has no receipt.")]
    assert found(third(facts, None), third(receipts, None))[0][0] == 3
    assert found(facts, third(receipts, receipts[2]._replace(body=forged))) == [
        (3, "The receipt was changed.")
    ]
    assert found(facts, third(receipts, receipts[2]._replace(body="[")))[0] == (3, "The receipt was changed.")
    assert found(facts, third(receipts, resealed)) == [(4, "The receipt does not follow the one before it.")]
    assert list(broken_links("run2", facts, receipts))


def test_an_unreadable_fact_and_a_record_cut_short_are_faults_and_no_crash(home):
    tamper(home, *(f"DELETE FROM {table} WHERE number = 8" for table in ("facts", "receipts")))
    tamper(home, "UPDATE facts SET body = 'x' WHERE number = 5")
    assert [fault[:2] for fault in faults(home)] == [("chain", 5), ("chain", 8), ("invariant", 5)]


def test_the_export_shows_a_ledger_that_was_rewritten_with_a_sound_chain(home, tmp_path, opened):
    home.receipts = open_objects(folder := tmp_path / "receipts")
    assert list(export_backlog(home)) == []
    assert verify(home, RUN).exports == {str(folder): 8}
    original = Path(folder, RUN, "000007.json").read_bytes()

    tamper(home, *(f"DELETE FROM {table} WHERE number > 6" for table in ("facts", "receipts")))
    tamper(home, "UPDATE runs SET exported = 0, exported_to = ''")
    home.ledger = opened()
    home.ledger.append(RUN, Said(text="It never happened."))
    assert list(export_backlog(home)) == []
    Path(folder, RUN, "000002.json").unlink()

    assert [fault[:2] for fault in faults(home)] == [("export", 2), ("export", 7), ("export", 8)]
    assert Path(folder, RUN, "000007.json").read_bytes() == original
