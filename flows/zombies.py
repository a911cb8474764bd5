"""Flow runs that Prefect shows as unfinished, although no run of the ledger is theirs any more."""

import time
from collections.abc import Iterator

from prefect.client.orchestration import get_client
from prefect.client.schemas import filters
from prefect.client.schemas.objects import FlowRun
from prefect.states import Crashed

from darkfactory.actions.home import Home
from darkfactory.flows import flow_runs

INTAKE_SECONDS = 7200
"""A flow run that was started in the UI has no run until its repositories have been read."""


def close_zombies(home: Home) -> Iterator[str]:
    with get_client(sync_client=True) as client:
        wanted = flow_runs.in_states(flow_runs.UNFINISHED)
        deliver = flow_runs.deployment(client, "deliver").id
        wanted.deployment_id = filters.FlowRunFilterDeploymentId(any_=[deliver])
        unfinished: list[FlowRun] = []
        while page := client.read_flow_runs(flow_run_filter=wanted, offset=len(unfinished)):
            unfinished += page
        current = {row.flow_run_id for row in home.ledger.untidied()}
        for each in unfinished:
            old = each.state and each.state.timestamp.timestamp() < time.time() - INTAKE_SECONDS
            if old and str(each.id) not in current:
                flow_runs.retire(client, each, Crashed(message="No run is waiting for it. No work is lost."))
                yield f"The flow run {each.name} belonged to no open run, and was closed."
