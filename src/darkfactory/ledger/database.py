"""Reading, writing and locking the ledger's database, through a restart of its server."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import TypeVar

from sqlalchemy import Connection, inspect
from sqlalchemy.exc import DBAPIError

from darkfactory.core.errors import InputError
from darkfactory.ledger.backend import Backend, LedgerUnavailable, Patience
from darkfactory.ledger.postgres import Postgres
from darkfactory.ledger.sqlite import Sqlite
from darkfactory.ledger.tables import Table

SCHEMA = "0001"
VERSION_TABLE = "ledger_version"
"""Not Alembic's usual name, which Prefect uses and may keep in the same database."""
MIGRATIONS = Path(__file__).with_name("migrations")

Result = TypeVar("Result")


class _Locks(threading.local):
    def __init__(self) -> None:
        self.held: dict[str, Callable[[], bool]] = {}


class Database:
    def __init__(self, location: Path | str, patience: Patience | None = None) -> None:
        """`location` is the path of an SQLite file, or the URL of a PostgreSQL database."""
        self._patience = patience or Patience()
        self._locks = _Locks()
        self.backend = backend_for(location, self._patience)
        try:
            self._patiently(self._bring_up_to_date, self._patience.opening)
        except DBAPIError as error:
            problem = f"The ledger {self.backend.name} cannot be read: {self.backend.advice(error)}"
            raise InputError(problem) from None

    def close(self) -> None:
        self.backend.engine.dispose()

    def read(self, work: Callable[[Connection], Result]) -> Result:
        def attempt() -> Result:
            with self.reading() as connection:
                return work(connection)

        return self._patiently(attempt, self._patience.outage)

    def write(
        self,
        work: Callable[[Connection], Result],
        landed: Callable[[Connection, Result], bool] | None = None,
    ) -> Result:
        """Does `work` in one transaction, again if the connection breaks.

        A commit may have succeeded although its reply was lost. Work that must not be done twice
        gives `landed`, which waits for the same lock and tells whether that result is stored.
        """
        in_doubt: list[Result] = []

        def attempt() -> Result:
            with self.writing() as connection:
                if landed and in_doubt and landed(connection, in_doubt[-1]):
                    return in_doubt[-1]
                in_doubt.append(work(connection))
                return in_doubt[-1]

        return self._patiently(attempt, self._patience.outage)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One try. `read` outlasts an outage."""
        with self.backend.engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One try. `write` outlasts an outage."""
        with self.backend.engine.begin() as connection:
            self.backend.begin_writing(connection)
            yield connection
            for name, is_held in self._locks.held.items():
                if not is_held():
                    raise LedgerUnavailable(f"The ledger's {name} lock was lost, so nothing was written.")

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Keeps out every other user of the ledger. A thread that loses the lock can write no more."""
        with ExitStack() as stack:
            self._locks.held[name] = self._patiently(
                lambda: stack.enter_context(self.backend.locked(name)), self._patience.outage
            )
            try:
                yield
            finally:
                del self._locks.held[name]

    def _patiently(self, attempt: Callable[[], Result], seconds: float) -> Result:
        deadline, pause = None, 0.05
        while True:
            try:
                return attempt()
            except DBAPIError as error:
                if not self.backend.is_outage(error):
                    raise
                deadline = deadline or time.monotonic() + seconds
                if time.monotonic() >= deadline:
                    problem = f"The ledger {self.backend.name} cannot be used: {self.backend.advice(error)}"
                    raise LedgerUnavailable(problem) from None
            time.sleep(pause)
            pause = min(pause * 2, 1)

    def _bring_up_to_date(self) -> None:
        if self._is_current():
            return
        # Alembic is slow to import, and most starts have nothing to migrate.
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        with self.backend.locked("schema"):
            if not self._is_current():
                with self.writing() as connection:
                    config.attributes["connection"] = connection
                    command.upgrade(config, "head")

    def _is_current(self) -> bool:
        with self.reading() as connection:
            return stored_format(connection, self.backend.name) == SCHEMA


def stored_format(connection: Connection, name: str) -> str:
    """Empty for a ledger without tables. One that is too new is refused."""
    if not inspect(connection).has_table(VERSION_TABLE):
        return ""
    found: str = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar() or ""
    if found > SCHEMA:
        raise InputError(
            f"The ledger {name} was written by a newer Dark Factory. Upgrade this one: "
            f"it reads formats up to {SCHEMA}, and the ledger's is {found}."
        )
    return found


def backend_for(location: Path | str, patience: Patience) -> Backend:
    return Sqlite(location) if isinstance(location, Path) else Postgres(location, patience)


def insert_new(connection: Connection, row: Table) -> bool:
    """False if its key is taken, even by a writer that commits only while this one waits."""
    insert = import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert
    statement = insert(type(row)).values(row.model_dump()).on_conflict_do_nothing()
    return bool(connection.execute(statement, execution_options={"preserve_rowcount": True}).rowcount)
