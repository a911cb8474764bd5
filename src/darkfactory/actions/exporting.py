"""Copying receipts to a folder or S3, where whoever can change the ledger need not be able to."""

from collections.abc import Iterator

from sqlmodel import col, or_

from darkfactory.actions.home import Home
from darkfactory.adapters.objects import Objects
from darkfactory.core.errors import Failure
from darkfactory.core.receipts import Sealed
from darkfactory.ledger.receipts import read_receipts
from darkfactory.ledger.tables import RunRow


def object_name(run_id: str, number: int) -> str:
    return f"{run_id}/{number:06}.json"


def export_if_required(home: Home, run_id: str) -> None:
    """Comes before each action, whose reservation is the latest receipt."""
    if home.receipts and home.receipts_required:
        try:
            _export(home, home.receipts, home.ledger.row(run_id))
        except Failure as failure:
            message = f"The run's receipts must be stored before it goes on. {failure}"
            raise Failure(failure.cause, message, retry_after=failure.retry_after) from None


def awaits_export(home: Home, run_id: str) -> bool:
    if not (home.receipts and home.receipts_required):
        return False
    row = home.ledger.row(run_id)
    return exported_count(row, home.receipts) < row.receipts


def export_backlog(home: Home) -> Iterator[str]:
    """Brings the export of every run up to date. Yields what it could not do."""
    if not (store := home.receipts):
        return
    behind = or_(col(RunRow.exported) < col(RunRow.receipts), col(RunRow.exported_to) != store.location)
    for row in home.ledger.rows(behind):
        try:
            _export(home, store, row)
        except Failure as failure:
            yield f"{row.id}: its receipts could not be exported. {failure}"
            if failure.cause == "transient":
                return


def exported_count(row: RunRow, store: Objects) -> int:
    return row.exported if row.exported_to == store.location else 0


def _export(home: Home, store: Objects, row: RunRow) -> None:
    done = 0
    try:
        for receipt in read_receipts(home.ledger.database, row.id, after=exported_count(row, store)):
            _store(store, row.id, receipt)
            done = receipt.number
    finally:
        if done:
            home.ledger.change(row.id, exported=done, exported_to=store.location)


def _store(store: Objects, run_id: str, receipt: Sealed) -> None:
    name, content = object_name(run_id, receipt.number), receipt.body.encode()
    if (earlier := store.get(name)) is None:
        store.put(name, content)
    elif earlier != content:
        # The ledger was rewritten, or restored from a backup. Both stay, and `verify` reports it.
        store.put(f"{name}.{receipt.digest[:12]}", content)
