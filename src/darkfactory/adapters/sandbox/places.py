"""A sandbox's folders, as the factory names them and as commands see them."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Mounts:
    tree: Path
    """Writable, as the working folder."""
    home: Path
    """Writable, as $HOME."""
    tmp: Path
    """Writable, as $TMPDIR."""
    git_dir: Path | None = None
    """Read-only, as the tree's .git."""
    read_only: tuple[Path, ...] = ()
    """Shown at their own paths."""
    private: tuple[Path, ...] = ()
    """Never readable, but for the folders above."""


@dataclass(frozen=True)
class Places:
    workspace: Path
    home: Path
    tmp: Path
    given: Path
    """Read-only files from the factory."""
    given_outside: Path

    def give(self, name: str, content: bytes) -> Path:
        (self.given_outside / name).write_bytes(content)
        return self.given / name
