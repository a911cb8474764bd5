"""The Prefect server, as a child of `up`. It is given a listening socket, and ends when its input closes."""

import socket
import sys
from typing import Any

import uvicorn
from prefect.server.database.configurations import AioSqliteConfiguration
from prefect.server.database.dependencies import set_database_config
from prefect.settings import get_current_settings
from sqlalchemy.ext.asyncio import AsyncSession

from darkfactory.adapters.garbage import collect_rarely
from darkfactory.deployments.doorbell import ringing
from darkfactory.deployments.lifeline import end_with_input

SHUTDOWN_SECONDS = 5


class WriteLockFirst(AioSqliteConfiguration):
    """Beside another writer, SQLite at once fails a transaction that reads and then writes."""

    def begin_transaction(self, session: AsyncSession, with_for_update: bool = False) -> Any:
        return super().begin_transaction(session, with_for_update=True)


def main() -> None:
    collect_rarely()
    end_with_input(SHUTDOWN_SECONDS)
    url = get_current_settings().server.database.connection_url
    assert url is not None
    set_database_config(WriteLockFirst(connection_url=url.get_secret_value()))
    from prefect.server.api.server import create_app

    app = ringing(create_app(), get_current_settings().home)
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run(sockets=[socket.socket(fileno=int(sys.argv[1]))])


if __name__ == "__main__":
    main()
