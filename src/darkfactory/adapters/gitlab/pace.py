"""Waiting on GitLab, and one budget of API requests for all of the factory's processes."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Protocol

from filelock import FileLock

from darkfactory.adapters.files import write_whole
from darkfactory.adapters.stop import Stop

_LONGEST_QUEUE = 10
"""In windows. A turn that is further off was taken before the clock was set back."""

# A forge is shared between steps, and python-gitlab has no way to hand a step's stop down to a request.
_stop: ContextVar[Stop] = ContextVar("stop")


@contextmanager
def stoppable(stop: Stop) -> Iterator[None]:
    """Within the block, `stop` ends every wait for a turn or for GitLab to catch up."""
    token = _stop.set(stop)
    try:
        yield
    finally:
        _stop.reset(token)


def pause(seconds: float) -> None:
    _stop.get(Stop()).sleep(max(seconds, 0))


class Turns(Protocol):
    """Where the times of recent and booked requests are kept."""

    def read(self) -> str: ...

    def revise(self, change: Callable[[str], str]) -> None:
        """With every other writer kept out."""


class _File:
    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self) -> str:
        return self._path.read_text() if self._path.exists() else ""

    def revise(self, change: Callable[[str], str]) -> None:
        with FileLock(f"{self._path}.lock"):
            write_whole(self._path, change(self.read()))


class Pace:
    def __init__(self, turns: Path | Turns, limit: int, window_seconds: float = 60) -> None:
        self._stored: Turns = _File(turns) if isinstance(turns, Path) else turns
        self._limit, self._window = limit, window_seconds

    def take(self) -> None:
        """Books the next free turn and waits for it, so that the first to come is the first served."""
        turn = 0.0

        def book(stored: str) -> str:
            nonlocal turn
            turns = self._turns(stored)
            turn = turns[-self._limit] + self._window if len(turns) >= self._limit else time.time()
            return json.dumps(sorted([*turns, turn]))

        self._stored.revise(book)
        pause(turn - time.time())

    def has_spare(self) -> bool:
        """Polling yields to work."""
        return len(self._turns(self._stored.read())) < 0.8 * self._limit

    def _turns(self, stored: str) -> list[float]:
        try:
            turns = json.loads(stored)
        except ValueError:  # there are none yet, or a power cut has left the file empty
            return []
        now = time.time()
        return [at for at in turns if now - self._window < at < now + _LONGEST_QUEUE * self._window]
