"""A queue, first come first served, for something that only one run may use at a time."""

import uuid
from typing import Any

from sqlalchemy import Connection
from sqlmodel import col, delete, insert, select, update

from darkfactory.ledger.leases import Lease, is_held, run_from, runs_where
from darkfactory.ledger.tables import RunRow, TurnRow


class Turn:
    def __init__(self, lease: Lease, resource: str) -> None:
        self._lease, self._database = lease, lease.database
        self._resource, self._ticket = resource, uuid.uuid4().hex
        self._mine = col(TurnRow.ticket) == self._ticket

    def ask(self) -> str | None:
        """Join the queue, and take the turn if it has come. If it has not, the run that is ahead."""
        with self._database.lock("turns"):
            return self._database.write(self._advance)

    def is_ours(self) -> bool:
        """A holder that stood still for longer than its lease may have been passed over."""

        def work(connection: Connection) -> bool:
            self._lease.fence(connection)
            return connection.scalar(select(TurnRow.holds).where(self._mine)) is not None

        return self._database.write(work)

    def leave(self, *, keep_seconds: float = 0) -> None:
        """For `keep_seconds`, only this run's next step can take it."""
        keep = update(TurnRow).values(kept_until=self._database.backend.now + keep_seconds)
        change = (keep if keep_seconds else delete(TurnRow)).where(self._mine)
        self._database.write(lambda connection: connection.execute(change))

    def _advance(self, connection: Connection) -> str | None:
        lease = self._lease
        lease.fence(connection)
        queue = self._queue(connection)
        ahead = next((row for row in queue[:1] if row.ticket != self._ticket), None)
        if ahead and ahead.kept_until and ahead.run_id == lease.run_id:
            _remove(connection, ahead.ticket)
            ahead = None
        if all(row.ticket != self._ticket for row in queue):
            number = max((row.number for row in queue), default=0) + 1
            place = {"ticket": self._ticket, "resource": self._resource, "number": number}
            connection.execute(insert(TurnRow).values(**place, run_id=lease.run_id, epoch=lease.epoch))
        if ahead:
            return str(ahead.run_id)
        connection.execute(update(TurnRow).where(self._mine).values(holds=self._resource))
        return None

    def _queue(self, connection: Connection) -> list[Any]:
        """The holder first. What has lapsed is removed."""
        queue, now = [], connection.scalar(select(self._database.backend.now))
        for row in connection.execute(select(TurnRow).where(TurnRow.resource == self._resource)).all():
            run = run_from(connection.execute(runs_where(self._database, col(RunRow.id) == row.run_id)).one())
            if run.epoch == row.epoch and is_held(run) and (row.kept_until is None or row.kept_until > now):
                queue.append(row)
            else:
                _remove(connection, row.ticket)
        return sorted(queue, key=lambda row: (row.holds is None, row.number))


def _remove(connection: Connection, ticket: str) -> None:
    connection.execute(delete(TurnRow).where(col(TurnRow.ticket) == ticket))
