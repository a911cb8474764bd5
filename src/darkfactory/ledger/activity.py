"""What a run's agents last did, for someone who is watching."""

import json

from sqlalchemy import Connection
from sqlmodel import col, func, select

from darkfactory.ledger.conversations import Entry
from darkfactory.ledger.database import Database
from darkfactory.ledger.tables import CallRow, EntryRow

_LOOK_BACK = 12


def settled_cost(database: Database, run_id: str, since: float) -> float:
    """Without the calls that began since then and are still under way, which count at their ceiling."""
    settled = (col(CallRow.outcome) != "ambiguous") | (col(CallRow.at) < since)
    query = select(func.sum(CallRow.usd)).where(CallRow.run_id == run_id, settled)
    return database.read(lambda connection: connection.scalar(query)) or 0.0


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
