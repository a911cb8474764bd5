"""Carrying commits between clones as git bundles, each of which holds only what is new in its commit."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from darkfactory.adapters.git.clone import TRANSFER_SECONDS, Clone
from darkfactory.adapters.git.repository import revision
from darkfactory.adapters.objects import Objects
from darkfactory.core.errors import Failure


class Bundles:
    """A bundle is named by its commit, so no writer can replace newer work with older."""

    def __init__(self, store: Objects, folder: str, clone: Clone, source: str) -> None:
        """`source` is the repository that has the base commits."""
        self._store, self._folder, self._clone, self._source = store, folder, clone, source

    def put(self, commit: str, base: str) -> None:
        clone = self._clone
        if clone.contains(base, commit) or self._exists(commit):
            return
        parents = clone.git.line("rev-parse", f"{revision(commit)}^@").split()
        known = [base, *(parent for parent in parents if parent != base and self._exists(parent))]
        clone.keep(commit, commit)
        with tempfile.TemporaryDirectory() as scratch:
            file, contents = Path(scratch, "bundle"), [f"refs/kept/{commit}", "--not", *known]
            clone.git.run("bundle", "create", "--quiet", str(file), *contents, seconds=TRANSFER_SECONDS)
            with file.open("rb") as content:
                self._store.put(self._name(commit), content)

    def fetch(self, *commits: str) -> None:
        """Bring in `commits` and all that they build on, unless they are here."""
        if self._clone.has(*commits):
            return
        # Not recursive: each of a long conversation's checkpoints builds on the one before.
        wanted = list(reversed(commits))
        with tempfile.TemporaryDirectory() as scratch:
            while wanted:
                file = Path(scratch, commit := wanted.pop())
                if file.exists():
                    self._unbundle(commit, file)
                elif self._clone.has(commit):
                    continue
                elif self._download(commit, file):
                    # One without a bundle of its own may yet arrive in another's, so it comes last.
                    wanted += [commit, *sorted(_prerequisites(file), key=self._exists)]
                else:
                    file.unlink()
                    self._fetch_from_source(commit)

    def keep_only(self, commits: Iterable[str]) -> None:
        self._store.prune(self._folder, {Path(self._name(commit)).name for commit in commits})

    def _download(self, commit: str, file: Path) -> bool:
        with file.open("wb") as target:
            return self._store.download(self._name(commit), target)

    def _unbundle(self, commit: str, file: Path) -> None:
        done = self._clone.git.attempt("bundle", "unbundle", str(file), seconds=TRANSFER_SECONDS)
        if done.returncode or not self._clone.has(commit):
            raise Failure("configuration", f"{self._place(commit)} is damaged. Restore it from a backup.")
        self._clone.keep(commit, commit)

    def _fetch_from_source(self, commit: str) -> None:
        try:
            self._clone.fetch(self._source, commit)
        except Failure as failure:
            problem = f"There is no {self._place(commit)}, and the repository did not give that commit"
            raise Failure(failure.cause, f"{problem}: {failure}") from None

    def _exists(self, commit: str) -> bool:
        return self._store.exists(self._name(commit))

    def _name(self, commit: str) -> str:
        return f"{self._folder}/{commit}.bundle"

    def _place(self, commit: str) -> str:
        return f"{self._store.location}/{self._name(commit)}"


def _prerequisites(bundle: Path) -> list[str]:
    found = []
    with bundle.open("rb") as lines:
        while (line := lines.readline()).strip():
            if line.startswith(b"-") and line[1:41].isalnum():
                found.append(line[1:41].decode())
    return found
