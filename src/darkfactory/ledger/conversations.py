"""What agents said and what it cost. Append-only, and fenced by the run's lease."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, bindparam
from sqlmodel import col, func, insert, select, update

from darkfactory.core.errors import Failure, OverBudget
from darkfactory.core.pricing import Usage
from darkfactory.ledger.database import Database, Result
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


@dataclass
class _Unstored:
    rows: list[dict[str, Any]] = field(default_factory=list)
    receipts: list[Receipt] = field(default_factory=list)


class Conversation:
    """What is appended goes to disk with the next `store` or `reserve`, so that a step takes two commits."""

    def __init__(self, lease: Lease, name: str, account: Account) -> None:
        self._lease = lease
        self._account = account
        self.name = name
        self.entries = read_conversation(lease.database, lease.run_id, name)
        self._unstored = _Unstored()

    def append(self, *entries: Entry, receipt: Receipt | None = None) -> None:
        """A reply and its receipt are stored together, so that a paid call is never lost."""
        place = {"run_id": self._lease.run_id, "conversation": self.name}
        numbered = enumerate(entries, len(self.entries) + 1)
        self._unstored.rows += [place | {"number": n, "body": json.dumps(entry)} for n, entry in numbered]
        self._unstored.receipts += [receipt] if receipt else []
        self.entries += entries

    def store(self) -> None:
        if self._unstored.rows or self._unstored.receipts:
            self._commit(lambda connection: None, lambda connection, _: False)

    def reserve(self, invocation: str, ceiling_usd: float) -> int:
        account = self._account
        row = {"run_id": self._lease.run_id, "at": time.time(), "invocation": f"{self.name}/{invocation}"}
        row |= {"task": account.task, "role": account.role, "model": account.model, "usd": ceiling_usd}

        def work(connection: Connection) -> int | Failure:
            if refusal := self._refusal(connection, ceiling_usd):
                return refusal
            key = connection.execute(_ADD_CALL, row).inserted_primary_key
            assert key is not None
            return int(key[0])

        def landed(connection: Connection, call: int | Failure) -> bool:
            made = select(CallRow.id).filter_by(id=call, **row)
            return isinstance(call, int) and connection.scalar(made) is not None

        if isinstance(call := self._commit(work, landed), Failure):
            raise call
        return call

    def _commit(
        self, more: Callable[[Connection], Result], more_landed: Callable[[Connection, Result], bool]
    ) -> Result:
        unstored, self._unstored = self._unstored, _Unstored()

        def work(connection: Connection) -> Result:
            self._lease.fence(connection)
            if unstored.rows:
                connection.execute(_ADD_ENTRY, unstored.rows)
            for receipt in unstored.receipts:
                settled = {"call": receipt.call, "outcome": receipt.outcome, "usd": receipt.usd}
                connection.execute(_SETTLE, settled | receipt.usage.model_dump())
            return more(connection)

        def landed(connection: Connection, result: Result) -> bool:
            self._lease.fence(connection)
            if unstored.rows:
                return bool(connection.scalar(select(EntryRow.number).filter_by(**unstored.rows[-1])))
            return more_landed(connection, result)

        return self._lease.database.write(work, landed)

    def _refusal(self, connection: Connection, ceiling_usd: float) -> Failure | None:
        """Not raised, which would undo the entries in the same transaction."""
        account = self._account
        by_run, by_task, hold = connection.execute(
            _SPENT, {"run_id": self._lease.run_id, "task": account.task, "fingerprint": account.fingerprint}
        ).one()
        if hold is not None:
            return Held(hold)
        if by_run + ceiling_usd > account.run_usd:
            return OverBudget("run", by_run, ceiling_usd, account.run_usd)
        if account.task and by_task + ceiling_usd > account.task_usd:
            return OverBudget("task", by_task, ceiling_usd, account.task_usd)
        return None


def read_conversation(database: Database, run_id: str, name: str) -> list[Entry]:
    query = select(EntryRow.body).where(EntryRow.run_id == run_id, EntryRow.conversation == name)
    bodies = database.read(lambda connection: connection.scalars(query.order_by(col(EntryRow.number))).all())
    return [json.loads(body) for body in bodies]
