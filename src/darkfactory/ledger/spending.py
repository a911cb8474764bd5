"""What runs have cost."""

from dataclasses import dataclass
from statistics import median

from sqlalchemy import select
from sqlmodel import col, func

from darkfactory.ledger.database import Database
from darkfactory.ledger.tables import CallRow, FactRow

COMPARED_RUNS = 20


@dataclass(frozen=True)
class Spent:
    role: str
    calls: int
    input_tokens: int
    """Cached ones included."""
    output_tokens: int
    usd: float


def spent_by_role(database: Database, run_id: str) -> list[Spent]:
    """The costliest first."""
    read = func.sum(CallRow.input + CallRow.cache_read + CallRow.cache_write)
    query = (
        select(col(CallRow.role), func.count(), read, func.sum(CallRow.output), func.sum(CallRow.usd))
        .where(col(CallRow.run_id) == run_id)
        .group_by(CallRow.role)
        .order_by(func.sum(CallRow.usd).desc())
    )
    return database.read(lambda connection: [Spent(*row) for row in connection.execute(query)])


def usual_cost(database: Database) -> tuple[float, int] | None:
    """The median of the latest runs that got as far as the merge, and how many those are."""
    finished = select(col(FactRow.run_id)).where(col(FactRow.kind) == "Landing")
    query = (
        select(func.sum(CallRow.usd))
        .where(col(CallRow.run_id).in_(finished))
        .group_by(CallRow.run_id)
        .order_by(func.max(CallRow.at).desc())
        .limit(COMPARED_RUNS)
    )
    costs = database.read(lambda connection: list(connection.scalars(query)))
    return (median(costs), len(costs)) if costs else None
