"""The outbox of notifications. A row is added with its fact, and claimed before it is sent."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection
from sqlmodel import col, select, update

from darkfactory.ledger.database import Database, insert_new
from darkfactory.ledger.tables import NoticeRow


def add(connection: Connection, run_id: str, occasion: str, block: str = "") -> None:
    """An occasion that passed before anybody was told of it may come again."""
    if not insert_new(connection, NoticeRow(run_id=run_id, occasion=occasion, block=block)):
        untold = update(NoticeRow).filter_by(run_id=run_id, occasion=occasion, state="overtaken")
        connection.execute(untold.values(state="due", due_at=0))


def due(database: Database) -> list[NoticeRow]:
    query = select(NoticeRow).where(col(NoticeRow.due_at) <= database.backend.now)
    return database.read(lambda connection: [NoticeRow(**row._mapping) for row in connection.execute(query)])


def address(database: Database, notice: NoticeRow, blocks: Sequence[str]) -> None:
    """Puts a row for each block in its place, so that each is sent, and tried again, on its own."""

    def work(connection: Connection) -> None:
        for block in blocks if _move(database, connection, notice, "addressed", None) else ():
            add(connection, notice.run_id, notice.occasion, block)

    database.write(work)


def move(database: Database, notice: NoticeRow, state: str, wait: float | None = None) -> NoticeRow | None:
    """None if another process has moved it first. With no `wait`, it is never due again."""
    return database.write(lambda connection: _move(database, connection, notice, state, wait))


def _move(
    database: Database, connection: Connection, notice: NoticeRow, state: str, wait: float | None
) -> NoticeRow | None:
    changes: dict[str, Any] = {"state": state, "tries": notice.tries + (state == "sending")}
    unchanged = update(NoticeRow).filter_by(**notice.model_dump(exclude={"due_at"}))
    due_at = None if wait is None else database.backend.now + wait
    moved = connection.execute(unchanged.values(**changes, due_at=due_at)).rowcount
    return NoticeRow(**notice.model_dump() | changes) if moved else None
