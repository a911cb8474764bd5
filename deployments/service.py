"""What `up` does once its server is starting: deploy, then work and reconcile until stopped."""

import signal
import subprocess
import sys
from collections.abc import Callable

from darkfactory.actions.operator_checks import check_operator
from darkfactory.actions.settings import Operator, operator_from_environment
from darkfactory.actions.team import team_of
from darkfactory.blocks.settings import load_operator
from darkfactory.core.errors import InputError
from darkfactory.deployments.definitions import POOL, deploy_alone
from darkfactory.deployments.doorbell import Doorbell
from darkfactory.deployments.keeper import Keeper
from darkfactory.deployments.station import Beacon, Station
from darkfactory.deployments.up import await_server, check_running
from darkfactory.deployments.worker import ForkingWorker, recover
from darkfactory.flows.intake import schedule_intake

IDLE_POLL_SECONDS = 3
"""How late a flow run that was scheduled ahead may start."""
IDLE_SWEEP_SECONDS = 30


def serve(
    station: Station, beacon: Beacon, server: subprocess.Popen[bytes], say: Callable[[str], None]
) -> None:
    await_server(station, beacon.url, server)
    deploy_alone(station.home, ForkingWorker.get_default_base_job_template())
    recover()
    keeper = _LoneKeeper(station, beacon, server, say)
    keeper.look_at_settings()
    say(f"Dark Factory is up at {beacon.url}\n{station.how_to_sign_in(reveal=sys.stdout.isatty())}")
    worker = ForkingWorker(POOL, name=POOL)
    worker.doorbell = Doorbell(station.folder, IDLE_POLL_SECONDS)
    keeper.doorbell = Doorbell(station.folder, IDLE_SWEEP_SECONDS)
    keeper.work_until_stopped(worker)
    check_running(station, server)


class _LoneKeeper(Keeper):
    def __init__(
        self, station: Station, beacon: Beacon, server: subprocess.Popen[bytes], say: Callable[[str], None]
    ) -> None:
        super().__init__(station.home, say)
        self._station, self._beacon, self._server = station, beacon, server
        self._sound: Operator | None = None

    def is_mine(self, duty: str) -> bool:
        """A team may have been founded on this ledger since, from another machine."""
        return team_of(self._home) is None

    def tick(self) -> list[str]:
        if self._server.poll() is None:
            return super().tick()
        signal.raise_signal(signal.SIGTERM)
        return []

    def look_at_settings(self) -> None:
        """So that `run` can refuse at once, without the seconds that it takes to import Prefect."""
        problem, own, shaped = None, operator_from_environment(), True
        try:
            operator = load_operator()
            shaped = (operator.policy, operator.sandbox) != (own.policy, own.sandbox)
            self._home.adopt(operator)
            schedule_intake(operator)
            if operator != self._sound:
                check_operator(operator)
                self._sound = operator
        except InputError as error:
            problem = str(error)
        gitlab = self._home.gitlab
        state = {
            "ready": True,
            "problem": problem,
            "uses_blocks": self._sound != own,
            "blocks_shape_commands": shaped,
            "blocks_hold_secrets": bool({*(self._home.block_secrets or ())} - {*own.secrets()}),
            "gitlab_url": gitlab.url if gitlab.token else None,
        }
        if (beacon := self._beacon.model_copy(update=state)) != self._beacon:
            self._beacon = beacon
            self._station.signal(beacon)
            if problem:
                self._say(f"No run can start yet. {problem}")
