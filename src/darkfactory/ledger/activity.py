"""What a run's agents last did, for someone who is watching."""

import json
import time
from typing import NamedTuple

from sqlalchemy import Connection
from sqlmodel import col, func, select

from darkfactory.core.actions import Agenda
from darkfactory.core.progress import under_way
from darkfactory.core.snapshot import Snapshot
from darkfactory.ledger.conversations import Entry
from darkfactory.ledger.database import Database
from darkfactory.ledger.tables import CallRow, EntryRow

_LOOK_BACK = 12


class Cost(NamedTuple):
    settled: float
    in_flight: float
    """The most that the calls which await their answers can add. Budgets count it already."""


def cost_so_far(database: Database, run: Snapshot, agenda: Agenda) -> Cost:
    since = min(under_way(run, agenda).values(), default=time.time())
    awaited = (col(CallRow.outcome) == "ambiguous") & (col(CallRow.at) >= since)
    usd = func.sum(CallRow.usd)
    query = select(usd.filter(~awaited), usd.filter(awaited)).where(CallRow.run_id == run.id)
    settled, in_flight = database.read(lambda connection: connection.execute(query).one())
    return Cost(settled or 0.0, in_flight or 0.0)


def latest_replies(database: Database, run_id: str, since: float) -> dict[str, Entry]:
    """By role, for those that have called the model since then. Empty for one that has had no reply yet."""
    recent = select(CallRow.role, CallRow.invocation).where(CallRow.run_id == run_id, CallRow.at >= since)
    recent = recent.group_by(CallRow.role, CallRow.invocation).order_by(func.max(CallRow.id))

    def reply(connection: Connection, invocation: str) -> Entry:
        conversation = invocation.rpartition("/")[0]
        bodies = select(EntryRow.body).where(EntryRow.run_id == run_id, EntryRow.conversation == conversation)
        for body in connection.scalars(bodies.order_by(col(EntryRow.number).desc()).limit(_LOOK_BACK)).all():
            if (entry := json.loads(body))["kind"] in ("reply", "note"):
                return dict(entry) if entry["kind"] == "reply" else {}
        return {}

    def work(connection: Connection) -> dict[str, Entry]:
        invocations = {row.role: row.invocation for row in connection.execute(recent)}
        return {role: reply(connection, invocation) for role, invocation in invocations.items()}

    return database.read(work)
