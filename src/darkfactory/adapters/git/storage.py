"""Git directories that the factory owns, made and changed so that a kill at any moment is harmless."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from darkfactory.adapters.git.command import Git


def create(git_dir: Path, files: Mapping[str, bytes]) -> None:
    """Make a git directory that holds `files`, unless there is one. It appears whole or not at all."""
    if (git_dir / "HEAD").exists():
        return
    git_dir.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=git_dir.parent, prefix=".new-") as scratch:
        draft = Path(scratch, "git")
        Git().run("init", "--bare", "--template=", "--object-format=sha1", str(draft))
        for name, content in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_bytes(content)
        try:
            draft.rename(git_dir)
        except OSError:
            if not (git_dir / "HEAD").exists():  # otherwise another process was first
                raise


@contextmanager
def exclusively(guard: Path, *locks: Path) -> Iterator[None]:
    """Hold `guard` and clear git's own `locks`.

    The kernel frees the guard when its holder dies, and git takes those locks only under it,
    so any that exists now is stale.
    """
    with FileLock(guard):
        for lock in locks:
            lock.unlink(missing_ok=True)
        yield
