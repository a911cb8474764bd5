"""Which files a command read and which folders it listed, told by their access times."""

import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from darkfactory.adapters.git.tree import folders_of

# Before any modification, so that even a `relatime` mount records the next read.
_NEVER = 10**9


class ReadWatch:
    def __init__(self, root: Path, files: Iterable[str], scratch: Path) -> None:
        """`scratch` is a folder on the same file system."""
        self._root, self._files = root, list(files)
        self._folders = ["", *sorted(folders_of(self._files))]
        with tempfile.TemporaryDirectory(dir=scratch) as probe:
            folder, file = Path(probe), Path(probe, "file")
            file.write_bytes(b"?")
            _mark(file)
            _mark(folder)
            file.read_bytes()
            list(folder.iterdir())
            self._works, self._sees_listings = _was_opened(file), _was_opened(folder)
        for name in self._files:
            _mark(root / name)

    def opened(self) -> list[str] | None:
        """None if this file system does not record reads."""
        return [name for name in self._files if _was_opened(self._root / name)] if self._works else None

    def forget_listings(self) -> None:
        for folder in (self._root / name for name in self._folders):
            # An earlier command may have removed it, or put a link to anywhere in its parent's place.
            with suppress(OSError, RuntimeError):
                if folder.resolve() == folder:
                    _mark(folder)

    def listed(self) -> list[str]:
        """Since `forget_listings`. All of them, if this file system does not record it."""
        return [name for name in self._folders if not self._sees_listings or _was_opened(self._root / name)]


def _mark(path: Path) -> None:
    os.utime(path, ns=(_NEVER, path.lstat().st_mtime_ns), follow_symlinks=False)


def _was_opened(path: Path) -> bool:
    try:
        return path.lstat().st_atime_ns != _NEVER
    except OSError:
        return True
