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
        raise Failure("transient", problem)


def is_spent(folder: Path) -> bool:
    """Not even a database could go on."""
    return shutil.disk_usage(folder).free < _MB // 16


def mind_ballast(folder: Path) -> None:
    """It goes only with the last byte. Any earlier, and whatever is filling the disk would take its room."""
    usage, ballast = shutil.disk_usage(folder), folder / BALLAST
    size = min(BALLAST_BYTES, _floor(usage.total) // 2)
    if is_spent(folder):
        ballast.unlink(missing_ok=True)
    elif not ballast.exists() and usage.free > _floor(usage.total) + size:
        with suppress(OSError):
            ballast.write_bytes(os.urandom(size))  # zeros might be compressed away


def _floor(total: int) -> int:
    return min(FLOOR_BYTES, total // 10)
