"""Checking a run's record: its chain of receipts, their export, and the invariants."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from darkfactory.actions.exporting import exported_count, object_name
from darkfactory.actions.home import Home
from darkfactory.adapters.objects import Objects, open_objects
from darkfactory.core.audit import Auditor
from darkfactory.core.errors import Failure, InputError
from darkfactory.core.facts import Event, read_fact
from darkfactory.core.receipts import Sealed, Stored, broken_links
from darkfactory.ledger.receipts import read_receipts, read_record
from darkfactory.ledger.tables import RunRow


@dataclass(frozen=True)
class Flaw:
    check: Literal["chain", "export", "invariant"]
    fact: int | None
    message: str
    invariant: int | None = None


@dataclass(frozen=True)
class Verification:
    id: str
    ok: bool
    receipts: int
    head: str | None
    """The digest of the last receipt, which vouches for all before it."""
    exports: dict[str, int]
    """How many receipts were found unchanged, by location."""
    faults: list[Flaw]


def verify(home: Home, run_id: str) -> Verification:
    row = home.ledger.row(run_id)
    facts, receipts = read_record(home.ledger.database, run_id)
    flaws = [Flaw("chain", number, text) for number, text in broken_links(run_id, facts, receipts)]
    if (last := receipts[-1].number if receipts else 0) < row.receipts:
        flaws.append(Flaw("chain", last + 1, f"The record ends early: it had {row.receipts} receipts."))
    exports = {}
    # Whoever rewrote the ledger could also have changed where it says that its export is.
    locations = dict.fromkeys([row.exported_to, home.receipts.location if home.receipts else ""])
    for location in filter(None, locations):
        try:
            exports[location], differences = _compare(home, open_objects(location), row, receipts)
            flaws += differences
        except (Failure, InputError) as error:
            flaws.append(Flaw("export", None, f"The export was not compared. {error}"))
    flaws += _violations(facts)
    head = receipts[-1].digest if receipts else None
    return Verification(run_id, not flaws, len(receipts), head, exports, flaws)


def _compare(home: Home, store: Objects, row: RunRow, receipts: Sequence[Sealed]) -> tuple[int, list[Flaw]]:
    same, flaws = 0, []
    promised = exported_count(row, store)
    for receipt in receipts:
        found = store.get(object_name(row.id, receipt.number))
        if found == receipt.body.encode():
            same += 1
        elif found is not None:
            flaws.append(
                Flaw("export", receipt.number, f"The receipt differs from that in {store.location}.")
            )
        elif receipt.number <= promised:
            flaws.append(Flaw("export", receipt.number, f"The receipt is gone from {store.location}."))
    last = receipts[-1].number if receipts else 0
    # A run that is at work may have added that receipt since its record was read.
    if store.exists(object_name(row.id, last + 1)) and not read_receipts(home.ledger.database, row.id, last):
        flaws.append(Flaw("export", last + 1, f"{store.location} holds receipts that the ledger has lost."))
    return same, flaws


def _violations(facts: Sequence[Stored]) -> Iterator[Flaw]:
    auditor = Auditor()
    for stored in facts:
        try:
            event = Event(stored.number, stored.at, stored.slot, read_fact(stored.kind, stored.body))
        except (KeyError, ValueError):
            yield Flaw(
                "invariant", stored.number, "The fact cannot be read, so none after it was checked.", 12
            )
            return
        for violation in auditor.feed(event, stored.epoch):
            yield Flaw("invariant", violation.fact, violation.message, violation.invariant)
