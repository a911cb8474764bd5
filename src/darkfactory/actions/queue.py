"""The limit on concurrent runs, kept across every machine that shares the ledger."""

import time

from darkfactory.core.queue import Waiting, next_in_line
from darkfactory.ledger.leases import Lease, acquire, is_held
from darkfactory.ledger.runs import Ledger

STALLED_WAKES = 3


def whose_turn(ledger: Ledger, limit: int) -> list[str]:
    """The runs that have something to do and no driver, as far as there is room for them."""
    rows, now = ledger.untidied(), time.time()
    idle = [row for row in rows if not is_held(row)]
    waiting = [
        Waiting(row.id, row.urgency, row.created_at, row.due_at, row.fruitless_wakes >= STALLED_WAKES)
        for row in idle
        if row.due_at is not None and row.due_at <= now
    ]
    return next_in_line(waiting, limit - (len(rows) - len(idle)), now)


def waits_for_room(ledger: Ledger, run_id: str, limit: int) -> bool:
    row = ledger.row(run_id)
    return row.is_due and not is_held(row) and run_id not in whose_turn(ledger, limit)


def take_turn(ledger: Ledger, run_id: str, limit: int, flow_run_id: str | None = None) -> Lease | None:
    """The run's lease, if it may work now. Showing a question or an ending needs no place."""
    run = ledger.snapshot(run_id)
    with ledger.database.lock("turns"):
        if run.asking or run.outcome or run_id in whose_turn(ledger, limit):
            return acquire(ledger.database, run_id, flow_run_id)
    return None
