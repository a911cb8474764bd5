"""Blocks for a command, on the team's server, on that of `up`, or on one started for the purpose."""

from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager

from darkfactory.actions.settings import Operator
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.core.contract import Contract
from darkfactory.deployments.station import DEFAULT_PORT, Beacon, Station
from darkfactory.deployments.up import bare_server

# Prefect reads its settings on import, so nothing here imports it before the server is chosen.


class BlockStore:
    def __init__(self, station: Station) -> None:
        self._station = station

    def operator(self) -> Operator:
        from darkfactory.blocks.settings import load_operator

        return load_operator()

    def holds(self, contract: type[Contract], name: str) -> bool:
        from darkfactory.blocks.settings import is_saved

        return is_saved(contract, name)

    def save(self, settings: Contract, name: str) -> None:
        from darkfactory.blocks.settings import save

        save(settings, name)
        if not self._station.team and not self._station.running():
            self._leave_word(settings)

    def _leave_word(self, settings: Contract) -> None:
        """As `up` would have. Otherwise `run` would refuse for what the environment lacks."""
        last = self._station.last_beacon() or Beacon(url=f"http://127.0.0.1:{DEFAULT_PORT}", pid=0)
        gitlab = {"gitlab_url": settings.url} if isinstance(settings, GitLabAccess) else {}
        news = {"ready": True, "uses_blocks": True, "blocks_hold_secrets": True, "problem": None, **gitlab}
        self._station.signal(last.model_copy(update=news))


@contextmanager
def open_block_store(station: Station) -> Iterator[BlockStore]:
    with ExitStack() as stack:
        if station.team:
            from darkfactory.deployments.team import check_server

            check_server()
        else:
            stack.enter_context(chdir(station.folder))
            if station.running():
                station.enter(station.await_ready().url)
            else:
                stack.enter_context(bare_server(station))
        yield BlockStore(station)
