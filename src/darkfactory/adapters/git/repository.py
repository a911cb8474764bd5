"""Reading commits, in the factory's clone or in a person's own repository."""

import posixpath
import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from cachetools import LRUCache

from darkfactory.adapters.git.command import Git, failure, printable, split, text
from darkfactory.adapters.git.search import Matches, grep
from darkfactory.core.errors import Failure

SUBMODULE = "160000"
SYMLINK = "120000"

_RECALLED_BYTES = 8 * 2**20
_LFS_RULE = re.compile(rb"^[ \t]*[^#\s].*[ \t]filter=lfs(\s|$)", re.MULTILINE)
_DIFF = ("diff-tree", "-r", "--no-ext-diff", "--no-textconv")

Status = Literal["added", "modified", "deleted"]
_STATUS: dict[str, Status] = {"A": "added", "M": "modified", "T": "modified", "D": "deleted"}


class Entry(NamedTuple):
    mode: str
    blob: str


@dataclass(frozen=True)
class Change:
    path: str
    status: Status


def revision(name: str) -> str:
    """`name`, once it is sure that git cannot take it for an option."""
    if not name or name.startswith("-") or "\0" in name:
        raise Failure("configuration", f"{name!r} does not name a commit.")
    return name


def is_id(name: str) -> bool:
    """Only a full id always means the same object."""
    return re.fullmatch("[0-9a-f]{40}", name) is not None


class Repository:
    def __init__(self, git: Git) -> None:
        self._git = git
        self._entries = lru_cache(maxsize=16)(self._list)
        self._trees: LRUCache[str, str] = LRUCache(1000)
        self._answers: LRUCache[tuple[str, ...], bytes] = LRUCache(
            _RECALLED_BYTES, lambda said: len(said) + 500
        )
        self._lock = threading.Lock()

    @property
    def git(self) -> Git:
        return self._git

    def find(self, name: str) -> str | None:
        """The commit that a branch, a tag or a short id names."""
        if "\0" in name:
            return None
        found = self.git.attempt("rev-parse", "--verify", "-q", "--end-of-options", f"{name}^{{commit}}")
        commit = text(found.stdout).strip()
        return commit if found.returncode == 0 and commit.isalnum() else None

    def contains(self, commit: str, ancestor: str) -> bool:
        done = self.git.attempt("merge-base", "--is-ancestor", revision(ancestor), revision(commit))
        if done.returncode > 1:
            raise failure("merge-base", done.returncode, done.stderr)
        return done.returncode == 0

    def tree_id(self, commit: str) -> str:
        if (tree := self._tree_if_known(commit)) == commit:
            tree = self.git.line("rev-parse", "--verify", f"{revision(commit)}^{{tree}}")
            self._note_tree(commit, tree)
        return tree

    def entries(self, commit: str) -> Mapping[str, Entry]:
        return self._entries(self._tree_if_known(commit) if is_id(commit) else self.tree_id(commit))

    def files(self, commit: str) -> dict[str, str]:
        return {path: entry.blob for path, entry in self.entries(commit).items() if entry.mode != SUBMODULE}

    def read(self, commit: str, path: str) -> bytes | None:
        entry = self.entries(commit).get(posixpath.normpath(path))
        if entry is None or entry.mode == SUBMODULE:
            return None
        return self._ask(["cat-file", "blob"], [entry.blob])

    def read_text(self, commit: str, path: str) -> str:
        """Empty if there is no such file."""
        return (self.read(commit, path) or b"").decode(errors="replace")

    def links(self, commit: str) -> dict[str, str]:
        """Where each symlink leads, from the root."""
        links = [path for path, entry in self.entries(commit).items() if entry.mode == SYMLINK]
        targets = {path: text(self.read(commit, path) or b"") for path in links}
        return {path: posixpath.normpath(posixpath.join(path, "..", to)) for path, to in targets.items()}

    def search(
        self, commit: str, pattern: str, *, path: str = "", limit: int = 200, ignore_case: bool = False
    ) -> Matches:
        return grep(self.git, self.tree_id(commit), pattern, path, limit, ignore_case)

    def diff(self, old: str, new: str, *paths: str) -> str:
        return text(self._compare(old, new, ["--patch", "-M"], paths))

    def diffstat(self, old: str, new: str) -> str:
        layout = ("--stat=1000", "--stat-graph-width=20")  # wide, or git shortens long paths
        return text(self._compare(old, new, [*layout, "-M"]))

    def changes(self, old: str, new: str) -> list[Change]:
        fields = split(self._compare(old, new, ["--name-status", "-z"]))
        return [Change(path, _STATUS[code]) for code, path in zip(fields[::2], fields[1::2], strict=True)]

    def changed_paths(self, old: str, new: str) -> list[str]:
        return [change.path for change in self.changes(old, new)]

    def commits(self, old: str, new: str) -> list[tuple[str, str]]:
        """Id and subject of each commit that `new` adds to `old`, oldest first."""
        options = ("--reverse", "--topo-order", "--no-commit-header", "--format=%H %s")
        log = text(self._ask(["rev-list", *options], [revision(new), f"^{revision(old)}"], ["--"]))
        return [(line[:40], line[41:]) for line in log.split("\n")[:-1]]

    def unsupported(self, commit: str) -> str | None:
        for path, entry in self.entries(commit).items():
            if entry.mode == SUBMODULE:
                return (
                    f"The repository has a git submodule at {printable(path)}, which Dark Factory would "
                    "leave empty. Use a branch without submodules, or run on the submodule's own repository."
                )
            if is_attributes(path) and _LFS_RULE.search(self.read(commit, path) or b""):
                return (
                    f"The repository uses Git LFS (see {printable(path)}), whose files Dark Factory can "
                    "neither read nor store. Use a branch without LFS rules."
                )
        return None

    def _compare(self, old: str, new: str, options: Sequence[str], paths: Sequence[str] = ()) -> bytes:
        trees = [self._tree_if_known(revision(each)) for each in (old, new)]
        return self._ask([*_DIFF, *options], trees, ["--", *paths])

    def _ask(self, command: Sequence[str], objects: Sequence[str], rest: Sequence[str] = ()) -> bytes:
        """The gate and the reviewers ask the same things, and what an id names never changes."""
        words = (*command, *objects, *rest)
        with self._lock:
            answer = self._answers.get(words)
        if answer is None:
            answer = self.git.run(*words)
            if all(is_id(each.removeprefix("^")) for each in objects) and len(answer) < _RECALLED_BYTES // 4:
                with self._lock:
                    self._answers[words] = answer
        return answer

    def _tree_if_known(self, commit: str) -> str:
        with self._lock:
            return self._trees.get(commit, commit)

    def _note_tree(self, commit: str, tree: str) -> None:
        if is_id(commit):
            with self._lock:
                self._trees[commit] = tree

    def _list(self, commit: str) -> dict[str, Entry]:
        entries = {}
        for record in split(self.git.run("ls-tree", "-r", "-z", "--full-tree", commit)):
            details, _, path = record.partition("\t")
            mode, _, blob = details.split()
            entries[path] = Entry(mode, blob)
        return entries


def is_attributes(path: str) -> bool:
    return posixpath.basename(path) == ".gitattributes"
