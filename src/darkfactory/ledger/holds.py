"""Model keys that are out of credit. A key is known here only by its fingerprint."""

from sqlalchemy import Connection
from sqlmodel import col, delete, select, update

from darkfactory.core.errors import Failure
from darkfactory.ledger.database import Database, insert_new
from darkfactory.ledger.tables import HoldRow


class Held(Failure):
    """No call was made, because an earlier one found the key empty."""

    def __init__(self, message: str) -> None:
        super().__init__("quota", message)


def place(database: Database, fingerprint: str, model: str, message: str) -> None:
    def work(connection: Connection) -> None:
        now = connection.scalar(select(database.backend.now))
        insert_new(connection, HoldRow(fingerprint=fingerprint, model=model, message=message, probed_at=now))

    database.write(work)


def find(database: Database, fingerprint: str) -> HoldRow | None:
    query = select(HoldRow).where(HoldRow.fingerprint == fingerprint)
    row = database.read(lambda connection: connection.execute(query).first())
    return HoldRow(**row._mapping) if row else None


def claim_probe(database: Database, fingerprint: str, every_seconds: float) -> bool:
    """True for one caller in each such interval, on whichever machine."""
    now = database.backend.now
    due = col(HoldRow.fingerprint) == fingerprint, col(HoldRow.probed_at) + every_seconds <= now
    claim = update(HoldRow).where(*due).values(probed_at=now)
    return database.write(lambda connection: connection.execute(claim).rowcount == 1)


def hasten_probe(database: Database, fingerprint: str) -> None:
    statement = update(HoldRow).where(col(HoldRow.fingerprint) == fingerprint).values(probed_at=0)
    database.write(lambda connection: connection.execute(statement))


def lift(database: Database, fingerprint: str) -> None:
    statement = delete(HoldRow).where(col(HoldRow.fingerprint) == fingerprint)
    database.write(lambda connection: connection.execute(statement))
