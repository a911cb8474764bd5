"""A private copy of some paths, which is made like new by restoring only what has changed in it."""

import json
import mmap
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import psutil

from darkfactory.adapters.files import write_whole
from darkfactory.adapters.git.tree import allow, bare, folders_of, parents, remove, within
from darkfactory.core.contract import digest
from darkfactory.core.errors import Failure

MOST_COPIES = 300
"""Each is a process, so beyond this it is quicker to copy everything."""

Stamps = dict[str, list[int]]
"""Each path's change time and inode, which no command can set. Folders end in a slash."""


class Mirror:
    def __init__(self, source: Path, edition: object, target: Path, roots: Collection[str]) -> None:
        """`roots` are paths from both folders. The source's stay the same for as long as `edition` does."""
        self._source, self._target, self._roots = source, target, roots
        self._record = target / "mirror.json"
        # A power cut can keep a file's change time and lose its content.
        self._identity = digest(str(source), edition, sorted(roots), psutil.boot_time())
        self._known = self._recall()

    @property
    def reusable(self) -> Collection[str]:
        """The roots that are worth keeping for `restore`."""
        return self._roots if self._known else ()

    def restore(self) -> None:
        """Nothing else may be writing to the target, and no link may lead to a root."""
        try:
            known, found = self._known, self._stamps(self._roots)
        except OSError:  # folders nested beyond the longest path
            known, found = {}, {}
        stale = {path for path in known.keys() | found.keys() if known.get(path) != found.get(path)}
        # A folder changes with each name in it, and those are seen by themselves.
        folders = {path for path in stale if path.endswith("/") and path in known and path in found}
        # `copystat` would leave an added attribute, such as an access list that new files inherit.
        folders = {each for each in folders if _marks(self._target / each) == _marks(self._source / each)}
        wrong = bare(stale - folders)
        tops = {path for path in wrong if wrong.isdisjoint(parents(path))}
        wanted = {path for path in tops if path in known or f"{path}/" in known}
        if not known or len(wanted) > MOST_COPIES:
            self._remember(self._replace(self._roots, self._roots))
        elif stale:
            folders = bare(folders) | {path for path in folders_of(tops) if within(path, self._roots)}
            for path in folders:
                allow(self._target / path, stat.S_IRWXU)
            known |= self._replace(tops, wanted)
            for path in folders:
                shutil.copystat(self._source / path, self._target / path)
                known[f"{path}/"] = _stamp((self._target / path).lstat())
            self._remember(known)

    def _replace(self, unwanted: Collection[str], wanted: Collection[str]) -> Stamps:
        for path in unwanted:
            remove(self._target / path)
        for path in wanted:
            copy_into((self._target / path).parent, self._source / path)
        return self._stamps(wanted)

    def _stamps(self, roots: Collection[str]) -> Stamps:
        top, stamps = f"{self._target}/", {}
        pending = [(path, os.lstat(top + path)) for path in roots if os.path.lexists(top + path)]
        while pending:
            path, status = pending.pop()
            if stat.S_ISDIR(status.st_mode):
                if ~status.st_mode & (needed := stat.S_IRUSR | stat.S_IXUSR):
                    allow(self._target / path, needed)
                path += "/"
                with os.scandir(top + path) as entries:
                    pending += [(path + each.name, each.stat(follow_symlinks=False)) for each in entries]
            stamps[path] = _stamp(status)
        return stamps

    def _remember(self, stamps: Stamps) -> None:
        write_whole(self._record, json.dumps([self._identity, stamps]))

    def _recall(self) -> Stamps:
        try:
            identity, stamps = json.loads(self._record.read_bytes())
        except (FileNotFoundError, ValueError):
            return {}
        if identity != self._identity or not dates_every_write(self._target):
            return {}
        # A coarse clock would give a change in the record's own tick the time that was recorded.
        written = self._record.stat().st_mtime_ns
        return {path: stamp if stamp[0] < written else [] for path, stamp in stamps.items()}


def _stamp(status: os.stat_result) -> list[int]:
    return [status.st_ctime_ns, status.st_ino]


def _marks(folder: Path) -> set[str]:
    """The names of its extended attributes."""
    if sys.platform == "linux":
        with suppress(OSError):
            return set(os.listxattr(folder))
    return set()


def dates_every_write(folder: Path) -> bool:
    """Some file systems, such as tmpfs, overlook a write to a file that is mapped into memory."""
    with suppress(OSError), tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
        probe.write(b"?")
        os.utime(probe.fileno(), (0, 0))
        with mmap.mmap(probe.fileno(), 0) as mapped:
            mapped[0] += 1
        return os.fstat(probe.fileno()).st_mtime > 0
    return False


def copy_into(folder: Path, source: Path) -> None:
    done = subprocess.run(
        ["cp", "-a", "--", source, folder], capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise Failure("configuration", f"The result of setup could not be copied: {done.stderr[:500]}")
