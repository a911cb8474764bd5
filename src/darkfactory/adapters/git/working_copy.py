"""A person's files as they are now, read without writing anything to their repository."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from darkfactory.adapters.git.clone import Clone
from darkfactory.adapters.git.command import Git, join, split

_LEFT_OUT = "S"
"""How `ls-files -t` marks a file that a sparse checkout does not have."""


def working_files(root: Path) -> list[str]:
    """Those that `git add --all` would leave in the next commit."""
    return [path for tag, path in _listed(root) if tag != _LEFT_OUT and _is_file(root / path)]


def snapshot(root: Path, clone: Clone, parent: str | None) -> str:
    """A commit of the working copy, in `clone` alone, which must already hold `parent`."""
    present = working_files(root)
    kept = {*present, *(path for tag, path in _listed(root) if tag == _LEFT_OUT)}
    gone = [path for path in (clone.files(parent) if parent else ()) if path not in kept]
    with tempfile.TemporaryDirectory() as folder:
        # A split index would be written beside the real one.
        git = replace(
            Git(root, personal=True), settings={"core.splitIndex": "false", "index.sparse": "false"}
        )
        git = git.using(GIT_INDEX_FILE=Path(folder, "index"), GIT_OBJECT_DIRECTORY=clone.objects)
        git.run("read-tree", parent or "--empty")
        git.run("update-index", "--force-remove", "-z", "--stdin", stdin=join(gone))
        git.run("update-index", "--add", "--replace", "-z", "--stdin", stdin=join(present))
        return clone.commit(git.line("write-tree"), [parent] if parent else [], "The working copy")


def _listed(root: Path) -> list[tuple[str, str]]:
    options = ("-z", "-t", "--cached", "--others", "--exclude-standard")
    records = split(Git(root, personal=True).run("ls-files", *options))
    return list(dict.fromkeys((record[0], record[2:]) for record in records))


def _is_file(path: Path) -> bool:
    """Not one that was deleted, or whose folder has become a link."""
    return (path.is_symlink() or path.is_file()) and os.path.realpath(path.parent) == str(path.parent)
