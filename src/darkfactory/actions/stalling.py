"""Runs that are woken again and again without moving. No driver gets far enough to ask about them."""

import time
from collections.abc import Iterator
from contextlib import suppress

from darkfactory.actions.home import Home
from darkfactory.core.errors import Interrupted
from darkfactory.core.reducer import stalled, wake_backoff
from darkfactory.core.snapshot import Snapshot
from darkfactory.ledger.tables import RunRow


def count_wake(home: Home, row: RunRow) -> bool:
    """False if it is too early for another."""
    if (now := time.time()) < row.woken_at + wake_backoff(row.fruitless_wakes):
        return False
    home.ledger.change(row.id, fruitless_wakes=row.fruitless_wakes + 1, woken_at=now)
    return True


def ask_if_stalled(home: Home, run_id: str, reason: str | None) -> Iterator[str]:
    seen, wakes = home.ledger.snapshot(run_id), home.ledger.row(run_id).fruitless_wakes

    def unchanged(run: Snapshot) -> None:
        if run.events[-1] != seen.events[-1]:
            raise Interrupted

    if asked := stalled(seen, time.time(), wakes, home.masker.mask(reason or "")):
        with suppress(Interrupted):
            home.ledger.append(run_id, asked, check=unchanged)
            yield "Prefect could not run it, so a person is asked"
