"""GitLab's request budget for all the machines that share a ledger."""

from collections.abc import Callable

from darkfactory.ledger import board
from darkfactory.ledger.database import Database

_NAME = "gitlab-requests"


class SharedTurns:
    def __init__(self, database: Database) -> None:
        self._database = database

    def read(self) -> str:
        return board.read(self._database, _NAME).body

    def revise(self, change: Callable[[str], str]) -> None:
        board.revise(self._database, _NAME, lambda note: change(note.body))
