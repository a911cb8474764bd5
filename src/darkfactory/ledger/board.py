"""Named notes that machines leave for each other. They belong to no run, and have no receipt."""

from collections.abc import Callable
from typing import NamedTuple

from sqlalchemy import Connection
from sqlmodel import col, select, update

from darkfactory.ledger.database import Database, insert_new
from darkfactory.ledger.tables import BoardRow


class Pinned(NamedTuple):
    body: str
    """Empty if there is no such note."""
    age: float
    """In seconds, by the database's clock."""


def read(database: Database, name: str) -> Pinned:
    return database.read(lambda connection: _read(database, connection, name, locked=False))


def revise(database: Database, name: str, change: Callable[[Pinned], str | None]) -> bool:
    """`change` sees the note under its lock, and returns None to leave it. Returns whether it wrote."""

    def work(connection: Connection) -> bool:
        insert_new(connection, BoardRow(name=name, body="", at=0))
        if (body := change(_read(database, connection, name, locked=True))) is not None:
            named = update(BoardRow).where(col(BoardRow.name) == name)
            connection.execute(named.values(body=body, at=database.backend.now))
        return body is not None

    return database.write(work)


def _read(database: Database, connection: Connection, name: str, *, locked: bool) -> Pinned:
    query = select(BoardRow.body, database.backend.now - BoardRow.at).where(BoardRow.name == name)
    found = connection.execute(query.with_for_update() if locked else query).first()
    return Pinned(*found) if found else Pinned("", float("inf"))
