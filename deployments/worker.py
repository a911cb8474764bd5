"""A Prefect worker that forks each flow run from a process which has already imported everything."""

import logging
import multiprocessing
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import anyio
import httpx
from anyio.abc import TaskStatus
from prefect.client.orchestration import get_client
from prefect.client.schemas.objects import FlowRun, StateType
from prefect.exceptions import Abort, Pause
from prefect.flow_engine import run_flow
from prefect.states import Crashed, Scheduled
from prefect.workers.base import BaseJobConfiguration, BaseVariables, BaseWorker, BaseWorkerResult

from darkfactory.deployments.definitions import FLOWS, POOL
from darkfactory.deployments.doorbell import LISTEN_SECONDS, Doorbell
from darkfactory.flows import flow_runs
from darkfactory.flows.outages import is_outage

# The system libraries of macOS can crash in a forked process, so there each run pays for its own imports.
if sys.platform == "darwin":
    _PROCESSES = multiprocessing.get_context("spawn")
else:
    _PROCESSES = multiprocessing.get_context("forkserver")


class Ended(BaseWorkerResult):
    pass


class ForkingWorker(BaseWorker[BaseJobConfiguration, BaseVariables, Ended]):
    type = POOL
    job_configuration = BaseJobConfiguration
    doorbell: Doorbell | None = None
    """With one, the server is asked for work only when it may have some."""
    _found_nothing = False

    async def get_and_submit_flow_runs(self) -> list[FlowRun]:
        while self.doorbell and not self.doorbell.has_rung() and self._found_nothing:
            await anyio.sleep(LISTEN_SECONDS)
        self._found_nothing, in_touch = False, self._has_successfully_synced
        with _outlasting_outage():
            found = await super().get_and_submit_flow_runs()
            self._found_nothing = in_touch and not found
            return found
        return []

    async def sync_with_backend(self) -> None:
        with _outlasting_outage():
            await super().sync_with_backend()

    async def run(
        self,
        flow_run: FlowRun,
        configuration: BaseJobConfiguration,
        task_status: TaskStatus[int] | None = None,
    ) -> Ended:
        flow = await self.client.read_flow(flow_run.flow_id)
        process = _PROCESSES.Process(target=_run, args=(flow.name, flow_run))
        await anyio.to_thread.run_sync(process.start)
        try:
            if task_status and process.pid:
                task_status.started(process.pid)
            await anyio.wait_readable(process.sentinel)
        finally:
            process.kill()
            process.join()
        return Ended(identifier=str(process.pid), status_code=process.exitcode or 0)


@contextmanager
def _outlasting_outage() -> Iterator[None]:
    """Prefect's worker gives up after a dozen errors, and its flow runs with it. The sweep reports them."""
    try:
        yield
    except httpx.HTTPError as error:
        if not is_outage(error):
            raise


def _run(name: str, flow_run: FlowRun) -> None:
    # Its own session keeps Ctrl-C from it. It is ended abruptly instead, which every step survives.
    os.setsid()
    threading.Thread(target=_end_with_worker, daemon=True).start()
    try:
        with suppress(Pause, Abort):
            run_flow(FLOWS[name], flow_run=flow_run, return_type="state")
    finally:
        logging.shutdown()


def _end_with_worker() -> None:
    worker = multiprocessing.parent_process()
    assert worker is not None
    worker.join()
    os._exit(1)


def recover() -> None:
    """For `up`, whose worker is the only one: flow runs that seem to be running have lost their process."""
    abandoned = flow_runs.in_states([StateType.PENDING, StateType.RUNNING])
    with get_client(sync_client=True) as client:
        ours = {each.id: each.name for each in client.read_deployments() if each.name in FLOWS}
        for run in client.read_flow_runs(flow_run_filter=abandoned):
            if run.deployment_id not in ours:
                continue
            if ours[run.deployment_id] == "deliver":
                flow_runs.close_abandoned_work(client, run.id)
                client.set_flow_run_state(run.id, Scheduled(name="Restarting"), force=True)
            else:
                flow_runs.retire(client, run, Crashed(message="Dark Factory was stopped."))
