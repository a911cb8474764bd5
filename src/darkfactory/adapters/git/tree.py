"""Walking and pruning a work tree that untrusted code has written to.

Git's own walk is not used: it stops at a nested repository, and blocks on a FIFO inside one.
"""

import os
import shutil
import stat
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Literal

Kind = Literal["file", "folder", "special"]

_READ_BY_GIT = (".gitignore", ".gitattributes")


def parents(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


def folders_of(paths: Iterable[str]) -> set[str]:
    nearest = {path.rpartition("/")[0] for path in paths} - {""}
    return nearest.union(*map(parents, nearest))


def bare(paths: Iterable[str]) -> set[str]:
    return {path.rstrip("/") for path in paths}


def within(path: str, roots: Collection[str]) -> bool:
    return path in roots or any(parent in roots for parent in parents(path))


def scan(root: Path, folder: str) -> Iterator[tuple[str, Kind]]:
    """What is directly in `folder`, which is left fit for git to read. A symlink counts as a file."""
    allow(root / folder, stat.S_IRWXU)
    with os.scandir(root / folder) as listing:
        entries = list(listing)
    for entry in entries:
        path = f"{folder}/{entry.name}" if folder else entry.name
        if entry.is_dir(follow_symlinks=False):
            yield path, "folder"
        elif entry.is_symlink() or entry.is_file():
            yield path, "file"
        elif entry.name in _READ_BY_GIT:
            (root / path).unlink()  # git would wait for ever to open it
        else:
            yield path, "special"


def strays(root: Path, files: Collection[str], keep: Collection[str] = ()) -> list[str]:
    """The top-most paths that are neither among `files` nor kept. Folders end in a slash."""
    folders = folders_of([*files, *keep])
    found, pending = [], [""]
    while pending:
        for path, kind in scan(root, pending.pop()):
            if path == ".git" or (kind == "file" and path in files):
                continue
            if path in keep and path not in files:
                continue
            if kind == "folder" and path in folders:
                pending.append(path)
            else:
                found.append(f"{path}/" if kind == "folder" else path)
    return sorted(found)


def visible(root: Path, tracked: Collection[str], ignored: Callable[[list[str]], set[str]]) -> set[str]:
    """Every file that is tracked or not ignored. `ignored` is asked once for each level of depth."""
    tracked_folders = folders_of(tracked)
    files: set[str] = set()
    level = [""]
    while level:
        found: dict[Kind, set[str]] = defaultdict(set)
        for folder in level:
            for path, kind in scan(root, folder):
                found[kind].add(path)
        new = found["file"].difference(tracked) | (found["folder"] - tracked_folders)
        hidden = {path for path in new if path.rpartition("/")[2].lower() == ".git"}
        if asked := new - hidden:
            hidden |= ignored(sorted(asked))
        files |= found["file"] - hidden
        level = list(found["folder"] - hidden)
    return files


def allow(path: Path, permissions: int) -> None:
    """Give the owner back `permissions` that a command took away."""
    mode = path.lstat().st_mode
    if mode & permissions != permissions and not stat.S_ISLNK(mode):
        path.chmod(mode | permissions)


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    allow(path, stat.S_IRWXU)
    for folder, children, _ in os.walk(path):
        for child in children:
            allow(Path(folder, child), stat.S_IRWXU)
    shutil.rmtree(path)
