"""What is deployed, and on what schedule."""

from contextlib import suppress
from typing import Any, cast, get_type_hints
from uuid import UUID

from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate, DeploymentUpdate, WorkPoolCreate
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.schedules import Cron, Interval, Schedule
from prefect.types.entrypoint import EntrypointType

from darkfactory.actions.home import Home
from darkfactory.actions.team import TEAM_VARIABLE, Team
from darkfactory.blocks.results import ResultsBlock
from darkfactory.blocks.settings import BLOCK_NAME, BLOCKS
from darkfactory.core.errors import InputError
from darkfactory.deployments.prefect_settings import QUIET_FLOW_RUNS
from darkfactory.flows import flow_runs
from darkfactory.flows.deliver import deliver
from darkfactory.flows.intake import intake
from darkfactory.flows.minutely import sweep_once
from darkfactory.flows.reconcile import reconcile
from darkfactory.flows.steer import steer

POOL = "darkfactory"
INTAKE_SECONDS = 120
RUNS, CHORES = "darkfactory-runs", "darkfactory-chores"
"""A team's work queues. Its pool may have others."""
CHORES_AT_ONCE = 5
"""So that a worker which starts after a quiet weekend does not launch every missed sweep."""
FLOWS: dict[str, Flow[..., Any]] = {
    flow.name: flow for flow in (deliver, steer, reconcile, intake, sweep_once)
}
_SCHEDULES: dict[str, Schedule] = {
    "reconcile": Cron("0 3 * * *", timezone="UTC", slug="nightly"),
    "intake": Interval(INTAKE_SECONDS, slug="labelled-issues", active=False),
    "sweep": Interval(60, slug="every-minute"),
}


def deploy_alone(home: Home, job_template: dict[str, Any]) -> None:
    with get_client(sync_client=True) as client:
        client.create_work_pool(
            WorkPoolCreate(name=POOL, type=POOL, base_job_template=job_template), overwrite=True
        )
    _register_blocks(home)
    for flow in FLOWS.values():
        if flow is not sweep_once:
            _apply(flow, work_pool_name=POOL)


def deploy_for_team(home: Home, team: Team) -> None:
    """The server is the user's own, so what is already there is left as it is."""
    from prefect.workers.process import ProcessWorker

    with get_client(sync_client=True) as client:
        for name in FLOWS:
            with suppress(ObjectNotFound):
                if "darkfactory" not in (client.read_deployment_by_name(f"{name}/{name}").entrypoint or ""):
                    raise InputError(f"This server has a deployment {name}/{name} of its own. Rename that.")
        template = ProcessWorker.get_default_base_job_template()
        with suppress(ObjectAlreadyExists):
            client.create_work_pool(
                WorkPoolCreate(name=team.pool, type=ProcessWorker.type, base_job_template=template)
            )
        with suppress(ObjectAlreadyExists):
            client.create_work_queue(CHORES, concurrency_limit=CHORES_AT_ONCE, work_pool_name=team.pool)
    _register_blocks(home)
    for flow in FLOWS.values():
        _apply(
            flow,
            work_pool_name=team.pool,
            work_queue_name=CHORES if flow in (sweep_once, intake) else RUNS,
            job_variables={"env": QUIET_FLOW_RUNS | {TEAM_VARIABLE: team.id}},
        )


def _register_blocks(home: Home) -> None:
    for block in BLOCKS:
        block.register_type_and_schema()
    if home.storage:
        ResultsBlock().save(BLOCK_NAME, overwrite=True)


def _apply(flow: Flow[..., Any], **placement: Any) -> None:
    titled = DeploymentUpdate(parameter_openapi_schema=_titled_parameters(flow))
    with get_client(sync_client=True) as client:
        deployment = RunnerDeployment.from_flow(
            flow,
            name=flow.name,
            entrypoint_type=EntrypointType.MODULE_PATH,
            **_timing(client, flow.name),
            **placement,
        )
        client.update_deployment(cast(UUID, deployment.apply()), titled)


def _timing(client: SyncPrefectClient, name: str) -> dict[str, Any]:
    """Ours the first time. From then on the schedules are the operator's, and applying would replace them."""
    try:
        found = flow_runs.deployment(client, name)
    except ObjectNotFound:
        return {"schedule": _SCHEDULES.get(name)}
    kept = [
        DeploymentScheduleCreate(
            schedule=each.schedule, active=each.active, slug=each.slug, parameters=each.parameters
        )
        for each in found.schedules
    ]
    if not kept and name in ("intake", "sweep"):  # without them, runs would silently fail to start
        return {"schedule": _SCHEDULES[name], "paused": found.paused}
    return {"schedules": kept, "paused": found.paused}


def _titled_parameters(flow: Flow[..., Any]) -> dict[str, Any]:
    """Prefect takes a parameter's description from its `Field`, but not its title."""
    hints = get_type_hints(flow.fn, include_extras=True)
    schema = flow.parameters.model_dump_for_openapi()
    for name, parameter in schema["properties"].items():
        parameter["title"] = hints[name].__metadata__[0].title
    return schema
