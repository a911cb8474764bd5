"""The ledger in a file, for one machine."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import URL, ColumnElement, Connection, Float, bindparam, create_engine, event, literal
from sqlalchemy.exc import DBAPIError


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
        return False

    def advice(self, error: DBAPIError) -> str:
        return f"{error.orig}. Restore it from a backup, or set DARKFACTORY_HOME to another folder."

    def _configure(self, connection: sqlite3.Connection, _: object) -> None:
        # Switching a new file to write-ahead logging does not wait for other connections.
        with self.locked("connect"):
            connection.execute("PRAGMA journal_mode=WAL")
        connection.executescript("PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
