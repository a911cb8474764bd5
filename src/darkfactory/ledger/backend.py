"""What the ledger needs from a kind of database."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from sqlalchemy import ColumnElement, Connection, Engine
from sqlalchemy.exc import DBAPIError

from darkfactory.core.errors import Failure


@dataclass(frozen=True)
class Patience:
    """In seconds. They concern a database server, and a full disk."""

    opening: float = 15
    outage: float = 180
    """How long a read or a write is tried again."""
    silence: float = 30
    """How long a client may hold a lock and say nothing, before the server hangs up on it."""
    restart: float = 15
    """How long after the server's start no lease lapses: its holder could not renew it."""


class LedgerUnavailable(Failure):
    def __init__(self, message: str) -> None:
        super().__init__("transient", message)


class Backend(Protocol):
    name: str
    """For messages. It holds no password."""
    engine: Engine
    now: ColumnElement[Any]
    """The database's own clock."""
    amnesty: ColumnElement[Any]
    """No lease lapses before this time."""

    def begin_writing(self, connection: Connection) -> None: ...

    def locked(self, name: str) -> AbstractContextManager[Callable[[], bool]]:
        """Waits for the lock. The function tells whether it is still held."""

    def is_outage(self, error: DBAPIError) -> bool:
        """Whether the same work may succeed a little later."""

    def advice(self, error: DBAPIError) -> str:
        """Why the ledger cannot be opened, and the fix."""
