"""Walking and pruning a work tree that untrusted code has written to.

Git's own walk is not used: it stops at a nested repository, and blocks on a FIFO inside one.
"""

import os
import shutil
import stat
import subprocess
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from darkfactory.adapters.git.repository import SUBMODULE, Entry

_READ_BY_GIT = (".gitignore", ".gitattributes")


class Listing(NamedTuple):
    files: list[str]
    """Symlinks too."""
    folders: list[str]
    special: list[str]


class Tracked:
    """A commit's files. Each look at a large tree would otherwise spend a fifth of its time on these."""

    def __init__(self, entries: Mapping[str, Entry]) -> None:
        self.entries = {path: entry for path, entry in entries.items() if entry.mode != SUBMODULE}
        self.files, self.folders = set(self.entries), folders_of(self.entries)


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


def scan(root: Path, folder: str) -> Listing:
    """What is directly in `folder`, which is left fit for git to read."""
    prefix = f"{folder}/" if folder else ""
    entries = []
    with suppress(FileNotFoundError, NotADirectoryError):  # a service has just removed it
        allow(place := f"{root}/{folder}".rstrip("/"), stat.S_IRWXU)
        with os.scandir(place) as listing:
            entries = list(listing)
    found = Listing([prefix + each.name for each in entries if each.is_file(follow_symlinks=False)], [], [])
    for entry in entries if len(found.files) < len(entries) else ():
        if entry.is_dir(follow_symlinks=False):
            found.folders.append(prefix + entry.name)
        elif entry.is_symlink():
            found.files.append(prefix + entry.name)
        elif entry.is_file():
            continue
        elif entry.name in _READ_BY_GIT:
            Path(entry).unlink()  # git would wait for ever to open it
        else:
            found.special.append(prefix + entry.name)
    return found


def strays(root: Path, files: Collection[str], keep: Collection[str] = ()) -> list[str]:
    """The top-most paths that are neither among `files` nor kept. Folders end in a slash."""
    folders = folders_of([*files, *keep])
    kept = {".git", *(path for path in keep if path not in files)}
    found, pending = [], [""]
    while pending:
        here = scan(root, pending.pop())
        found += [path for path in here.files if path not in files and path not in kept]
        found += [path for path in here.special if path not in kept]
        found += [f"{path}/" for path in here.folders if path not in folders and path not in kept]
        pending += [path for path in here.folders if path in folders and path not in kept]
    return sorted(found)


def visible(root: Path, tracked: Tracked, ignored: Callable[[list[str]], set[str]]) -> set[str]:
    """Every file that is tracked or not ignored. `ignored` is asked once for each level of depth."""
    files: set[str] = set()
    level = [""]
    while level:
        listings = [scan(root, folder) for folder in level]
        here = set[str]().union(*(each.files for each in listings))
        folders = {path for each in listings for path in each.folders}
        new = (here - tracked.files) | (folders - tracked.folders)
        hidden = {path for path in new if path.rpartition("/")[2].lower() == ".git"}
        if asked := new - hidden:
            hidden |= ignored(sorted(asked))
        files |= here - hidden
        level = list(folders - hidden)
    return files


def allow(path: Path | str, permissions: int) -> None:
    """Give the owner back `permissions` that a command took away."""
    mode = os.lstat(path).st_mode
    if mode & permissions != permissions and not stat.S_ISLNK(mode):
        Path(path).chmod(mode | permissions)


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        # Folders may be sealed, or nested deeper than Python can go. Neither program follows a link inside.
        for command in (("chmod", "-R", "u+rwX"), ("rm", "-rf")):
            subprocess.run([*command, path.absolute()], capture_output=True)
        if path.exists():
            shutil.rmtree(path)  # for its error
