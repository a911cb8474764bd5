"""Which files a command read, told by their access times."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path

# Before any modification, so that even a `relatime` mount records the next read.
_NEVER = 10**9


class ReadWatch:
    def __init__(self, root: Path, files: Iterable[str], scratch: Path) -> None:
        """`scratch` is a folder on the same file system."""
        self._root, self._files = root, list(files)
        with tempfile.NamedTemporaryFile(dir=scratch) as probe:
            path = Path(probe.name)
            path.write_bytes(b"?")
            _mark(path)
            path.read_bytes()
            self._works = _was_opened(path)
        for name in self._files:
            _mark(root / name)

    def opened(self) -> list[str] | None:
        """None if this file system does not record reads."""
        return [name for name in self._files if _was_opened(self._root / name)] if self._works else None


def _mark(path: Path) -> None:
    os.utime(path, ns=(_NEVER, path.lstat().st_mtime_ns), follow_symlinks=False)


def _was_opened(path: Path) -> bool:
    try:
        return path.lstat().st_atime_ns != _NEVER
    except OSError:
        return True
