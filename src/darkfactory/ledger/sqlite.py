"""The ledger in a file, for one machine."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL, ColumnElement, Connection, Float, bindparam, create_engine, event, literal
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DBAPIError

from darkfactory.core.files import BALLAST

_FULL = "its disk is full. Nothing is lost: make room there, and work goes on."


def _is_full(error: BaseException | None) -> bool:
    return getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)


class Sqlite:
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self.engine = create_engine(
            URL.create("sqlite", database=self.name),
            connect_args={"timeout": 60, "isolation_level": None},
            max_overflow=-1,
            hide_parameters=True,
        )
        event.listen(self.engine, "connect", self._configure)
        event.listen(self.engine, "handle_error", self._make_room)
        self.now: ColumnElement[Any] = bindparam("clock", callable_=lambda: time.time(), type_=Float)
        self.amnesty: ColumnElement[Any] = literal(0.0)

    def begin_writing(self, connection: Connection) -> None:
        """Takes the write lock first: SQLite refuses to upgrade a reader while another process writes."""
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    @contextmanager
    def locked(self, name: str) -> Iterator[Callable[[], bool]]:
        with FileLock(f"{self.name}.{name}.lock"):
            yield lambda: True

    def is_outage(self, error: DBAPIError) -> bool:
        return _is_full(error.orig)

    def advice(self, error: DBAPIError) -> str:
        if _is_full(error.orig):
            return _FULL
        return f"{error.orig}. Restore it from a backup, or set DARKFACTORY_HOME to another folder."

    def _make_room(self, context: ExceptionContext) -> None:
        """So that a reply which was paid for, and the reason for stopping, can still be stored."""
        if _is_full(context.original_exception):
            Path(self.name).with_name(BALLAST).unlink(missing_ok=True)

    def _configure(self, connection: sqlite3.Connection, _: object) -> None:
        # Switching a new file to write-ahead logging does not wait for other connections.
        with self.locked("connect"):
            connection.execute("PRAGMA journal_mode=WAL")
        connection.executescript("PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
