"""A person's own repository on this machine. Only `fast_forward` touches their files or index."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from darkfactory.adapters.forge.obstacles import in_the_way, locked, unfinished
from darkfactory.adapters.git.clone import TRANSFER_SECONDS, Clone
from darkfactory.adapters.git.command import Git, failure, join, split
from darkfactory.adapters.git.repository import Repository, revision
from darkfactory.core.errors import Failure

_ABSENT = "0" * 40


class PersonalRepository(Repository):
    def __init__(self, folder: Path, clone: Clone) -> None:
        super().__init__(_git_in(folder))
        self._clone = clone

    @cached_property
    def bare(self) -> bool:
        return self.git.line("rev-parse", "--is-bare-repository") == "true"

    def head(self, ref: str) -> str | None:
        listing = os.fsdecode(self.git.run("for-each-ref", "--format=%(refname) %(objectname)", "--", ref))
        return dict(line.split(" ") for line in listing.split("\n")[:-1]).get(ref)

    def swap(self, ref: str, commit: str | None, expected: str | None) -> None:
        """Set `ref` to `commit`, or delete it, only if it is at `expected`."""
        if commit:
            self._receive(commit)
        self.git.run("update-ref", "--no-deref", "--", ref, commit or _ABSENT, expected or _ABSENT)

    def checked_out(self, ref: str) -> list[Path]:
        """The work trees that have the branch checked out."""
        listing = os.fsdecode(self.git.run("worktree", "list", "--porcelain", "-z"))
        records = [record.split("\0") for record in listing.split("\0\0")]
        folders = [Path(lines[0].removeprefix("worktree ")) for lines in records if f"branch {ref}" in lines]
        # Git lists a main work tree under its git directory's name when the two lie apart.
        folders = [self.git.folder if folder == self._common_dir else folder for folder in folders]
        return [folder for folder in folders if (folder / ".git").exists()]

    def obstacle(self, ref: str, old: str, new: str) -> str | None:
        # A rebase detaches HEAD, so its branch does not look checked out.
        for git_dir in (self._common_dir, *self._common_dir.glob("worktrees/*")):
            if any(
                name.read_bytes().strip() == os.fsencode(ref) for name in git_dir.glob("rebase-*/head-name")
            ):
                return unfinished("rebase", self.git.folder if git_dir == self._common_dir else git_dir)
        if reason := locked(self._common_dir / f"{ref}.lock"):
            return reason
        match self.checked_out(ref):
            case []:
                return None
            case [folder]:
                return in_the_way(_unfiltered(folder), self._clone.entries(old), self._clone.entries(new))
            case folders:
                names = " and ".join(map(str, folders))
                return f"The branch is checked out in {names}. Switch all but one to another branch."

    def fast_forward(self, ref: str, old: str, new: str) -> None:
        """Move the branch from `old` to `new`, with the work tree that has it checked out.

        The files move first, under the branch's lock, so nobody can commit in between. After a crash
        there they are merely staged, and the next attempt moves the branch.
        """
        self._receive(new)
        folders = self.checked_out(ref)
        git = _unfiltered(folders[0]) if folders else self.git
        with _moving(git, ref, old, new):
            if self.checked_out(ref) != folders:
                raise Failure("transient", "The checked-out branch changed during the merge.")
            if folders:
                git.run("update-index", "-q", "--ignore-submodules", "--refresh", ok=(0, 1))
                git.run("read-tree", "-m", "-u", old, new)

    @cached_property
    def _common_dir(self) -> Path:
        return Path(self.git.line("rev-parse", "--path-format=absolute", "--git-common-dir"))

    def _receive(self, commit: str) -> None:
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-prune")
        source = str(self._clone.path)
        self.git.run("fetch", *options, "--", source, revision(commit), seconds=TRANSFER_SECONDS)


def _git_in(folder: Path) -> Git:
    # If the repository is deleted, git must not settle for one that encloses it.
    return Git(folder, personal=True).using(GIT_CEILING_DIRECTORIES=folder.parent)


def _unfiltered(folder: Path) -> Git:
    """Git for a work tree, where a committed .gitattributes cannot start the person's filter programs."""
    git = _git_in(folder)
    pattern = r"^filter\..*\.(clean|smudge|process|required)$"
    keys = split(git.run("config", "--name-only", "-z", "--get-regexp", pattern, ok=(0, 1)))
    return replace(git, settings=dict.fromkeys(keys, ""))


@contextmanager
def _moving(git: Git, ref: str, old: str, new: str) -> Iterator[None]:
    """Lock `ref` at `old`, and move it to `new` if the block succeeds. If we die, git lets go."""
    with git.start("update-ref", "-m", "darkfactory: fast-forward", "-z", "--stdin") as update:
        assert update.stdin and update.stdout
        update.stdin.write(join(["start", f"update {ref}", new, old, "prepare"]))
        update.stdin.flush()
        prepared = b"prepare: ok\n" in update.stdout
        if prepared:
            yield
        _, complaint = update.communicate(join(["commit"]) if prepared else None)
        if update.returncode or not prepared:
            raise failure("update-ref", update.returncode, complaint)
