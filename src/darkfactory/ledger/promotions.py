"""The commits that the factory has put on environments' branches, each written before its push."""

from sqlmodel import col, delete, insert, select

from darkfactory.ledger.database import Database
from darkfactory.ledger.leases import Lease
from darkfactory.ledger.tables import PromotionRow


def note_promotion(lease: Lease, row: PromotionRow) -> None:
    same = (col(PromotionRow.repo) == row.repo, col(PromotionRow.branch) == row.branch)
    with lease.database.writing() as connection:
        lease.fence(connection)
        connection.execute(delete(PromotionRow).where(*same, col(PromotionRow.sha) == row.sha))
        connection.execute(insert(PromotionRow).values(row.model_dump()))


def promotions(database: Database, **wanted: str) -> list[PromotionRow]:
    with database.reading() as connection:
        return [
            PromotionRow(**row._mapping)
            for row in connection.execute(select(PromotionRow).filter_by(**wanted))
        ]
