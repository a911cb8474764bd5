"""Waiting on GitLab, and one budget of API requests for all of the factory's processes."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from filelock import FileLock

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


class Pace:
    def __init__(self, path: Path, limit: int, window_seconds: float = 60) -> None:
        self._path, self._limit, self._window = path, limit, window_seconds

    def take(self) -> None:
        """Books the next free turn and waits for it, so that the first to come is the first served."""
        with FileLock(f"{self._path}.lock"):
            turns = self._turns()
            turn = turns[-self._limit] + self._window if len(turns) >= self._limit else time.time()
            draft = self._path.with_suffix(".draft")
            draft.write_text(json.dumps(sorted([*turns, turn])))
            draft.replace(self._path)
        pause(turn - time.time())

    def has_spare(self) -> bool:
        """Polling yields to work."""
        return len(self._turns()) < 0.8 * self._limit

    def _turns(self) -> list[float]:
        try:
            turns = json.loads(self._path.read_text())
        except (FileNotFoundError, ValueError):  # a power cut can leave it empty
            return []
        now = time.time()
        return [at for at in turns if now - self._window < at < now + _LONGEST_QUEUE * self._window]
