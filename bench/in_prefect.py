"""Work that needs Prefect's client, which takes its settings from the environment as it is imported."""

import json
import sys
import time
from uuid import UUID

from darkfactory.actions.home import Home
from darkfactory.adapters.garbage import collect_rarely
from darkfactory.deployments.station import Station


def bare(subflows: int, tasks: int) -> float:
    """The seconds inside a flow whose subflows and tasks do nothing."""
    from prefect import flow, task

    @task
    def nothing() -> None:
        pass

    @flow
    def stage(count: int) -> None:
        for _ in range(count):
            nothing()

    @flow
    def whole(stages: int) -> float:
        started = time.perf_counter()
        for number in range(stages):
            stage(len(range(number, tasks, subflows)))
        return time.perf_counter() - started

    whole(1)  # Prefect imports much on first use
    return whole(subflows)


def suspend_like(flow_run_id: str, count: int) -> list[str]:
    """New flow runs in the same state as that one."""
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        model = client.read_flow_run(UUID(flow_run_id))
        made = (
            client.create_flow_run_from_deployment(
                model.deployment_id, parameters=model.parameters, state=model.state.fresh_copy()
            )
            for _ in range(count)
        )
        return [str(each.id) for each in made]


def reconcile() -> tuple[float, list[str]]:
    """The CPU seconds of what `darkfactory reconcile` does after its imports, and its report."""
    collect_rarely()
    from darkfactory.flows.reconcile import reconcile_fully

    started, done = time.process_time(), reconcile_fully(Home())
    return time.process_time() - started, done


if __name__ == "__main__":
    name, *arguments = json.loads(sys.argv[1])
    station = Station(Home())
    station.enter(station.await_ready().url)
    print(json.dumps(globals()[name](*arguments)))
