"""The ledger on a PostgreSQL server, for any number of machines."""

import hashlib
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from sqlalchemy import URL, ColumnElement, Connection, create_engine, event, literal_column, make_url, text
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from darkfactory.core.errors import InputError
from darkfactory.ledger.backend import Patience

_POLL_SECONDS = 0.05
# A server that has vanished sends no error, so the client has to notice by itself.
_CONNECTION = {
    "application_name": "darkfactory",
    "connect_timeout": "10",
    "keepalives_idle": "10",
    "keepalives_interval": "5",
    "tcp_user_timeout": "30000",
}
# Errors from connecting carry no code.
_REFUSED = re.compile(
    r"authentication failed|no password supplied|does not exist|pg_hba\.conf|permission den"
)


class Postgres:
    def __init__(self, address: str, patience: Patience) -> None:
        url = _parse(address)
        self._silence = patience.silence
        self.name = f"postgresql://{url.host or ''}{f':{url.port}' if url.port else ''}/{url.database or ''}"
        self.engine = create_engine(
            url.update_query_dict({**_CONNECTION, **url.query, "client_encoding": "utf8"}),
            # Once it has a row's lock, a writer must see what the last one committed.
            isolation_level="READ COMMITTED",
            pool_size=2,
            max_overflow=-1,
            pool_pre_ping=True,
            hide_parameters=True,
        )
        # Otherwise several rows go in a pipeline, during which the server never times a client out.
        self.engine.dialect.use_insertmanyvalues_wo_returning = True
        event.listen(self.engine, "connect", self._configure, insert=True)
        self.now: ColumnElement[Any] = literal_column("date_part('epoch', clock_timestamp())")
        self.amnesty: ColumnElement[Any] = (
            literal_column("date_part('epoch', pg_postmaster_start_time())") + patience.restart
        )

    def begin_writing(self, connection: Connection) -> None:
        """Each writer locks the rows that it needs."""

    @contextmanager
    def locked(self, name: str) -> Iterator[Callable[[], bool]]:
        """The lock lasts as long as a transaction, which the server ends if this process falls silent."""
        key = int.from_bytes(hashlib.sha256(f"darkfactory {name}".encode()).digest()[:8], signed=True)
        done, speaking = threading.Event(), threading.Lock()
        connection = self.engine.connect()

        def is_held() -> bool:
            with speaking, suppress(DBAPIError):
                return not connection.invalidated and bool(connection.scalar(text("SELECT true")))
            return False

        def keep() -> None:
            while not done.wait(self._silence / 6) and is_held():
                pass

        keeper = threading.Thread(target=keep, daemon=True)
        try:
            while not connection.scalar(text("SELECT pg_try_advisory_xact_lock(:key)"), {"key": key}):
                time.sleep(_POLL_SECONDS)
            keeper.start()
            yield is_held
        finally:
            done.set()
            if keeper.is_alive():
                keeper.join()
            with suppress(DBAPIError):
                connection.rollback()
            connection.close()

    def is_outage(self, error: DBAPIError) -> bool:
        passing = error.connection_invalidated or isinstance(error, OperationalError)
        return passing and not _REFUSED.search(str(error.orig))

    def advice(self, error: DBAPIError) -> str:
        said = str(error.orig).strip().partition("\n")[0].rstrip(".")
        return f"{said}. Check the server, and DARKFACTORY_DATABASE_URL."

    def _configure(self, connection: Any, _: object) -> None:
        if connection.info.parameter_status("server_encoding") != "UTF8":
            connection.close()
            raise InputError(f"The ledger {self.name} cannot hold all text. Create it with ENCODING 'UTF8'.")
        limit = int(self._silence * 1000)
        connection.execute(
            f"SET idle_in_transaction_session_timeout = {limit}; SET tcp_user_timeout = {limit}; "
            f"SET lock_timeout = {2 * limit}"
        )
        connection.commit()


def _parse(address: str) -> URL:
    # With a second @, a part of the password would be taken for the host, and shown.
    with suppress(ArgumentError, ValueError):
        url = make_url(address)
        if url.get_backend_name() in ("postgresql", "postgres") and address.count("@") <= 1:
            return url.set(drivername="postgresql+psycopg")
    raise InputError(
        "DARKFACTORY_DATABASE_URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE. "
        "Write an @ in the password as %40, or unset it to use SQLite."
    )
