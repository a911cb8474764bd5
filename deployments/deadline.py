"""How long anything may take to start."""

import time
from collections.abc import Iterator
from pathlib import Path

from darkfactory.core.errors import Failure

SERVER_SECONDS = 180
START_SECONDS = SERVER_SECONDS + 60
"""Longer, so that `up` is the first to say what is wrong with its server."""


def starting(what: str, log: Path, seconds: float, fix: str = "") -> Iterator[None]:
    """Yields whenever it is time for another look, and raises once the time is up."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        yield
        time.sleep(0.1)
    late = f"{what} was not ready after {seconds:g} seconds."
    raise Failure("configuration", " ".join(filter(None, [late, fix, f"Its log is {log}"])))
