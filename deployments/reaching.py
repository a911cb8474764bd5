"""Giving a command the factory's own access to GitLab, to a run's commits, and to what it must mask."""

from collections.abc import Sequence
from contextlib import chdir, suppress

from darkfactory.actions.team import check_storage
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.core.errors import Failure, InputError
from darkfactory.core.snapshot import Snapshot
from darkfactory.deployments.station import Station


def lacks_token_for(station: Station, addresses: Sequence[str]) -> bool:
    """Whether one is on the GitLab that the factory last worked with, and this process cannot open it."""
    known, ours = station.team or station.last_beacon(), station.home.gitlab
    theirs = GitLabAccess(url=known.gitlab_url if known else None)
    return any(theirs.path_of(each) and not (ours.token and ours.path_of(each)) for each in addresses)


def connect_gitlab(station: Station) -> None:
    """With the GitLab block's credentials. That imports Prefect, so only if it must."""
    if station.team:
        if not station.home.gitlab.token and station.team.gitlab_url:
            _connect_team_gitlab(station)
    elif (beacon := station.running()) and beacon.uses_blocks:
        with chdir(station.folder):
            station.enter(beacon.url)
            from darkfactory.blocks.settings import load_operator

            station.home.adopt(load_operator())


def has_secrets_to_learn(station: Station) -> bool:
    if station.home.block_secrets is not None:
        return False
    return bool(station.team or ((last := station.last_beacon()) and last.blocks_hold_secrets))


def learn_secrets(station: Station) -> None:
    """Before typed text is stored. That imports Prefect, so only if it must."""
    if has_secrets_to_learn(station):
        from darkfactory.deployments.block_store import open_block_store

        # A person's word needs only the ledger, and must count even while Prefect cannot be used.
        with suppress(InputError, Failure), open_block_store(station) as store:
            station.home.block_secrets = store.operator().secrets()


def reach_work(station: Station, run: Snapshot) -> None:
    """Get ready to read a run's commits, which may have been made on another machine."""
    check_storage(station.home)
    if station.team and run.source.on_gitlab:
        connect_gitlab(station)


def _connect_team_gitlab(station: Station) -> None:
    from prefect.settings import get_current_settings

    from darkfactory.blocks.settings import load_operator
    from darkfactory.deployments.team import check_server

    if get_current_settings().api.url:
        check_server()
        station.home.adopt(load_operator())
