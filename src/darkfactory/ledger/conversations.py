"""What agents said and what it cost. Append-only, and fenced by the run's lease."""

import json
import time
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam
from sqlmodel import col, func, insert, select, update

from darkfactory.core.errors import OverBudget
from darkfactory.core.pricing import Usage
from darkfactory.ledger.database import Database
from darkfactory.ledger.holds import Held
from darkfactory.ledger.leases import Lease
from darkfactory.ledger.tables import CallRow, EntryRow, HoldRow

Entry = dict[str, Any]

_SPENT = select(
    func.coalesce(func.sum(CallRow.usd), 0),
    func.coalesce(func.sum(CallRow.usd).filter(col(CallRow.task) == bindparam("task")), 0),
    select(HoldRow.message).where(HoldRow.fingerprint == bindparam("fingerprint")).scalar_subquery(),
).where(CallRow.run_id == bindparam("run_id"))
_ADD_ENTRY = insert(EntryRow)
_ADD_CALL = insert(CallRow)
_SETTLE = update(CallRow).where(col(CallRow.id) == bindparam("call"))


@dataclass(frozen=True)
class Account:
    """Who pays for a conversation, and the lifetime limits."""

    role: str
    model: str
    run_usd: float
    task: str = ""
    task_usd: float = 0
    fingerprint: str = ""
    """Of the model key."""


@dataclass(frozen=True)
class Receipt:
    call: int
    outcome: str
    usage: Usage
    usd: float


class Conversation:
    def __init__(self, lease: Lease, name: str, account: Account) -> None:
        self._lease = lease
        self._account = account
        self.name = name
        self.entries = read_conversation(lease.database, lease.run_id, name)

    def append(self, *entries: Entry, receipt: Receipt | None = None) -> None:
        """A reply and its receipt are stored together, so that a paid call is never lost."""
        place = {"run_id": self._lease.run_id, "conversation": self.name}
        numbered = enumerate(entries, len(self.entries) + 1)
        rows = [place | {"number": number, "body": json.dumps(entry)} for number, entry in numbered]

        def work(connection: Connection) -> None:
            self._lease.fence(connection)
            if rows:
                connection.execute(_ADD_ENTRY, rows)
            if receipt:
                settled = {"call": receipt.call, "outcome": receipt.outcome, "usd": receipt.usd}
                connection.execute(_SETTLE, settled | receipt.usage.model_dump())

        def landed(connection: Connection, _: None) -> bool:
            self._lease.fence(connection)
            return bool(rows and connection.scalar(select(EntryRow.number).filter_by(**rows[-1])))

        self._lease.database.write(work, landed)
        self.entries += entries

    def reserve(self, invocation: str, ceiling_usd: float) -> int:
        account = self._account
        row = {"run_id": self._lease.run_id, "at": time.time(), "invocation": f"{self.name}/{invocation}"}
        row |= {"task": account.task, "role": account.role, "model": account.model, "usd": ceiling_usd}

        def work(connection: Connection) -> int:
            self._lease.fence(connection)
            self._check_limits(connection, ceiling_usd)
            key = connection.execute(_ADD_CALL, row).inserted_primary_key
            assert key is not None
            return int(key[0])

        def landed(connection: Connection, call: int) -> bool:
            self._lease.fence(connection)
            return connection.scalar(select(CallRow.id).filter_by(id=call, **row)) is not None

        return self._lease.database.write(work, landed)

    def _check_limits(self, connection: Connection, ceiling_usd: float) -> None:
        account = self._account
        by_run, by_task, hold = connection.execute(
            _SPENT, {"run_id": self._lease.run_id, "task": account.task, "fingerprint": account.fingerprint}
        ).one()
        if hold is not None:
            raise Held(hold)
        if by_run + ceiling_usd > account.run_usd:
            raise OverBudget("run", by_run, ceiling_usd, account.run_usd)
        if account.task and by_task + ceiling_usd > account.task_usd:
            raise OverBudget("task", by_task, ceiling_usd, account.task_usd)


def read_conversation(database: Database, run_id: str, name: str) -> list[Entry]:
    query = select(EntryRow.body).where(EntryRow.run_id == run_id, EntryRow.conversation == name)
    bodies = database.read(lambda connection: connection.scalars(query.order_by(col(EntryRow.number))).all())
    return [json.loads(body) for body in bodies]
