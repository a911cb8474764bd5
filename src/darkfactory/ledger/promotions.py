"""The commits that the factory has put on environments' branches, each written before its push."""

from sqlalchemy import Connection
from sqlmodel import delete, insert, select

from darkfactory.ledger.database import Database
from darkfactory.ledger.leases import Lease
from darkfactory.ledger.tables import PromotionRow


def note_promotion(lease: Lease, row: PromotionRow) -> None:
    def work(connection: Connection) -> None:
        lease.fence(connection)
        connection.execute(delete(PromotionRow).filter_by(repo=row.repo, branch=row.branch, sha=row.sha))
        connection.execute(insert(PromotionRow).values(row.model_dump()))

    lease.database.write(work)


def promotions(database: Database, **wanted: str) -> list[PromotionRow]:
    query = select(PromotionRow).filter_by(**wanted)
    rows = database.read(lambda connection: connection.execute(query).all())
    return [PromotionRow(**row._mapping) for row in rows]
