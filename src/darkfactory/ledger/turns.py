"""A queue, first come first served, for something that only one run may use at a time."""

import time
import uuid
from typing import Any

from sqlalchemy import Connection
from sqlalchemy.exc import IntegrityError
from sqlmodel import col, delete, insert, select, update

from darkfactory.ledger.leases import Lease, is_held, read_run
from darkfactory.ledger.tables import TurnRow


class Turn:
    def __init__(self, lease: Lease, resource: str) -> None:
        self._lease, self._resource, self._ticket = lease, resource, uuid.uuid4().hex
        self._mine = col(TurnRow.ticket) == self._ticket

    def ask(self) -> str | None:
        """Join the queue, and take the turn if it has come. If it has not, the run that is ahead."""
        try:
            with self._lease.database.writing() as connection:
                self._lease.fence(connection)
                return self._advance(connection)
        except IntegrityError:
            return "another run"

    def is_ours(self) -> bool:
        """A holder that stood still for longer than its lease may have been passed over."""
        with self._lease.database.writing() as connection:
            self._lease.fence(connection)
            return connection.scalar(select(TurnRow.holds).where(self._mine)) is not None

    def leave(self, *, keep_seconds: float = 0) -> None:
        """For `keep_seconds`, only this run's next step can take it."""
        with self._lease.database.writing() as connection:
            if keep_seconds:
                kept = update(TurnRow).values(kept_until=time.time() + keep_seconds)
                connection.execute(kept.where(self._mine))
            else:
                connection.execute(delete(TurnRow).where(self._mine))

    def _advance(self, connection: Connection) -> str | None:
        lease, queue = self._lease, self._queue(connection)
        if queue and queue[0].kept_until and queue[0].run_id == lease.run_id:
            resumed = update(TurnRow).values(ticket=self._ticket, kept_until=None)
            connection.execute(delete(TurnRow).where(self._mine))
            taken = connection.execute(resumed.where(col(TurnRow.ticket) == queue[0].ticket)).rowcount
            return None if taken else "another run"
        if all(row.ticket != self._ticket for row in queue):
            number = max((row.number for row in queue), default=0) + 1
            place = {"ticket": self._ticket, "resource": self._resource, "number": number}
            connection.execute(insert(TurnRow).values(**place, run_id=lease.run_id, epoch=lease.epoch))
        if queue and queue[0].ticket != self._ticket:
            return str(queue[0].run_id)
        connection.execute(update(TurnRow).where(self._mine).values(holds=self._resource))
        return None

    def _queue(self, connection: Connection) -> list[Any]:
        """The holder first. What has lapsed is removed."""
        queue = []
        for row in connection.execute(select(TurnRow).where(TurnRow.resource == self._resource)).all():
            run = read_run(connection, row.run_id)
            expired = row.kept_until is not None and row.kept_until < time.time()
            if run.epoch == row.epoch and is_held(run) and not expired:
                queue.append(row)
            else:
                connection.execute(delete(TurnRow).where(col(TurnRow.ticket) == row.ticket))
        return sorted(queue, key=lambda row: (row.holds is None, row.number, row.ticket))
