"""Observes, cleans up and wakes. It decides nothing."""

import time
from contextlib import suppress
from typing import Any
from uuid import UUID

from filelock import FileLock
from prefect import flow, get_run_logger
from prefect.artifacts import create_markdown_artifact
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.filters import FlowRunFilter, FlowRunFilterId, FlowRunFilterParentFlowRunId
from prefect.client.schemas.objects import FlowRun, State
from prefect.states import Crashed, Scheduled

from darkfactory.actions.housekeeping import notice_clear_way, prune, tidy, whose_turn
from darkfactory.actions.people import direct
from darkfactory.actions.settings import Home
from darkfactory.blocks.settings import load_operator
from darkfactory.core.errors import InputError
from darkfactory.core.facts import Directed
from darkfactory.core.markup import bullets, inert
from darkfactory.flows.deliver import ending
from darkfactory.flows.forms import record_replies
from darkfactory.ledger.leases import is_held
from darkfactory.ledger.tables import RunRow

DELIVER = "deliver/deliver"
GRACE_SECONDS = 60
"""How long a flow run may go without its lease, while it starts or suspends."""
BATCH = 200
_SHUTDOWN = "Runner is shutting down"


@flow(name="reconcile", persist_result=False)
def reconcile() -> None:
    """Repairs and wakes runs, and removes caches that nothing has used for two weeks."""
    done = reconcile_fully(Home())
    for line in done:
        get_run_logger().info("%s", line)
    create_markdown_artifact(inert(bullets(done)), key="reconcile", description="What reconcile did")


def reconcile_fully(home: Home) -> list[str]:
    return [*sweep(home), f"Removed {prune(home)} unused cache entries."]


def sweep(home: Home) -> list[str]:
    """The cheap part. Returns what it did, and what it could not do."""
    with FileLock(home.path / "sweep.lock"):
        if not (rows := home.ledger.untidied()):
            return []
        with get_client(sync_client=True) as client:
            return _Sweep(client, home, rows).run()


class _Sweep:
    def __init__(self, client: SyncPrefectClient, home: Home, rows: list[RunRow]) -> None:
        self._client, self._home, self._rows = client, home, rows
        ids = [UUID(row.flow_run_id) for row in rows if row.flow_run_id]
        batches = [FlowRunFilterId(any_=ids[at : at + BATCH]) for at in range(0, len(ids), BATCH)]
        found = (
            run for batch in batches for run in client.read_flow_runs(flow_run_filter=FlowRunFilter(id=batch))
        )
        self._flow_runs = {str(run.id): run for run in found}

    def run(self) -> list[str]:
        done = []
        for row in self._rows:
            try:
                done += [f"{row.id}: {line}" for line in self._look_after(row)]
            except Exception as error:  # one sick run must not hold up the others
                done.append(f"{row.id}: could not be reconciled: {error}")
        return done

    def _look_after(self, row: RunRow) -> list[str]:
        home, flow_run = self._home, self._flow_runs.get(row.flow_run_id or "")
        state = flow_run.state if flow_run else None
        if state and not row.ended and _cancelled_by_a_person(state):
            with suppress(InputError):  # it is landing, or has just ended
                direct(home, row.id, Directed(verb="cancel", by="Someone in Prefect"))
                return ["cancelled in Prefect"]
        if is_held(row) or _on_its_way(row, state):
            return []
        if flow_run and state and not state.is_paused():
            record_replies(self._client, home, row.id, flow_run.id)
        notice_clear_way(home, home.ledger.snapshot(row.id))
        run = home.ledger.snapshot(row.id)
        if home.ledger.row(row.id).epoch != row.epoch:
            return []
        if run.outcome:
            self._retire(flow_run, ending(run.outcome))
            tidy(home, run)
            return [f"{run.outcome}, and cleaned up"]
        if run.asking:
            return [] if state and state.is_paused() else self._wake(row, flow_run)
        if row.due_at is None or row.due_at > time.time():
            return []
        turns = whose_turn(home, load_operator().policy.concurrent_runs)
        return self._wake(row, flow_run) if any(turn.id == row.id for turn in turns) else []

    def _wake(self, row: RunRow, old: FlowRun | None) -> list[str]:
        now, client = time.time(), self._client
        if now < row.woken_at + min(2 ** min(row.fruitless_wakes, 12) - 1, 3600):
            return []
        counts = {"wakes": row.wakes + 1, "fruitless_wakes": row.fruitless_wakes + 1, "woken_at": now}
        if old and old.state and old.state.is_paused():
            # It was decided elsewhere. Going on in the same flow run keeps the run's link and its log whole.
            client.set_flow_run_state(old.id, Scheduled(name="Resuming"))
            self._home.ledger.change(row.id, **counts)
            return ["resumed"]
        new = client.create_flow_run_from_deployment(
            client.read_deployment_by_name(DELIVER).id,
            parameters={"run_id": row.id},
            name=row.id,
            idempotency_key=f"{row.id}-{row.wakes}",
        )
        self._home.ledger.change(row.id, flow_run_id=str(new.id), **counts)
        self._retire(old, Crashed(message=f"Its process is gone. The run goes on in flow run {new.id}."))
        return ["started in a new flow run"]

    def _retire(self, flow_run: FlowRun | None, state: State[Any]) -> None:
        if flow_run is None:
            return
        children = FlowRunFilter(parent_flow_run_id=FlowRunFilterParentFlowRunId(any_=[flow_run.id]))
        for run in [flow_run, *self._client.read_flow_runs(flow_run_filter=children)]:
            if run.state and not run.state.is_final():
                self._client.set_flow_run_state(run.id, state.fresh_copy(), force=True)


def _cancelled_by_a_person(state: State[Any]) -> bool:
    return (state.is_cancelling() or state.is_cancelled()) and _SHUTDOWN not in (state.message or "")


def _on_its_way(row: RunRow, state: State[Any] | None) -> bool:
    if state is None or not (state.is_scheduled() or state.is_pending() or state.is_running()):
        return False
    since = state.timestamp.timestamp()
    if state.is_scheduled():
        return not row.ended
    # A dead holder that took its lease under this state was this flow run's own process.
    died = row.holder is not None and state.is_running() and row.leased_at > since
    return not died and time.time() < max(since, row.leased_at) + GRACE_SECONDS
