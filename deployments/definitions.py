"""What is deployed, and on what schedule."""

from typing import Any, cast, get_type_hints
from uuid import UUID

from prefect import Flow
from prefect.client.orchestration import get_client
from prefect.client.schemas.actions import DeploymentUpdate, WorkPoolCreate
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron, Interval, Schedule
from prefect.types.entrypoint import EntrypointType

from darkfactory.blocks.settings import BLOCKS
from darkfactory.flows.deliver import deliver
from darkfactory.flows.intake import intake
from darkfactory.flows.reconcile import reconcile
from darkfactory.flows.steer import steer

POOL = "darkfactory"
NIGHTLY = "0 3 * * *"
INTAKE_SECONDS = 120
FLOWS: dict[str, Flow[..., Any]] = {flow.name: flow for flow in (deliver, steer, reconcile, intake)}


def deploy(job_template: dict[str, Any]) -> None:
    with get_client(sync_client=True) as client:
        client.create_work_pool(
            WorkPoolCreate(name=POOL, type=POOL, base_job_template=job_template), overwrite=True
        )
    for block in BLOCKS:
        block.register_type_and_schema()
    for flow in FLOWS.values():
        _apply(flow, Cron(NIGHTLY, slug="nightly") if flow is reconcile else None)


def schedule_intake(*, wanted: bool) -> None:
    """Only while there is something to watch, so that empty flow runs do not fill the UI."""
    _apply(intake, Interval(INTAKE_SECONDS, slug="labelled-issues", active=wanted))


def _apply(flow: Flow[..., Any], schedule: Schedule | None) -> None:
    deployment = RunnerDeployment.from_flow(
        flow,
        name=flow.name,
        schedule=schedule,
        work_pool_name=POOL,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    titled = DeploymentUpdate(parameter_openapi_schema=_titled_parameters(flow))
    with get_client(sync_client=True) as client:
        client.update_deployment(cast(UUID, deployment.apply()), titled)


def _titled_parameters(flow: Flow[..., Any]) -> dict[str, Any]:
    """Prefect takes a parameter's description from its `Field`, but not its title."""
    hints = get_type_hints(flow.fn, include_extras=True)
    schema = flow.parameters.model_dump_for_openapi()
    for name, parameter in schema["properties"].items():
        parameter["title"] = hints[name].__metadata__[0].title
    return schema
