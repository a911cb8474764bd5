"""A work tree for untrusted code, whose git directory lies outside it."""

import json
import os
import re
import shutil
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path

from darkfactory.adapters.files import write_whole
from darkfactory.adapters.git.clone import Clone
from darkfactory.adapters.git.command import Git, join, split
from darkfactory.adapters.git.repository import SYMLINK, Entry, is_attributes, is_id, revision
from darkfactory.adapters.git.search import Matches, grep
from darkfactory.adapters.git.storage import create, exclusively
from darkfactory.adapters.git.tree import Tracked, allow, bare, folders_of, remove, strays, visible, within

# Owners and inodes differ inside the sandbox, where git would otherwise read every file on each call.
_CONFIG = b"[core]\nbare = false\ncheckStat = minimal\n[gc]\nauto = 0\n"
_ATTRIBUTES = b"* -filter -ident !diff\n"
_ALWAYS_IGNORED = b"__pycache__/\n"
_ANY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


class Checkout:
    def __init__(self, clone: Clone, folder: Path, walls: Sequence[str] = ()) -> None:
        """Git needs `walls` if a live process could swap a path for a link while git reads."""
        self._clone, self._walls = clone, walls
        self._folder = folder.resolve()
        self.tree = self._folder / "tree"
        self.git_dir = self._folder / "git"
        self._exclusions = self._folder / "excluded.json"
        self._draft_index = self._folder / "draft-index"
        self._tracked_at = lru_cache(1)(lambda head: Tracked(clone.entries(head) if is_id(head) else {}))

    def reset(self, commit: str, *, keep: Collection[str] = ()) -> None:
        """Make the tree exactly `commit`, plus the untracked paths in `keep`."""
        if not is_id(commit):
            commit = self._clone.git.line("rev-parse", "--verify", f"{revision(commit)}^{{commit}}")
        wanted = self._clone.entries(commit)
        with self._open() as git:
            for path in strays(self.tree, wanted, bare(keep)):
                remove(self.tree / path)
            self._clear_mount_point()
            if _attributes(self._tracked().entries) != _attributes(wanted):
                # New line-ending rules apply to unchanged files too, and git rewrites only what it lacks.
                git.run("read-tree", "--reset", "-u", git.line("mktree"))
            if (self._clone.path / "shallow").exists():
                shutil.copyfile(self._clone.path / "shallow", self.git_dir / "shallow")
            git.run("read-tree", "--reset", "-u", commit)
            write_whole(self.git_dir / "HEAD", f"{commit}\n", durable=True)

    def lay_out(self, commit: str) -> None:
        """Just after a reset: give the tree the files of `commit`, as changes that nobody has committed."""
        with self._open() as git:
            self._draft(git, without=()).run("read-tree", "--reset", "-u", revision(commit))

    def untracked(self) -> list[str]:
        """The top-most untracked paths, ignored ones included. Folders end in a slash."""
        with self._open():
            return strays(self.tree, self._tracked().files)

    def dirty(self) -> list[str]:
        """Tracked files that differ from the checked-out commit."""
        with self._open() as git:
            return sorted(self._dirty(git, self._visible(git)))

    def exclude(self, paths: Collection[str]) -> None:
        """Ignore these untracked paths from now on, instead of those given before."""
        literal = sorted(bare(paths))
        # The same list as patterns, for `git status` in the sandbox.
        patterns = [
            "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path) + "\n" for path in literal if "\n" not in path
        ]
        with self._open():
            write_whole(self._exclusions, json.dumps(literal))
            (self.git_dir / "info/exclude").write_bytes(_ALWAYS_IGNORED + os.fsencode("".join(patterns)))

    def files(self) -> list[str]:
        with self._open() as git:
            present, tracked = self._visible(git), self._tracked()
        # The commit's paths are nearly in order already, which makes sorting quick.
        return sorted([*filter(present.__contains__, tracked.entries), *present - tracked.files])

    def search(self, pattern: str, *, path: str = "", limit: int = 200, ignore_case: bool = False) -> Matches:
        """Git is given the names that our own walk found, and opens only the regular files among them."""
        with self._open() as git:
            present, tracked = self._visible(git), self._tracked()
            links = [name for name, entry in tracked.entries.items() if entry.mode == SYMLINK]
            lines = []
            # New files get an index of their own, since rewriting a large one is slow.
            if new := [*present - tracked.files, *filter(self._is_plain_file, present.intersection(links))]:
                self._draft_index.unlink(missing_ok=True)
                draft = git.using(GIT_INDEX_FILE=self._draft_index)
                records = [f"100644 {_ANY_BLOB}\t{name}" for name in new]
                draft.run("update-index", "-z", "--index-info", stdin=join(records))
                lines = grep(draft, None, pattern, path, limit + 1, ignore_case).lines
            gone = tracked.files - present
            # Git would follow a link that has taken a folder's place.
            if any((self.tree / folder).is_symlink() for folder in sorted(folders_of(gone))):
                git = self._draft(git, without=gone)
            lines += grep(git, None, pattern, path, limit + 1, ignore_case).lines
        return Matches(lines[:limit], more=len(lines) > limit)

    def snapshot(self, skip: Collection[str] = (), *, ignored: Collection[str] = ()) -> str:
        """Store the tree as it is in the clone and return its id.

        Paths in `skip` stay as checked out. Files in `ignored` are taken even if git would leave them out.
        """
        skipped = bare(skip)
        with self._open() as git:
            present = self._visible(git) | set(filter(self._is_plain_file, ignored))
            touched = self._dirty(git, present) | (present - self._tracked().files)
            changed = {path for path in touched if not within(path, skipped)}
            for path in changed & present:
                allow(self.tree / path, stat.S_IRUSR)
            draft = self._draft(git, without=changed - present)
            draft.run("update-index", "--add", "--replace", "-z", "--stdin", stdin=join(changed & present))
            return draft.line("write-tree")

    @contextmanager
    def _open(self) -> Iterator[Git]:
        objects = self._clone.objects
        files = {
            "config": _CONFIG,
            "info/attributes": _ATTRIBUTES,
            "info/exclude": _ALWAYS_IGNORED,
            "objects/info/alternates": os.fsencode(objects) + b"\n",
        }
        create(self.git_dir, files)
        self.tree.mkdir(exist_ok=True)
        locks = (self.git_dir / "index.lock", Path(f"{self._draft_index}.lock"))
        with exclusively(self._folder / "busy", *locks):
            git = Git(self.tree, settings={"core.checkStat": "default"}, walls=self._walls)
            yield git.using(GIT_DIR=self.git_dir, GIT_WORK_TREE=self.tree, GIT_OBJECT_DIRECTORY=objects)

    def _draft(self, git: Git, without: Collection[str]) -> Git:
        """Git on a copy of the index. The real one stays at the commit, for `git diff` in the sandbox."""
        shutil.copy2(self.git_dir / "index", self._draft_index)
        draft = git.using(GIT_INDEX_FILE=self._draft_index)
        if without:
            draft.run("update-index", "--force-remove", "-z", "--stdin", stdin=join(without))
        return draft

    def _is_plain_file(self, path: str) -> bool:
        file = self.tree / path
        with suppress(OSError):
            return ".git" not in path.lower().split("/") and file.is_file() and file.resolve() == file
        return False

    def _clear_mount_point(self) -> None:
        """Remove `.git`, unless it is the empty folder that a running sandbox may be using."""
        path = self.tree / ".git"
        if path.is_symlink() or not path.is_dir() or any(path.iterdir()):
            remove(path)

    def _tracked(self) -> Tracked:
        # HEAD is always detached, so the file is the id. Before the first reset it names an unborn branch.
        return self._tracked_at((self.git_dir / "HEAD").read_text().strip())

    def _visible(self, git: Git) -> set[str]:
        excluded = json.loads(self._exclusions.read_text()) if self._exclusions.exists() else ()
        return visible(self.tree, self._tracked(), partial(_ignored, git, set(excluded)))

    def _dirty(self, git: Git, present: set[str]) -> set[str]:
        tracked = self._tracked().entries
        # Git would look for a repository in any folder that has taken a file's place.
        gone = tracked.keys() - present
        draft = self._draft(git, without=gone)
        status = draft.run("status", "--porcelain", "-z", "--no-renames", "-uno", "--ignore-submodules")
        suspects = present.intersection(record[3:] for record in split(status))
        modified = {path for path in suspects if not self._only_unnormalised(git, path, tracked[path])}
        return modified | gone

    def _only_unnormalised(self, git: Git, path: str, entry: Entry) -> bool:
        """Whether the file is untouched. Git calls it modified if committed with CRLF against a rule."""
        file = self.tree / path
        mode = file.lstat().st_mode
        if not stat.S_ISREG(mode) or entry.mode != ("100755" if mode & stat.S_IXUSR else "100644"):
            return False
        allow(file, stat.S_IRUSR)
        with file.open("rb") as content:
            if not any(b"\r" in block for block in iter(partial(content.read, 1 << 20), b"")):
                return False
            original = git.run("cat-file", "--filters", f"--path={path}", entry.blob)
            content.seek(0)
            return content.read(len(original) + 1) == original


def _attributes(entries: Mapping[str, Entry]) -> dict[str, Entry]:
    return {path: entry for path, entry in entries.items() if is_attributes(path)}


def _ignored(git: Git, excluded: Collection[str], paths: list[str]) -> set[str]:
    # check-ignore refuses literal mode; the leading ./ keeps a name such as `:x` literal instead.
    asked = join([f"./{path}" for path in paths])
    found = git.using(GIT_LITERAL_PATHSPECS="0").run(
        "check-ignore", "--no-index", "-z", "--stdin", stdin=asked, ok=(0, 1)
    )
    return {path[2:] for path in split(found)} | {path for path in paths if within(path, excluded)}
