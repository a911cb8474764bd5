"""Opening the ledger's database, at the current schema."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from sqlalchemy import URL, Connection, create_engine, event, inspect
from sqlalchemy.exc import DatabaseError

from darkfactory.core.errors import InputError

SCHEMA = "0001"
MIGRATIONS = Path(__file__).with_name("migrations")


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._engine = create_engine(
            URL.create("sqlite", database=str(path)),
            connect_args={"timeout": 60, "isolation_level": None},
            max_overflow=-1,
        )
        event.listen(self._engine, "connect", _configure)
        # Switching a new file to write-ahead logging does not wait for other connections.
        with FileLock(f"{path}.lock"):
            try:
                current = self._schema() == SCHEMA
            except DatabaseError as error:
                fix = "Restore it from a backup, or set DARKFACTORY_HOME to another folder."
                raise InputError(f"The ledger {path} cannot be read: {error.orig}. {fix}") from None
            if not current:
                self._migrate()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Takes the write lock first: SQLite refuses to upgrade a reader while another process writes."""
        with self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def _schema(self) -> str | None:
        with self.reading() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()

    def _migrate(self) -> None:
        # Alembic is slow to import, and most starts have nothing to migrate.
        from alembic import command
        from alembic.config import Config

        if (self._schema() or "") > SCHEMA:
            raise InputError(f"{self._path} was written by a newer Dark Factory. Upgrade this one.")
        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        with self.writing() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def _configure(connection: sqlite3.Connection, _: object) -> None:
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")
