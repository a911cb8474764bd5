"""Temporary folders that show whose they are, so that what a killed process left can be cleared safely.

Beside each folder lies a deed, which names the factory. Its maker holds a lock on it, which the kernel frees.
"""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Self

if TYPE_CHECKING:
    import psutil
from platformdirs import user_data_path

from darkfactory.adapters.git.tree import remove

# Not $TMPDIR: programs make Unix sockets in these folders, and a socket's path may have only 104 bytes.
_PLACE = Path("/tmp").resolve()
_PREFIX, _SUFFIX = "df-", ".deed"


class Scratch:
    def __init__(self) -> None:
        descriptor, name = tempfile.mkstemp(_SUFFIX, _PREFIX, _PLACE)
        self._deed, self._file = Path(name), os.fdopen(descriptor, "w")
        self.path = self._deed.with_suffix("")
        self._folders = [self.path]
        fcntl.flock(self._file, fcntl.LOCK_EX)
        print(_factory(), file=self._file, flush=True)
        self.path.mkdir(mode=0o700)

    @property
    def tag(self) -> str:
        """An argument by which a process is known to belong to this folder."""
        return _tag(self.path)

    def adopt(self, folder: Path) -> None:
        """For a folder that a program has made elsewhere."""
        print(folder, file=self._file, flush=True)
        self._folders.append(folder)

    def close(self) -> None:
        """What cannot be removed yet keeps its deed, and is cleared later."""
        with self._file, suppress(OSError):
            _remove_all([*self._folders, self._deed])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def clear_abandoned() -> tuple[int, int]:
    """Ends the processes, and removes the folders, of this factory's dead. Returns how many of each."""
    processes = folders = 0
    for deed in _PLACE.glob(f"{_PREFIX}*{_SUFFIX}"):
        # It is in use, or another user's, or has just gone.
        with suppress(OSError, UnicodeError), open(deed, opener=_without_links) as file:
            if (adopted := _if_abandoned(file)) is not None:
                processes += _end(list(_users_of(deed.with_suffix(""))))
                _remove_all([deed.with_suffix(""), *adopted, deed])
                folders += 1
    return processes, folders


def _without_links(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK)


def _if_abandoned(deed: IO[str]) -> list[Path] | None:
    """The adopted folders."""
    if os.fstat(deed.fileno()).st_uid != os.getuid() or deed.readline() != f"{_factory()}\n":
        return None
    fcntl.flock(deed, fcntl.LOCK_EX | fcntl.LOCK_NB)
    # A line that was cut short could name a folder above the one that was meant.
    return [Path(line) for line in deed.read().split("\n")[:-1]]


def _factory() -> str:
    home = Path(os.environ.get("DARKFACTORY_HOME") or user_data_path("darkfactory")).expanduser().resolve()
    return hashlib.sha256(os.fsencode(home)).hexdigest()


def _tag(folder: Path) -> str:
    return f"--darkfactory={folder.name}"


def _users_of(folder: Path) -> Iterator["psutil.Process"]:
    """Those that were started for it. A person's shell that has only gone there is none of them."""
    import psutil  # slow to import, and every command loads this module

    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            variables = process.environ()
            if (
                _tag(folder) in " ".join(process.cmdline()).split()
                or Path(variables.get("TMPDIR", "")).is_relative_to(folder)
                or (not variables and Path(process.cwd()) == folder)
            ):
                yield from (process, *process.children(recursive=True))


def _end(processes: list["psutil.Process"]) -> int:
    import psutil

    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(processes, timeout=2)
    return len(set(processes))


def _remove_all(paths: list[Path]) -> None:
    for path in paths:
        with suppress(FileNotFoundError):
            if path.lstat().st_uid == os.getuid():
                remove(path)
