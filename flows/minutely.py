"""A team's sweep as a scheduled flow, for Prefect's own workers, which run nothing between flow runs."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from prefect import flow
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas import filters
from prefect.client.schemas.objects import FlowRun, State, StateType
from prefect.exceptions import ObjectNotFound
from prefect.states import Completed, Crashed

from darkfactory.actions.exporting import export_backlog
from darkfactory.actions.home import Home
from darkfactory.actions.housekeeping import clear_workspaces
from darkfactory.actions.rounds import Rounds
from darkfactory.actions.team import Duties, check_worker, note_gitlab
from darkfactory.blocks.settings import load_operator
from darkfactory.core.errors import InputError
from darkfactory.flows import flow_runs
from darkfactory.flows.bulletin import refused, tell
from darkfactory.flows.intake import schedule_intake
from darkfactory.flows.notifying import notify
from darkfactory.flows.sweep import sweep

OVERDUE = timedelta(minutes=3)
HISTORY = timedelta(hours=1)
"""How long a finished sweep stays in the UI, and how long any chore may take."""


@flow(name="sweep", flow_run_name="sweep", persist_result=False)
def sweep_once() -> State[Any]:
    """Records submitted forms, wakes runs and cleans up, unless a `darkfactory worker` is doing so."""
    home = Home()
    try:
        check_worker(home)
        operator = load_operator()
    except InputError as error:
        return refused(error)
    home.adopt(operator)
    duties, done = Duties(home), []
    clear_chores()
    if home.gitlab.token and duties.take("rounds"):
        done += Rounds(home).go()
    if duties.take("sweep"):
        done += sweep(home)
        schedule_intake(operator)
        note_gitlab(home)
    if home.receipts and duties.take("export"):
        done += export_backlog(home)
    clear_workspaces(home)
    for line in done:
        tell(line)
    notify(home)
    return Completed()


def clear_chores() -> None:
    """Chores pile up while no worker runs, and one whose worker died would hold its place for ever."""
    now = datetime.now(UTC)
    with get_client(sync_client=True) as client:
        missed = _chores(client, ["sweep", "intake"], [StateType.SCHEDULED], now - OVERDUE)
        for each in missed + _chores(client, ["sweep"], [StateType.COMPLETED], now - HISTORY):
            with suppress(ObjectNotFound):  # another worker was quicker
                client.delete_flow_run(each.id)
        for each in _chores(client, ["sweep", "intake", "reconcile", "steer"], flow_runs.UNFINISHED, now):
            if each.state and each.state.timestamp < now - HISTORY:
                flow_runs.retire(client, each, Crashed(message="Its worker is gone."))


def _chores(
    client: SyncPrefectClient, names: list[str], states: list[StateType], due_before: datetime
) -> list[FlowRun]:
    wanted = flow_runs.in_states(states)
    wanted.expected_start_time = filters.FlowRunFilterExpectedStartTime(before_=due_before)
    ours = [flow_runs.deployment(client, name).id for name in names]
    wanted.deployment_id = filters.FlowRunFilterDeploymentId(any_=ours)
    return client.read_flow_runs(flow_run_filter=wanted)
