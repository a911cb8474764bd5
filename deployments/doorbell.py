"""Telling `up` of news, so that it need not keep asking.

The embedded server rings in Prefect's folder when a flow run or a block changes. A command rings in the data
folder when it has given a run something to do.
"""

import os
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

_NEWS = re.compile(
    r"POST .*/(create_flow_run|flow_runs/[^/]+/(set_state|resume)|block_documents/)"
    r"|(DELETE .*/flow_runs|(PATCH|DELETE) .*/block_documents)/[^/]+"
)
_FILE = "doorbell"
LISTEN_SECONDS = 0.05

Application = Callable[[Any, Any, Any], Awaitable[None]]


def ring(folder: Path) -> None:
    with suppress(OSError):  # on a full disk, the listeners' patience runs out instead
        (folder / _FILE).touch()
        os.utime(folder / _FILE, ns=(0, time.time_ns()))  # the file system's own clock is coarse


def ringing(app: Application, folder: Path) -> Application:
    """The same ASGI application, which rings once such a change is stored."""

    async def serve(scope: Any, receive: Any, send: Any) -> None:
        await app(scope, receive, send)
        if _NEWS.fullmatch(f"{scope.get('method')} {scope.get('path')}"):
            ring(folder)

    return serve


class Doorbell:
    """For one listener. Not every change rings, so `patience` seconds of silence count as a ring too."""

    def __init__(self, folder: Path, patience: float) -> None:
        self._file, self._patience = folder / _FILE, patience
        self._heard, self._due = 0, 0.0

    def has_rung(self) -> bool:
        """Since the last time that it had."""
        rung = self._file.stat().st_mtime_ns if self._file.exists() else 0
        if rung == self._heard and time.monotonic() < self._due:
            return False
        self._heard, self._due = rung, time.monotonic() + self._patience
        return True
