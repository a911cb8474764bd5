"""Storing each fact's receipt, in the fact's own transaction, and reading them back."""

from sqlalchemy import Connection, bindparam
from sqlmodel import col, insert, select

from darkfactory.core.facts import Fact
from darkfactory.core.receipts import Sealed, Stored, seal
from darkfactory.core.snapshot import Snapshot
from darkfactory.ledger.database import Database
from darkfactory.ledger.tables import FactRow, ReceiptRow

_ONE = select(ReceiptRow.number, ReceiptRow.body, ReceiptRow.digest).where(
    ReceiptRow.run_id == bindparam("run_id"), ReceiptRow.number == bindparam("number")
)
_ADD = insert(ReceiptRow)


def add(connection: Connection, stored: Stored, fact: Fact, after: Snapshot) -> Sealed:
    sealed = seal(stored, fact, after, _one(connection, after.id, stored.number - 1))
    connection.execute(_ADD, {"run_id": after.id, **sealed._asdict()})
    return sealed


def is_stored(connection: Connection, run_id: str, receipt: Sealed) -> bool:
    return _one(connection, run_id, receipt.number) == receipt


def _one(connection: Connection, run_id: str, number: int) -> Sealed | None:
    found = connection.execute(_ONE, {"run_id": run_id, "number": number}).first()
    return Sealed(*found) if found else None


def read_receipts(database: Database, run_id: str, after: int = 0) -> list[Sealed]:
    query = (
        select(ReceiptRow.number, ReceiptRow.body, ReceiptRow.digest)
        .where(ReceiptRow.run_id == run_id, ReceiptRow.number > after)
        .order_by(col(ReceiptRow.number))
    )
    return database.read(lambda connection: [Sealed(*row) for row in connection.execute(query)])


def read_record(database: Database, run_id: str) -> tuple[list[Stored], list[Sealed]]:
    """The facts exactly as they are stored, and their receipts. The run may be growing meanwhile."""
    query = select(FactRow).where(FactRow.run_id == run_id).order_by(col(FactRow.number))
    receipts = read_receipts(database, run_id)
    while True:
        rows = database.read(lambda connection: connection.execute(query).all())
        # Each commit adds to both, so facts that were read between two equal lists belong with them.
        earlier, receipts = receipts, read_receipts(database, run_id)
        if len(earlier) == len(receipts):
            return [Stored(*(getattr(row, name) for name in Stored._fields)) for row in rows], receipts
