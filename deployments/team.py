"""`deploy` and `worker`: the factory on a Prefect server of the user's own, as their profile names it."""

import logging
import socket
import uuid
from collections.abc import Callable

import httpx
from prefect.client.orchestration import get_client
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings

from darkfactory.actions import team as teams
from darkfactory.actions.home import Home
from darkfactory.actions.housekeeping import clear_workspaces, prune
from darkfactory.actions.operator_checks import check_operator
from darkfactory.actions.team import Duties, Team
from darkfactory.adapters.scratch import clear_abandoned
from darkfactory.blocks.settings import load_operator
from darkfactory.core.errors import Failure, InputError
from darkfactory.deployments.definitions import CHORES, RUNS, deploy_for_team
from darkfactory.deployments.keeper import Keeper
from darkfactory.deployments.worker import ForkingWorker
from darkfactory.flows.intake import schedule_intake
from darkfactory.flows.minutely import clear_chores

_PRUNE_EVERY_LOOKS = 720
"""About an hour."""


def check_server() -> None:
    """Without an address, Prefect would quietly start a server that lasts as long as this command."""
    if not (url := get_current_settings().api.url):
        raise InputError("No Prefect server is named. Set PREFECT_API_URL, or choose a Prefect profile.")
    try:
        with get_client(sync_client=True) as client:
            client.read_flows(limit=1)
    except httpx.HTTPStatusError as error:
        status = error.response.status_code
        signing_in = "Set PREFECT_API_AUTH_STRING, or PREFECT_API_KEY for Prefect Cloud."
        fix = signing_in if status in (401, 403) else "Check PREFECT_API_URL, which usually ends in /api."
        raise Failure("configuration", f"Prefect at {_shown(url)} answered {status}. {fix}") from None
    except httpx.HTTPError as error:
        trusting = "If its certificate is from your own authority, name that in PREFECT_API_SSL_CERT_FILE."
        fix = trusting if "CERTIFICATE" in str(error) else "Check the server, and PREFECT_API_URL."
        raise Failure("configuration", f"Prefect at {_shown(url)} cannot be used: {error}. {fix}") from None


def _shown(url: str) -> str:
    return str(httpx.URL(url).copy_with(userinfo=b"")).rstrip("/")


def deploy(home: Home, pool: str) -> Team:
    check_server()
    settings = get_current_settings()
    team = teams.prospect(home, _shown(settings.ui_url or settings.api.url or ""), pool)
    deploy_for_team(home, team)
    teams.found(home, team)
    return team


def work(home: Home, team: Team, name: str | None, say: Callable[[str], None]) -> None:
    check_server()
    try:
        clear_chores()
    except ObjectNotFound:
        raise InputError(
            f"This Prefect server lacks the deployments, and the team's is {team.url}. "
            "Correct PREFECT_API_URL, or run `darkfactory deploy` to move the team here."
        ) from None
    # A worker that cannot do the work would still take runs from those that can.
    check_operator(operator := load_operator())
    home.adopt(operator)
    name = name or f"{socket.gethostname()} {uuid.uuid4().hex[:6]}"
    worker = ForkingWorker(team.pool, [RUNS, CHORES], name=name, create_pool_if_not_found=False)
    # The pool's type is `process`, so that Prefect's own worker can serve it too.
    for handler in logging.getLogger().handlers:
        handler.addFilter(lambda record: not record.getMessage().startswith("Worker type mismatch"))
    say(f"Worker {name} is working on the pool {team.pool} at {team.url}")
    _TeamKeeper(home, say).work_until_stopped(worker)


class _TeamKeeper(Keeper):
    sweep_seconds = 1

    def __init__(self, home: Home, say: Callable[[str], None]) -> None:
        super().__init__(home, say)
        self._duties, self._looks = Duties(home), 0

    def is_mine(self, duty: str) -> bool:
        return self._duties.take(duty)

    def look_at_settings(self) -> None:
        clear_workspaces(self._home)
        operator = load_operator()
        self._home.adopt(operator)
        if self.is_mine("sweep"):
            schedule_intake(operator)
            teams.note_gitlab(self._home)
        self._looks += 1
        if self._looks % _PRUNE_EVERY_LOOKS == 0:
            # The nightly flow run reaches only one machine.
            prune(self._home)
            clear_abandoned()
            clear_chores()
