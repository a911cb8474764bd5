"""What in a person's work tree a fast-forward would damage. Nothing here writes or takes a lock."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from darkfactory.adapters.git.command import Git, listed, split
from darkfactory.adapters.git.repository import SYMLINK, Entry
from darkfactory.adapters.git.tree import parents

Entries = Mapping[str, Entry]

_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "rebase-merge": "rebase",
}


def unfinished(operation: str, where: Path) -> str:
    return f"A git {operation} is in progress in {where}. Finish it, or run `git {operation} --abort`."


def locked(*locks: Path) -> str | None:
    for lock in locks:
        if lock.exists():
            return f"Git holds the lock {lock}. Let that command finish; if none is running, delete the file."
    return None


def in_the_way(git: Git, old: Entries, new: Entries) -> str | None:
    """Why the work tree of `git` cannot go from `old` to `new` now."""
    folder = git.folder
    git_dir = Path(git.line("rev-parse", "--absolute-git-dir"))
    for marker, operation in _UNFINISHED.items():
        if (git_dir / marker).exists():
            return unfinished(operation, folder)
    if reason := locked(git_dir / "index.lock", git_dir / "HEAD.lock"):
        return reason

    index, unwatched, unmerged = _read_index(git)
    if unmerged:
        return f"{folder} has unresolved conflicts in {listed(unmerged)}. Resolve them and `git add` them."
    changed = {path for path in old.keys() | new.keys() if old.get(path) != new.get(path)}
    # Git leaves a path alone when its new content is already staged, as after an interrupted landing.
    pending = {path for path in changed if index.get(path) != new.get(path)}
    staged = {path for path in pending if index.get(path) != old.get(path)}
    edited = pending & _edited(git, {path: index[path] for path in pending & unwatched})
    if files := staged | edited | set(_untracked(folder, changed - index.keys(), index, old, new)):
        return (
            f"Uncommitted work in {folder} would be overwritten: {listed(files)}. "
            "Commit it, stash it or move it away."
        )
    if closed := {path for path in pending if not _writable(folder / path)}:
        return f"No permission to replace {listed(closed)} in {folder}. Make their folders writable."
    return None


def _read_index(git: Git) -> tuple[dict[str, Entry], set[str], set[str]]:
    """The staged entries, the paths that git was told not to watch, and those in conflict."""
    index, unwatched, unmerged = {}, set(), set()
    for record in split(git.run("ls-files", "--stage", "-v", "-z")):
        details, _, path = record.partition("\t")
        tag, mode, blob, stage = details.split()
        index[path] = Entry(mode, blob)
        if stage != "0":
            unmerged.add(path)
        elif tag != "H":
            unwatched.add(path)
    return index, unwatched, unmerged


def _edited(git: Git, unwatched: Entries) -> set[str]:
    status = split(git.run("status", "--porcelain", "-z", "--no-renames", "-uno", "--ignore-submodules"))
    return {record[3:] for record in status if record[1] != " "} | {
        path
        for path, entry in unwatched.items()
        if entry.mode != SYMLINK
        and (git.folder / path).is_file()
        and git.line("hash-object", "--", path) != entry.blob
    }


def _untracked(folder: Path, paths: set[str], index: Entries, old: Entries, new: Entries) -> Iterator[str]:
    """Files that are in no commit and lie at, above or below `paths`. Git overwrites the ignored ones."""
    for path in paths:
        if above := next((parent for parent in parents(path) if _is_file(folder / parent)), None):
            # With a symlink above, what seems to be at `path` is really somewhere else.
            if path in new and not any(parent in old for parent in parents(path) if parent in index):
                yield above
        elif _is_file(folder / path):
            yield path
        elif path in new:
            yield from (file for file in _files_under(folder, path) if file not in old or file not in index)


def _files_under(folder: Path, path: str) -> Iterator[str]:
    for parent, folders, files in os.walk(folder / path):
        children = (Path(parent, name) for name in folders + files)
        yield from (str(child.relative_to(folder)) for child in children if _is_file(child))


def _is_file(path: Path) -> bool:
    return path.is_symlink() or (path.exists() and not path.is_dir())


def _writable(path: Path) -> bool:
    return os.access(next(parent for parent in path.parents if parent.is_dir()), os.W_OK)
