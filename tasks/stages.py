"""Entering a stage's flow."""

from uuid import uuid4

from prefect import Flow, task
from prefect.client.orchestration import SyncPrefectClient
from prefect.context import FlowRunContext
from prefect.flow_engine import run_flow


@task(name="stage")
def _placeholder() -> None:
    """Never called. Prefect ties a subflow to its parent by a task run, which follows the subflow's state."""


def enter(stage: Flow[[str], None], run_id: str, doing: str) -> None:
    """Called directly, a subflow is known by its call number, and Prefect would skip it after a resume."""
    parent = FlowRunContext.get()
    assert parent and parent.flow_run and isinstance(parent.client, SyncPrefectClient)
    tie = parent.client.create_task_run(_placeholder, parent.flow_run.id, str(uuid4()), name=doing)
    flow_run = parent.client.create_flow_run(
        stage, name=f"{run_id} {doing}", parameters={"run_id": run_id}, parent_task_run_id=tie.id
    )
    run_flow(stage, flow_run=flow_run, parameters=flow_run.parameters)
