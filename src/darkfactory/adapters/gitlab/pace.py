"""One budget of API requests for all of the factory's processes."""

import json
import time
from pathlib import Path

from filelock import FileLock


class Pace:
    def __init__(self, path: Path, limit: int, window_seconds: float = 60) -> None:
        self._path, self._limit, self._window = path, limit, window_seconds

    def take(self) -> None:
        """Waits, if the requests in the window have used the budget."""
        while True:
            with FileLock(f"{self._path}.lock"):
                recent = self._recent()
                if len(recent) < self._limit:
                    draft = self._path.with_suffix(".draft")
                    draft.write_text(json.dumps([*recent, time.time()]))
                    draft.replace(self._path)
                    return
            time.sleep(max(recent[0] + self._window - time.time(), 0.01))

    def has_spare(self) -> bool:
        """Polling yields to work."""
        return len(self._recent()) < 0.8 * self._limit

    def _recent(self) -> list[float]:
        now = time.time()
        times = json.loads(self._path.read_text()) if self._path.exists() else []
        return [at for at in times if now - self._window < at <= now]
