"""How a run of the ledger appears as a Prefect flow run. Only the ledger is believed."""

import time
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import filters
from prefect.client.schemas.actions import ArtifactUpdate
from prefect.client.schemas.objects import FlowRun, State, StateType
from prefect.client.schemas.responses import DeploymentResponse
from prefect.states import Cancelled, Completed, Crashed, Scheduled

from darkfactory.core.markup import clip, printable
from darkfactory.core.snapshot import Snapshot
from darkfactory.core.sources import GITLAB
from darkfactory.ledger.tables import RunRow

RUN_LABEL = "darkfactory.run"
"""On a flow run that continues a run. Not a parameter, which the form would show and a copy would keep."""
QUEUED_SECONDS = 86_400
"""The reconciler calls a queued flow run long before this, as soon as it is its turn."""
SHOWN_CHARACTERS = 20_000
UNFINISHED = [StateType.PENDING, StateType.RUNNING, StateType.PAUSED, StateType.CANCELLING]
_PAGE = 200


def name_for(run: Snapshot) -> str:
    """The name is all that someone who follows a link sees without scrolling."""
    wanted = f" · {run.asking.title} (⋮ → Resume)" if run.asking else ""
    return printable(f"{run.id} {run.heading}{wanted}")


def deployment(client: SyncPrefectClient, name: str) -> DeploymentResponse:
    return client.read_deployment_by_name(f"{name}/{name}")


def create(client: SyncPrefectClient, run: Snapshot, state: State[Any], key: str) -> FlowRun:
    asked = run.requested
    # Only for people to read: the flow takes the request from the ledger.
    shown = {"request": clip(asked.request, SHOWN_CHARACTERS), "urgency": asked.urgency}
    return client.create_flow_run_from_deployment(
        deployment(client, "deliver").id,
        parameters=shown | {"repo": run.source.repo.removeprefix(GITLAB), "base": run.source.branch},
        labels={RUN_LABEL: run.id},
        name=name_for(run),
        state=state,
        idempotency_key=key,
    )


def read(client: SyncPrefectClient, ids: list[UUID]) -> list[FlowRun]:
    wanted = (filters.FlowRunFilter(id=filters.FlowRunFilterId(any_=page)) for page in _pages(ids))
    return [run for each in wanted for run in client.read_flow_runs(flow_run_filter=each)]


def surely_paused(client: SyncPrefectClient, ids: list[UUID]) -> set[UUID]:
    """Those on pages where all are. Counting them costs far less than reading them."""
    found: set[UUID] = set()
    for page in _pages(ids):
        paused = in_states([StateType.PAUSED]).model_copy(update={"id": filters.FlowRunFilterId(any_=page)})
        if client.count_flow_runs(flow_run_filter=paused) == len(page):
            found.update(page)
    return found


def _pages(ids: list[UUID]) -> list[list[UUID]]:
    return [ids[at : at + _PAGE] for at in range(0, len(ids), _PAGE)]


def in_states(types: list[StateType], parents: list[UUID] | None = None) -> filters.FlowRunFilter:
    return filters.FlowRunFilter(
        state=filters.FlowRunFilterState(type=filters.FlowRunFilterStateType(any_=types)),
        parent_flow_run_id=filters.FlowRunFilterParentFlowRunId(any_=parents) if parents else None,
    )


def parked(row: RunRow) -> State[Any]:
    """For a run that needs no person but cannot work now. It keeps its flow run, its link and its log."""
    if row.due_at is not None and row.due_at > time.time():
        return awaiting_retry(row.due_at)
    return _later("Queued", "It starts when another run makes room.", time.time() + QUEUED_SECONDS)


def awaiting_retry(at: float) -> State[Any]:
    return _later("AwaitingRetry", "It is waiting to try again.", at)


def _later(name: str, message: str, at: float) -> State[Any]:
    return Scheduled(name=name, message=message, scheduled_time=datetime.fromtimestamp(at, UTC))


def is_parked(state: State[Any]) -> bool:
    at = state.state_details.scheduled_time
    return state.is_scheduled() and at is not None and at.timestamp() > time.time()


def ending(outcome: str) -> State[Any]:
    if outcome == "cancelled":
        return Cancelled(message="The run was cancelled.")
    return Completed(name=outcome.capitalize(), message=f"The run was {outcome}.")


def retire(client: SyncPrefectClient, flow_run: FlowRun, state: State[Any]) -> None:
    if flow_run.state and not flow_run.state.is_final():
        client.set_flow_run_state(flow_run.id, state.fresh_copy(), force=True)
    close_abandoned_work(client, flow_run.id)
    _close_progress(client, flow_run.id, state.name or "")


def _close_progress(client: SyncPrefectClient, flow_run_id: UUID, ending: str) -> None:
    """A run that ends while it waits has no process to do so."""
    wanted = filters.ArtifactFilter(
        flow_run_id=filters.ArtifactFilterFlowRunId(any_=[flow_run_id]),
        type=filters.ArtifactFilterType(any_=["progress"]),
    )
    for shown in client.read_artifacts(artifact_filter=wanted):
        if shown.description != ending:
            percent = 100.0 if ending == "Merged" else shown.data
            client.update_artifact(shown.id, ArtifactUpdate(description=ending, data=percent))


def close_abandoned_work(client: SyncPrefectClient, flow_run_id: UUID) -> None:
    """The subflows and tasks of a process that died would show as running for ever."""
    crashed: State[Any] = Crashed(message="Its process is gone. No work is lost.")
    stages = client.read_flow_runs(flow_run_filter=in_states(UNFINISHED, [flow_run_id]))
    for stage in stages:
        client.set_flow_run_state(stage.id, crashed.fresh_copy(), force=True)
    tasks = filters.TaskRunFilter(
        flow_run_id=filters.TaskRunFilterFlowRunId(any_=[flow_run_id, *(stage.id for stage in stages)]),
        state=filters.TaskRunFilterState(type=filters.TaskRunFilterStateType(any_=UNFINISHED)),
    )
    for task in client.read_task_runs(task_run_filter=tasks):
        client.set_task_run_state(task.id, crashed.fresh_copy(), force=True)
