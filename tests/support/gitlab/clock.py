"""The server's time, its one lock, and the work that GitLab leaves to background jobs."""

import functools
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass(frozen=True)
class Lag:
    """The old state is served for this many more API requests, and for this many seconds."""

    requests: int = 0
    seconds: float = 0


def stamp(moment):
    if moment is None:
        return None
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Clock:
    def __init__(self):
        self.skew = 0
        self.requests = 0
        self._lock = threading.RLock()
        self._depth = 0
        self._jobs = []

    def now(self):
        return time.time() + self.skew

    def later(self, job, lag=0):
        """With no lag, the job runs after the reply is composed and before anything else happens."""
        lag = lag if isinstance(lag, Lag) else Lag(requests=lag)
        self._jobs.append((self.requests + lag.requests, self.now() + lag.seconds, job))

    @contextmanager
    def turn(self):
        with self._lock:
            self._depth += 1
            try:
                self._run_due()
                yield
            finally:
                try:
                    self._run_due()
                finally:
                    self._depth -= 1

    def settle(self):
        with self.turn():
            while self._jobs:
                self._jobs.pop(0)[2]()

    def _run_due(self):
        while self._depth == 1:
            due = [entry for entry in self._jobs if entry[0] <= self.requests and entry[1] <= self.now()]
            if not due:
                return
            self._jobs.remove(due[0])
            due[0][2]()


def action(method):
    """Makes a method safe to call from a test while requests are being served."""

    @functools.wraps(method)
    def locked(self, *args, **kwargs):
        with self.gitlab.clock.turn():
            return method(self, *args, **kwargs)

    return locked
