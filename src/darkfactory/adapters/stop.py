"""A signal that ends blocking work from another thread."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from darkfactory.core.errors import Interrupted


class Stop:
    def __init__(self) -> None:
        self._event = threading.Event()
        self._lock = threading.Lock()
        self._callbacks: list[Callable[[], object]] = []

    def set(self) -> None:
        with self._lock:
            self._event.set()
            for callback in self._callbacks:
                callback()

    def check(self) -> None:
        if self._event.is_set():
            raise Interrupted

    def sleep(self, seconds: float) -> None:
        if self._event.wait(seconds):
            raise Interrupted

    @contextmanager
    def calling(self, unblock: Callable[[], object]) -> Iterator[None]:
        """Call `unblock` on a stop inside the block; however the block then ends, raise `Interrupted`."""
        with self._lock:
            self.check()
            self._callbacks.append(unblock)
        try:
            yield
        finally:
            with self._lock:
                self._callbacks.remove(unblock)
            self.check()
