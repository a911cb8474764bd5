"""Looking at a ledger without creating, locking or migrating it."""

from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import URL, Engine, create_engine
from sqlalchemy.exc import DBAPIError

from darkfactory.core.errors import InputError
from darkfactory.ledger.backend import Patience
from darkfactory.ledger.database import backend_for, stored_format


@dataclass(frozen=True)
class Survey:
    name: str
    format: str = ""
    """Empty until it has tables."""


def survey(location: Path | str) -> Survey:
    backend = backend_for(location, Patience())
    if isinstance(location, Path) and not location.exists():
        return Survey(backend.name)
    engine = _reader(location) if isinstance(location, Path) else backend.engine
    try:
        with engine.connect() as connection:
            found = stored_format(connection, backend.name)
            if isinstance(location, Path):
                if (said := connection.exec_driver_sql("PRAGMA quick_check(1)").scalar()) != "ok":
                    raise InputError(f"The ledger {location} is damaged: {said}. Restore it from a backup.")
            elif not found and not connection.exec_driver_sql(_MAY_CREATE).scalar():
                raise InputError(
                    f"No table can be made in {backend.name}. Grant its user CREATE on the schema."
                )
    except DBAPIError as error:
        raise InputError(f"The ledger {backend.name} cannot be read: {backend.advice(error)}") from None
    finally:
        engine.dispose()
    return Survey(backend.name, found)


_MAY_CREATE = "SELECT has_schema_privilege(current_schema(), 'CREATE')"


def _reader(path: Path) -> Engine:
    # Even to read, SQLite would make a write-ahead log. Where there is none, nobody has the file open.
    mode = {"mode": "ro"} if Path(f"{path}-wal").exists() else {"immutable": "1"}
    return create_engine(URL.create("sqlite", database=path.as_uri(), query=mode | {"uri": "true"}))
