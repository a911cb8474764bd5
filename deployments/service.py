"""What `up` does once its server is starting: deploy, then work and reconcile until stopped."""

import signal
import subprocess
import sys
import time
from collections.abc import Callable

import anyio
from prefect.client.orchestration import get_client

from darkfactory.actions.exporting import export_backlog
from darkfactory.actions.intake import check_operator
from darkfactory.actions.rounds import Rounds
from darkfactory.actions.settings import Operator, operator_from_environment
from darkfactory.blocks.settings import load_operator
from darkfactory.core.errors import Failure, InputError
from darkfactory.deployments.definitions import POOL, deploy, schedule_intake
from darkfactory.deployments.station import Beacon, Station
from darkfactory.deployments.worker import ForkingWorker, recover
from darkfactory.flows.sweep import sweep

SWEEP_SECONDS = 0.5
SETTINGS_SECONDS = 5
EXPORT_SECONDS = 5


def serve(
    station: Station, beacon: Beacon, server: subprocess.Popen[bytes], say: Callable[[str], None]
) -> None:
    def check_server() -> None:
        if server.poll() is not None:
            raise Failure("configuration", f"The Prefect server has stopped. Its log is {station.log}")

    with get_client(sync_client=True) as client:
        while client.api_healthcheck() is not None:
            check_server()
            time.sleep(0.1)
    deploy(ForkingWorker.get_default_base_job_template())
    recover()
    keeper = _Keeper(station, beacon, say)
    keeper.look_at_settings()
    say(f"Dark Factory is up at {beacon.url}\n{station.how_to_sign_in(reveal=sys.stdout.isatty())}")

    async def reconcile() -> None:
        while server.poll() is None:
            await anyio.to_thread.run_sync(keeper.tick, abandon_on_cancel=True)
            await anyio.sleep(SWEEP_SECONDS)
        signal.raise_signal(signal.SIGTERM)

    async def visit_gitlab() -> None:
        while True:
            await anyio.to_thread.run_sync(keeper.make_rounds, abandon_on_cancel=True)
            await anyio.sleep(SWEEP_SECONDS)

    async def export_receipts() -> None:
        while station.home.receipts:
            await anyio.to_thread.run_sync(keeper.export, abandon_on_cancel=True)
            await anyio.sleep(EXPORT_SECONDS)

    async def work_until_stopped() -> None:
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            async with anyio.create_task_group() as group:
                group.start_soon(lambda: ForkingWorker(POOL, name=POOL).start(printer=lambda *_: None))
                group.start_soon(reconcile)
                group.start_soon(visit_gitlab)
                group.start_soon(export_receipts)
                await anext(signals)
                group.cancel_scope.cancel()

    anyio.run(work_until_stopped)
    check_server()


class _Keeper:
    def __init__(self, station: Station, beacon: Beacon, say: Callable[[str], None]) -> None:
        self._station, self._beacon, self._say = station, beacon, say
        self._looked = 0.0
        self._sound: Operator | None = None
        self._said: list[str] = []
        self._unexported: list[str] = []
        self._rounds = Rounds(station.home)
        self._watching: bool | None = None

    def make_rounds(self) -> None:
        try:
            lines = self._rounds.go() if self._station.home.gitlab.token else []
        except Exception as error:  # the next round tries again
            lines = [f"Could not reconcile with GitLab: {error}"]
        for line in lines:
            self._say(line)

    def export(self) -> None:
        try:
            lines = list(export_backlog(self._station.home))
        except Exception as error:  # the next round tries again
            lines = [f"Could not export receipts: {error}"]
        for line in lines:
            if line not in self._unexported:
                self._say(line)
        self._unexported = lines

    def tick(self) -> None:
        try:
            lines = sweep(self._station.home)
            if time.monotonic() > self._looked + SETTINGS_SECONDS:
                self.look_at_settings()
        except Exception as error:  # the next tick tries again
            lines = [f"Could not reconcile: {error}"]
        for line in lines:
            if line not in self._said:
                self._say(line)
        self._said = lines

    def look_at_settings(self) -> None:
        """So that `run` can refuse at once, without the seconds that it takes to import Prefect."""
        self._looked, problem = time.monotonic(), None
        try:
            operator = load_operator()
            self._station.home.connect(operator.gitlab)
            if (watching := bool(operator.policy.gitlab.watch and operator.gitlab.token)) != self._watching:
                schedule_intake(wanted=watching)
                self._watching = watching
            if operator != self._sound:
                check_operator(operator)
                self._sound = operator
        except InputError as error:
            problem = str(error)
        gitlab = self._station.home.gitlab
        state = {
            "ready": True,
            "problem": problem,
            "uses_blocks": self._sound != operator_from_environment(),
            "gitlab_url": gitlab.url if gitlab.token else None,
        }
        if (beacon := self._beacon.model_copy(update=state)) != self._beacon:
            self._beacon = beacon
            self._station.signal(beacon)
            if problem:
                self._say(f"No run can start yet. {problem}")
