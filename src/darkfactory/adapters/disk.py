"""Stopping before the disk is full, with room kept back for saying so."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from darkfactory.core.errors import Failure
from darkfactory.core.files import BALLAST

_MB = 2**20
FLOOR_BYTES = 256 * _MB
BALLAST_BYTES = 16 * _MB


def shortage(folder: Path) -> str | None:
    """What to tell a person, if there is too little room to work."""
    usage = shutil.disk_usage(folder)
    if usage.free >= _floor(usage.total):
        return None
    needed = f"Work goes on by itself once {_floor(usage.total) // _MB} MB are free."
    return f"The disk that holds {folder} is full. {needed}"


def require_room(folder: Path) -> None:
    if problem := shortage(folder):
        drop_ballast(folder)
        raise Failure("transient", problem)


def keep_ballast(folder: Path) -> None:
    usage, ballast = shutil.disk_usage(folder), folder / BALLAST
    size = min(BALLAST_BYTES, _floor(usage.total) // 2)
    if not ballast.exists() and usage.free > _floor(usage.total) + size:
        with suppress(OSError):
            ballast.write_bytes(os.urandom(size))  # zeros might be compressed away


def drop_ballast(folder: Path) -> None:
    (folder / BALLAST).unlink(missing_ok=True)


def _floor(total: int) -> int:
    return min(FLOOR_BYTES, total // 10)
