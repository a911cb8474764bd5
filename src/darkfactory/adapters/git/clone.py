"""The factory's own bare repository, where all of its commits are made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from darkfactory.adapters.git.command import OPERATOR, Git, failure, ref_safe, split
from darkfactory.adapters.git.repository import Repository, is_id, revision
from darkfactory.adapters.git.storage import create, exclusively

TRANSFER_SECONDS = 3600

_FILES = {
    # Git reports a moved directory as a conflict with no markers, which nobody could resolve in a file.
    "config": b"[core]\nbare = true\n[gc]\nauto = 0\n[merge]\ndirectoryRenames = false\n",
    # This outranks every .gitattributes, so content alone decides what is text.
    "info/attributes": b"* !diff !merge\n",
}


@dataclass(frozen=True)
class Merge:
    commit: str
    conflicts: tuple[str, ...]


class Clone(Repository):
    """Created on first use, and safe to share between threads and processes."""

    def __init__(self, path: Path, reader: Git = OPERATOR) -> None:
        self._path, self._reader = path.resolve(), reader
        super().__init__(Git(self._path).using(GIT_DIR=self._path))

    @property
    def path(self) -> Path:
        create(self._path, _FILES)
        return self._path

    @property
    def objects(self) -> Path:
        return self.path / "objects"

    @property
    def git(self) -> Git:
        create(self._path, _FILES)
        return self._git

    def through(self, credentials: Git) -> Git:
        """Git in this clone, able to reach another repository."""
        return replace(credentials, folder=self.path).using(GIT_DIR=self.path)

    def keep(self, name: str, commit: str) -> None:
        # Without slashes, `run` and `run/task` can both be kept.
        ref = f"refs/kept/{ref_safe(name).replace('/', '%2F')}"
        with exclusively(self.path / "keeping", self.path / f"{ref}.lock"):
            self.git.run("update-ref", ref, revision(commit))

    def has(self, *commits: str) -> bool:
        """In full. A killed fetch can leave a commit without its files, so finding it proves nothing."""
        walk = ("rev-list", "--quiet", "--objects", *map(revision, commits), "--not", "--all", "--")
        return self.git.attempt(*walk).returncode == 0

    def fetch(self, source: str, *commits: str) -> None:
        """Bring in `commits` and their history, unless they are already here."""
        if self.has(*commits):
            return
        refs = {commit: f"refs/fetched/{commit}" for commit in commits}
        wanted = "".join(f"{commit}:{ref}\n" for commit, ref in refs.items()).encode()
        locks = [self.path / f"{name}.lock" for name in ("shallow", *refs.values())]
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--update-shallow", "--stdin")
        with exclusively(self.path / "fetching", *locks):
            self.through(self._reader).run(
                "fetch", *options, "--", source, stdin=wanted, seconds=TRANSFER_SECONDS
            )

    def commit(
        self, tree: str, parents: Sequence[str], message: str, author: tuple[str, str] | None = None
    ) -> str:
        """`author` is a name and an address."""
        roles = ("GIT_AUTHOR", "GIT_COMMITTER") if author else ()
        identity = {
            f"{role}_{part}": value
            for role in roles
            for part, value in zip(("NAME", "EMAIL"), author or (), strict=True)
        }
        lineage = [word for parent in parents for word in ("-p", revision(parent))]
        body = (message.replace("\0", "").strip() + "\n").encode(errors="replace")
        commit = self.git.using(**identity).line("commit-tree", *lineage, revision(tree), stdin=body)
        if is_id(tree):
            self._note_tree(commit, tree)
        return commit

    def merge(self, ours: str, theirs: str, message: str) -> Merge:
        """A commit that contains both: `ours` if it already does. Conflicts are committed with markers."""
        if self.contains(ours, theirs):
            return Merge(ours, ())
        options = ("--write-tree", "--name-only", "--no-messages", "-z")
        done = self.git.attempt("merge-tree", *options, ours, theirs)
        if done.returncode > 1 or not done.stdout:
            raise failure("merge-tree", done.returncode, done.stderr)
        tree, *conflicts = split(done.stdout)
        return Merge(self.commit(tree, [ours, theirs], message), tuple(conflicts))
