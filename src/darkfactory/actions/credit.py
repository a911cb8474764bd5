"""An empty quota holds every run on its key, until one probe finds that the key works again."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sqlmodel import col

from darkfactory.core.errors import Failure, Interrupted
from darkfactory.core.facts import CreditRestored
from darkfactory.core.snapshot import Snapshot
from darkfactory.ledger import holds
from darkfactory.ledger.runs import Ledger
from darkfactory.ledger.tables import RunRow


@contextmanager
def on_credit(
    ledger: Ledger, run: Snapshot, fingerprint: str, model: str, probe: Callable[[str], None]
) -> Iterator[None]:
    """Around an agent's work. Each of its calls looks for a hold again, as it is reserved."""
    try:
        _get_past_hold(ledger, fingerprint, run.policy.quota_seconds, probe)
        yield
    except Failure as failure:
        if failure.cause == "quota":
            if not isinstance(failure, holds.Held):
                holds.place(ledger.database, fingerprint, model, str(failure))
            ledger.change(run.id, held_on=fingerprint)
        raise


def resume_if_lifted(ledger: Ledger, run_id: str) -> None:
    """A probe may have succeeded while this run was recording that it waits."""
    if (fingerprint := ledger.row(run_id).held_on) and not holds.find(ledger.database, fingerprint):
        _resume(ledger, run_id)


def _get_past_hold(ledger: Ledger, fingerprint: str, seconds: float, probe: Callable[[str], None]) -> None:
    if (hold := holds.find(ledger.database, fingerprint)) is None:
        return
    if not holds.claim_probe(ledger.database, fingerprint, seconds):
        raise holds.Held(hold.message)
    try:
        probe(hold.model)
    except Failure as failure:
        # Waiting mends no other refusal, such as a revoked key. Each run has to meet that and ask.
        if failure.cause in ("quota", "transient"):
            raise holds.Held(str(failure) if failure.cause == "quota" else hold.message) from None
    holds.lift(ledger.database, fingerprint)
    for row in ledger.rows(col(RunRow.held_on) == fingerprint, col(RunRow.ended).is_(False)):
        _resume(ledger, row.id)


def _resume(ledger: Ledger, run_id: str) -> None:
    def is_waiting(run: Snapshot) -> None:
        latest = (failed for progress in run.progress.values() for _, failed in progress.failures[-1:])
        if run.outcome or all(failed.cause != "quota" for failed in latest):
            raise Interrupted

    with suppress(Interrupted):
        ledger.append(run_id, CreditRestored(), check=is_waiting)
