"""Runs and their facts: the truth about the workflow."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

from sqlalchemy import ColumnElement, Connection, bindparam
from sqlmodel import col, func, insert, select, update

from darkfactory.core.errors import InputError
from darkfactory.core.facts import Event, Fact, Requested, read_fact, write_fact
from darkfactory.core.fold import fold, refold
from darkfactory.core.notices import occasion
from darkfactory.core.receipts import Sealed, Stored
from darkfactory.core.reducer import next_actions
from darkfactory.core.snapshot import Snapshot
from darkfactory.ledger import notices, receipts
from darkfactory.ledger.backend import Patience
from darkfactory.ledger.database import Database, insert_new
from darkfactory.ledger.leases import Lease, change_run, lock_run, run_from, runs_where
from darkfactory.ledger.tables import CallRow, FactRow, RunRow

_MOST_URGENT = 2**62
_ADD_FACT = insert(FactRow)
_PROGRESS = update(RunRow).where(col(RunRow.id) == bindparam("run_id"))
_NEWER_FACTS = (
    select(FactRow)
    .where(FactRow.run_id == bindparam("run_id"), FactRow.number > bindparam("known"))
    .order_by(col(FactRow.number))
)


class Ledger:
    def __init__(self, location: Path | str, patience: Patience | None = None) -> None:
        self.database = Database(location, patience)
        self._events: dict[str, list[Event]] = {}
        self._latest: dict[str, Snapshot] = {}
        self._lock = threading.Lock()

    def create(self, run_id: str, requested: Requested, flow_run_id: str | None = None) -> None:
        """Does nothing if the run exists."""
        urgency = max(-_MOST_URGENT, min(requested.urgency, _MOST_URGENT))
        row = RunRow(id=run_id, created_at=time.time(), urgency=urgency, flow_run_id=flow_run_id)

        def work(connection: Connection) -> None:
            if insert_new(connection, row):
                self._add(connection, run_id, [], requested, "", None)

        self.database.write(work)

    def append(
        self,
        run_id: str,
        fact: Fact,
        *,
        slot: str = "",
        lease: Lease | None = None,
        check: Callable[[Snapshot], None] | None = None,
    ) -> None:
        """`check` sees the run under its lock, and refuses the fact by raising."""

        def work(connection: Connection) -> Sealed:
            lease.fence(connection) if lease else lock_run(connection, run_id)
            events = self._read(connection, run_id)
            if check:
                check(self._fold(run_id, events))
            return self._add(connection, run_id, events, fact, slot, lease.epoch if lease else None)

        def landed(connection: Connection, receipt: Sealed) -> bool:
            lock_run(connection, run_id)
            return receipts.is_stored(connection, run_id, receipt)

        self.database.write(work, landed)

    def events(self, run_id: str) -> list[Event]:
        return self.database.read(lambda connection: self._read(connection, run_id))

    def snapshot(self, run_id: str) -> Snapshot:
        """Callers share it until the next fact, so none may change it."""
        return self._fold(run_id, self.events(run_id))

    def forget(self, run_id: str) -> None:
        """Frees the memory that its facts take."""
        with self._lock:
            self._events.pop(run_id, None)
            self._latest.pop(run_id, None)

    def row(self, run_id: str) -> RunRow:
        (row,) = self.rows(col(RunRow.id) == run_id)
        return row

    def rows(self, *conditions: ColumnElement[bool], limit: int | None = None) -> list[RunRow]:
        """The newest first."""
        query = runs_where(self.database, *conditions).order_by(col(RunRow.created_at).desc()).limit(limit)
        return self.database.read(lambda connection: [run_from(row) for row in connection.execute(query)])

    def untidied(self) -> list[RunRow]:
        return self.rows(col(RunRow.tidied).is_(False))

    def exists(self, run_id: str) -> bool:
        return bool(self.rows(col(RunRow.id) == run_id))

    def find(self, prefix: str) -> str:
        if self.exists(prefix):
            return prefix
        found = self.rows(col(RunRow.id).istartswith(prefix, autoescape=True), limit=5) if prefix else []
        if len(found) > 1:
            raise InputError(f"'{prefix}' could mean {', '.join(row.id for row in found)}. Give more of it.")
        if not found:
            raise InputError(f"There is no run '{prefix}'. `darkfactory status` lists them.")
        return found[0].id

    def change(self, run_id: str, **values: object) -> None:
        self.database.write(lambda connection: change_run(connection, run_id, **values))

    def cost(self, run_id: str) -> float:
        query = select(func.sum(CallRow.usd)).where(CallRow.run_id == run_id)
        return self.database.read(lambda connection: connection.scalar(query)) or 0.0

    def _read(self, connection: Connection, run_id: str) -> list[Event]:
        with self._lock:
            events = self._events.setdefault(run_id, [])
            rows = connection.execute(_NEWER_FACTS, {"run_id": run_id, "known": len(events)})
            events += [Event(row.number, row.at, row.slot, read_fact(row.kind, row.body)) for row in rows]
            return list(events)

    def _fold(self, run_id: str, events: list[Event]) -> Snapshot:
        earlier = self._latest.get(run_id)
        run = self._latest[run_id] = refold(earlier, events) if earlier else fold(run_id, events)
        return run

    def _add(
        self,
        connection: Connection,
        run_id: str,
        events: list[Event],
        fact: Fact,
        slot: str,
        epoch: int | None,
    ) -> Sealed:
        kind, body = write_fact(fact)
        # Folding what was stored, before the commit, keeps out any fact that would make the run unreadable.
        event = Event(len(events) + 1, time.time(), slot, read_fact(kind, body))
        run = self._fold(run_id, [*events, event])
        agenda = next_actions(run, event.at)
        stored = Stored(event.number, event.at, epoch, slot, kind, body)
        connection.execute(_ADD_FACT, {"run_id": run_id, **stored._asdict()})
        due_at = event.at if agenda.steps else agenda.wake_at
        flags = {"ended": run.outcome is not None, "uses_gitlab": run.uses_gitlab}
        moved = {"due_at": due_at, "fruitless_wakes": 0, "receipts": event.number}
        connection.execute(_PROGRESS, {"run_id": run_id, **flags, **moved})
        if news := occasion(run, agenda):
            notices.add(connection, run_id, news)
        return receipts.add(connection, stored, event.fact, run)
