"""The commands that spread the factory over several machines."""

import os
import signal
from contextlib import suppress
from typing import Annotated

import typer

from darkfactory.actions.home import Home
from darkfactory.actions.team import join, require_sharing, team_of
from darkfactory.cli.terminal import say
from darkfactory.core.errors import InputError
from darkfactory.deployments.prefect_settings import QUIET_FLOW_RUNS
from darkfactory.deployments.station import Station
from darkfactory.deployments.up import start_fork_server


def _check_name(what: str, name: str | None) -> None:
    if name is not None and (not name.strip() or set(name) & set("/%&<>")):
        raise InputError(f"{name!r} cannot name a {what}. Use letters, digits and hyphens.")


def deploy(
    pool: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: the team's, or a new one named darkfactory.")
    ] = None,
) -> None:
    """Create the work pool, block types and deployments on your own Prefect server, for a team."""
    _check_name("work pool", pool)
    require_sharing(home := Home())
    if Station(home).running():
        raise InputError("`up` is working on this ledger. Stop it first, with `darkfactory down`.")
    from darkfactory.deployments.definitions import POOL
    from darkfactory.deployments.team import deploy

    earlier = team_of(home)
    team = deploy(home, pool or (earlier.pool if earlier else POOL))
    say(f"Deployed to the work pool {team.pool} at {team.url}")
    say("On each machine that is to work, run `darkfactory worker`.")


def worker(
    name: Annotated[str | None, typer.Option(help="For the Prefect UI. Default: the host's.")] = None,
) -> None:
    """Work on a team's runs, in the foreground."""
    _check_name("worker", name)
    team = join(home := Home())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    prompt = {"PREFECT_WORKER_QUERY_SECONDS": "1", "PREFECT_WORKER_PREFETCH_SECONDS": "0"}
    for variable, value in (QUIET_FLOW_RUNS | prompt).items():
        os.environ.setdefault(variable, value)
    start_fork_server()
    with suppress(KeyboardInterrupt):
        # Prefect reads its settings on import, so only now.
        from darkfactory.deployments.team import work

        work(home, team, name, say)
    say("Stopped. Other workers take over its runs.")
