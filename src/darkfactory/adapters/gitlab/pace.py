"""One budget of API requests for all of the factory's processes."""

import json
import time
from pathlib import Path

from filelock import FileLock

WINDOW_SECONDS = 60


class Pace:
    def __init__(self, path: Path, per_minute: int) -> None:
        self._path, self._per_minute = path, per_minute

    def take(self) -> None:
        """Waits, if the last minute's requests have used the budget."""
        while True:
            with FileLock(f"{self._path}.lock"):
                recent = self._recent()
                if len(recent) < self._per_minute:
                    draft = self._path.with_suffix(".draft")
                    draft.write_text(json.dumps([*recent, time.time()]))
                    draft.replace(self._path)
                    return
            time.sleep(max(recent[0] + WINDOW_SECONDS - time.time(), 0.01))

    def has_spare(self) -> bool:
        """Polling yields to work."""
        return len(self._recent()) < 0.8 * self._per_minute

    def _recent(self) -> list[float]:
        now = time.time()
        times = json.loads(self._path.read_text()) if self._path.exists() else []
        return [at for at in times if now - WINDOW_SECONDS < at <= now]
