"""The reconciler's cheap part. It observes, cleans up and wakes, and decides nothing."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.objects import FlowRun, State
from prefect.states import Crashed, Scheduled
from sqlmodel import col

from darkfactory.actions.home import Home
from darkfactory.actions.housekeeping import notice_clear_way, tidy
from darkfactory.actions.people import direct
from darkfactory.actions.queue import whose_turn
from darkfactory.actions.stalling import ask_if_stalled, count_wake
from darkfactory.adapters.disk import is_spent, mind_ballast, shortage
from darkfactory.blocks.settings import load_operator
from darkfactory.core.errors import InputError
from darkfactory.core.facts import Directed
from darkfactory.core.snapshot import Snapshot
from darkfactory.flows import flow_runs
from darkfactory.flows.bulletin import Bulletin
from darkfactory.flows.forms import record_replies, shows_form
from darkfactory.flows.outages import plainly
from darkfactory.ledger.leases import is_held
from darkfactory.ledger.tables import RunRow

GRACE_SECONDS = 60
"""How long a flow run may go without its lease, while it starts or suspends."""
_NOT_A_PERSON = ("Runner is shutting down", "no longer exists, cancelled run")
_UNSETTLED = col(RunRow.tidied).is_(False) & (
    (col(RunRow.settled) != RunRow.receipts + RunRow.epoch) | col(RunRow.due_at).is_not(None)
)


class Problem(str):
    """A line about what could not be done."""


def sweep(home: Home, *, thorough: bool = False, prefect_has_news: bool = True) -> list[str]:
    """Returns what it did, and what it could not do. A `thorough` one also retries what has just failed."""
    mind_ballast(home.path)
    full: list[str] = [Problem(problem)] if (problem := shortage(home.path)) else []
    if is_spent(home.path) and not home.shares_ledger:
        return full
    with home.ledger.database.lock("sweep"):
        rows = home.ledger.untidied() if prefect_has_news else home.ledger.rows(_UNSETTLED)
        return [*full, *_sweep(home, rows, thorough)]


def _sweep(home: Home, rows: list[RunRow], thorough: bool) -> list[str]:
    if not rows:
        return []
    with get_client(sync_client=True) as client:
        try:
            work = _Sweep(client, home, _in_question(client, rows), thorough)
        except Exception as error:  # whatever its client raises
            stalled = [line for row in rows for line in _miss_wake(home, row.id, error)]
            return [Problem(f"Prefect could not be asked about the runs: {plainly(error)}"), *stalled]
        return work.run()


def _miss_wake(home: Home, run_id: str, error: Exception) -> list[str]:
    """A wake that Prefect prevents counts like one that came to nothing."""
    with suppress(Exception):  # one sick run must not hold up the others
        if (row := home.ledger.row(run_id)).is_due and not is_held(row) and not _lacks_room(home):
            count_wake(home, row)
            return [f"{run_id}: {line}" for line in ask_if_stalled(home, run_id, plainly(error))]
    return []


def _in_question(client: SyncPrefectClient, rows: list[RunRow]) -> list[RunRow]:
    """A run that was found behind its form needs no further look until the ledger or Prefect has news."""
    settled = [row for row in rows if row.settled == row.version and row.due_at is None]
    paused = flow_runs.surely_paused(client, [UUID(row.flow_run_id) for row in settled])
    unchanged = {row.id for row in settled if UUID(row.flow_run_id) in paused}
    return [row for row in rows if row.id not in unchanged]


class _Sweep:
    def __init__(self, client: SyncPrefectClient, home: Home, rows: list[RunRow], thorough: bool) -> None:
        self._client, self._home, self._rows, self._thorough = client, home, rows, thorough
        found = flow_runs.read(client, [UUID(row.flow_run_id) for row in rows if row.flow_run_id])
        self._flow_runs = {str(flow_run.id): flow_run for flow_run in found}

    def run(self) -> list[str]:
        done = []
        # Cancellations go first: cleaning up after another run may take a while.
        for duty in (self._notice_cancellation, self._look_after):
            for row in self._rows:
                try:
                    for line in duty(row, self._flow_runs.get(row.flow_run_id or "")):
                        done.append(f"{row.id}: {line}")
                except Exception as error:  # one sick run must not hold up the others
                    done.append(Problem(f"{row.id}: could not be reconciled: {error}"))
                    if not isinstance(error, InputError):
                        done += _miss_wake(self._home, row.id, error)
        return done

    @cached_property
    def _turns(self) -> set[str]:
        return set(whose_turn(self._home.ledger, load_operator().policy.concurrent_runs))

    def _notice_cancellation(self, row: RunRow, flow_run: FlowRun | None) -> Iterator[str]:
        if flow_run and not row.ended and _cancelled_by_a_person(flow_run.state):
            with suppress(InputError):  # it is landing, or has just ended
                direct(self._home, row.id, Directed(verb="cancel", by="Someone in Prefect"))
                yield "cancelled in Prefect"

    def _look_after(self, row: RunRow, flow_run: FlowRun | None) -> Iterator[str]:
        home, state = self._home, flow_run.state if flow_run else None
        if is_held(row) or (state and _on_its_way(row, state)):
            return
        if flow_run and state and not _is_resting(state):
            for problem in record_replies(self._client, home, row.id, flow_run.id):
                yield f"a form decided nothing: {problem}"
        notice_clear_way(home, home.ledger.snapshot(row.id))
        run, latest = home.ledger.snapshot(row.id), home.ledger.row(row.id)
        if latest.epoch != row.epoch or is_held(latest):
            return  # a driver has come, or renewed its lease, since this sweep began
        if run.outcome:
            if flow_run:
                self._client.set_flow_run_name(flow_run.id, flow_runs.name_for(run))
                Bulletin(self._client, home, run.id, flow_run.id).catch_up(run.outcome)
                flow_runs.retire(self._client, flow_run, flow_runs.ending(run.outcome))
            # GitLab's runs are left to the rounds. Tries back off, or a silent remote would slow every sweep.
            if not run.uses_gitlab and (self._thorough or count_wake(home, latest)):
                tidy(home, run)
            yield run.outcome
        elif run.asking:
            if latest.is_due or not (state and shows_form(state, run.asking)):
                yield from self._wake(latest, run, flow_run)
            elif row.settled != row.version and run.asking.topic != "landing":  # its way may clear unasked
                home.ledger.change(row.id, settled=row.version)
                home.ledger.forget(row.id)
        elif latest.is_due and row.id in self._turns:
            yield from self._wake(latest, run, flow_run)
        elif not (state and flow_runs.is_parked(state)):
            self._schedule(latest, run, flow_run, flow_runs.parked(latest))

    def _wake(self, row: RunRow, run: Snapshot, old: FlowRun | None) -> Iterator[str]:
        if _lacks_room(self._home) or not count_wake(self._home, row):
            return
        yield from ask_if_stalled(self._home, row.id, old.state.message if old and old.state else None)
        kept = self._schedule(row, run, old, Scheduled(name="Resuming" if old else "Scheduled"))
        yield "resumed" if kept else "started in a new flow run"

    def _schedule(self, row: RunRow, run: Snapshot, old: FlowRun | None, state: State[Any]) -> bool:
        """Returns whether the old flow run could be kept, and with it the run's link and its whole log."""
        client = self._client
        if old and old.state and old.deployment_id and _is_resting(old.state):
            client.set_flow_run_name(old.id, flow_runs.name_for(run))
            # Somebody may just have resumed or cancelled it. The next sweep sees that.
            if (latest := client.read_flow_run(old.id).state) and latest.id == old.state.id:
                client.set_flow_run_state(old.id, state)
            return True
        if old:
            gone: State[Any] = Crashed(message="Its process is gone. The run goes on in a new flow run.")
            flow_runs.retire(client, old, gone)
        new = flow_runs.create(client, run, state, key=f"{row.id}-{row.wakes}")
        self._home.ledger.change(row.id, flow_run_id=str(new.id), wakes=row.wakes + 1)
        return False


def _cancelled_by_a_person(state: State[Any] | None) -> bool:
    if state is None or not (state.is_cancelling() or state.is_cancelled()):
        return False
    return not any(reason in (state.message or "") for reason in _NOT_A_PERSON)


def _lacks_room(home: Home) -> bool:
    """With a shared ledger, the work may go to a machine whose disk is not full."""
    return not home.shares_ledger and shortage(home.path) is not None


def _is_resting(state: State[Any]) -> bool:
    return state.is_paused() or flow_runs.is_parked(state)


def _on_its_way(row: RunRow, state: State[Any]) -> bool:
    """Its process is about to take the lease, or has just given it up."""
    if state.is_scheduled():
        return not (row.ended or flow_runs.is_parked(state))
    if not (state.is_pending() or state.is_running()):
        return False
    since = state.timestamp.timestamp()
    # A dead holder that took its lease under this state was this flow run's own process.
    died = row.holder is not None and state.is_running() and row.leased_at > since
    return not died and time.time() < max(since, row.leased_at) + GRACE_SECONDS
