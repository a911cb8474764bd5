"""Looking again and again at something that takes its time."""

import time
from collections.abc import Callable


class Backoff:
    """Pauses that grow from `first` to `longest` seconds. `sleep` is one that a stop can end."""

    def __init__(
        self, sleep: Callable[[float], None], first: float, longest: float, growth: float = 2
    ) -> None:
        self._sleep, self._next, self._longest, self._growth = sleep, first, longest, growth
        self._began = time.monotonic()

    @property
    def waited(self) -> float:
        """Seconds since it was made, the looks included."""
        return time.monotonic() - self._began

    def pause(self) -> None:
        self._sleep(self._next)
        self._next = min(self._next * self._growth, self._longest)
