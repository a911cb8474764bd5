"""A real ledger with one run in it, which needs no repository."""

from sqlmodel import select

from darkfactory.core.audit import audit
from darkfactory.core.facts import Requested
from darkfactory.core.sources import Source
from darkfactory.ledger.runs import Ledger
from darkfactory.ledger.tables import CallRow

RUN = "run1"
REQUESTED = Requested(request="Greet", sources=[Source(repo="/shop", name="shop", branch="main", commit="0")])


def ledger_with_run(folder):
    ledger = Ledger(folder / "ledger.db")
    ledger.create(RUN, REQUESTED)
    return ledger


def calls_in(ledger, role=None):
    """The rows of model calls, the oldest first."""
    with ledger.database.reading() as connection:
        rows = connection.execute(select(CallRow).order_by(CallRow.id))
        return [row for row in rows if role in (None, row.role)]


def violations_in(home):
    """Of the invariants, by any run that a test has made."""
    rows = home.ledger.rows() if "ledger" in vars(home) else []
    return [violation for row in rows for violation in audit(home.ledger.events(row.id))]
