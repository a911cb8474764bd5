"""The forge that needs only git: a repository on this machine, or at any git URL."""

import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

from darkfactory.adapters.forge.outcomes import Base, BaseMoved, Blocked, Landed, Moved
from darkfactory.adapters.forge.personal import PersonalRepository
from darkfactory.adapters.forge.relevance import relevance
from darkfactory.adapters.forge.remote import BRANCHES, advertised, push
from darkfactory.adapters.git.clone import Clone
from darkfactory.adapters.git.command import OPERATOR, Git, listed, printable, ref_safe
from darkfactory.adapters.git.repository import Repository
from darkfactory.core.errors import Failure, InputError


class LocalForge:
    def __init__(self, source: str, clones: Path, reader: Git = OPERATOR, writer: Git = OPERATOR) -> None:
        """`source` is as `locate` returns it."""
        self.source, self._reader, self._writer = source, reader, writer
        self.repo = source
        """How a run names it."""
        self.name = printable(re.split("[/:]", source.removesuffix(".git").rstrip("/"))[-1])
        digest = hashlib.sha256(os.fsencode(source)).hexdigest()[:16]
        self.clone = Clone(clones / f"{re.sub('[^A-Za-z0-9_-]', '_', self.name)[:40]}-{digest}.git", reader)
        self._local = PersonalRepository(Path(source), self.clone) if source.startswith("/") else None

    def resolve(self, branch: str | None) -> Base:
        """The head of `branch`, or of the current or default one."""
        refs, current = advertised(self.source, "HEAD", f"{BRANCHES}*", git=self._reader)
        heads = {
            ref.removeprefix(BRANCHES): commit for ref, commit in refs.items() if ref.startswith(BRANCHES)
        }
        if not refs:
            raise InputError(f"{self.name} has no commits yet. Make a first commit, then try again.")
        if branch is None and "HEAD" not in refs and len(heads) == 1:
            [current] = heads  # a bare repository often names a default branch that nobody pushed
        chosen = current if branch is None else branch
        if chosen is None or chosen not in heads:
            if chosen is not None:
                problem = f"has no branch {chosen!r}"
            elif "HEAD" in refs:
                problem = "is not on a branch (detached HEAD)"
            else:
                problem = "has no commits on its current branch"
            fix = f"Choose one with --base: {listed(heads)}" if heads else "Run `git switch -c NAME` there"
            raise InputError(f"{self.name} {problem}. {fix}.")
        if len(heads[chosen]) != 40:
            raise InputError(f"{self.name} has SHA-256 object ids. Dark Factory needs a SHA-1 repository.")
        return Base(chosen, heads[chosen])

    def fetch(self, branch: str) -> str:
        head = self._fetch_ref(BRANCHES + branch)
        if head is None:
            raise Failure("configuration", self._missing(branch))
        return head

    def head(self, name: str) -> str | None:
        """Where a published ref is now. The commit has been fetched."""
        return self._fetch_ref(self._ref(name))

    def commit(self, tree: str, parents: list[str], message: str) -> str:
        return self.clone.commit(tree, parents, message)

    def fetch_commit(self, revision: str) -> str:
        """Bring in the commit that a person named by its id, branch or tag."""
        commit = self._local.find(revision) if self._local else self._find_remotely(revision)
        if commit is None:
            raise InputError(
                f"{self.name} has no commit or branch {revision!r}. Commit your work"
                f"{'' if self._local else ' and push it'}, then give its branch or id."
            )
        self.clone.fetch(self.source, commit)
        return commit

    def read(self, commit: str, path: str) -> bytes | None:
        return self._holder(commit).read(commit, path)

    def unsupported(self, commit: str) -> str | None:
        return self._holder(commit).unsupported(commit)

    def peek(self, words: Sequence[str], branch: str | None) -> float:
        """Relevance to `words`, from 0 to 1. A repository without that branch has none."""
        try:
            commit = self.resolve(branch).commit
        except InputError:
            return 0.0
        return relevance(self._holder(commit), commit, self.name, words)

    def refs(self) -> set[str]:
        """Every branch and published ref, as a person would give it to git."""
        self._require_present()
        try:
            refs, _ = advertised(self.source, f"{BRANCHES}*", "refs/darkfactory/*", git=self._reader)
        except Failure as error:
            check = "Check that it is still there, and that the factory may read it."
            raise Failure(error.cause, f"{printable(self.source)} cannot be read. {check} {error}") from None
        return {ref.removeprefix(BRANCHES) for ref in refs}

    def published_ref(self, name: str) -> str:
        """Where `name` is published, as a person would give it to git."""
        return self._ref(name).removeprefix(BRANCHES)

    def publish(self, name: str, commit: str, expected: str | None) -> None:
        """Move the ref from `expected` to `commit`. One that was deleted is made again."""
        ref = self._ref(name)
        head = self._head(ref)
        if head != commit and head in (expected, None):
            head = self._swap(ref, commit, head)
        if head is None:
            raise Failure("transient", f"{ref} was deleted while it was being published.")
        if head != commit:
            self.clone.fetch(self.source, head)
            raise Moved(head)

    def withdraw(self, name: str, expected: str) -> None:
        """Delete the ref, unless someone has moved it or has it checked out."""
        ref = self._ref(name)
        if self._head(ref) == expected and not (self._local and self._local.checked_out(ref)):
            self._swap(ref, None, expected)

    def land(self, branch: str, commit: str, expected_base: str) -> Landed | BaseMoved | Blocked:
        """Fast-forward `branch` from `expected_base` to `commit`."""
        if outcome := self._settled(branch, commit, expected_base):
            return outcome
        if not self.clone.contains(commit, expected_base):
            return Blocked(
                f"{commit[:12]} does not contain the head of {branch}. Merge {branch} into it first."
            )
        ref = BRANCHES + branch
        direct = self._landing_directly(ref)
        try:
            if direct is None:
                push(self.clone.through(self._writer), self.source, ref, commit, expected_base)
            elif reason := direct.obstacle(ref, expected_base, commit):
                return self._settled(branch, commit, expected_base) or Blocked(reason)
            else:
                direct.fast_forward(ref, expected_base, commit)
        except Failure as error:
            # Someone may have been quicker, or only the reply was lost.
            if outcome := self._settled(branch, commit, expected_base):
                return outcome
            if direct is None and error.cause == "transient":
                raise
            return Blocked(
                self.obstacle(branch, commit) or f"{self.name} refused to update {branch}. {error}"
            )
        return Landed(commit)

    def obstacle(self, branch: str, commit: str) -> str | None:
        """What would block `land` now. A server's refusal shows only when it is tried."""
        if self._local is None:
            return None
        ref = BRANCHES + branch
        head = self._head(ref)
        if head is None:
            return self._missing(branch)
        if head == commit or not self.clone.find(head) or not self.clone.contains(commit, head):
            return None  # `land` would report that it has landed, or that the base moved
        return self._local.obstacle(ref, head, commit)

    def _settled(self, branch: str, commit: str, expected_base: str) -> Landed | BaseMoved | Blocked | None:
        """The outcome of landing, if where the branch stands already decides it."""
        head = self._fetch_ref(BRANCHES + branch)
        if head is None:
            return Blocked(self._missing(branch))
        if self.clone.contains(head, commit):
            return Landed(commit)
        return BaseMoved(head) if head != expected_base else None

    @property
    def _working(self) -> PersonalRepository | None:
        """The source, if a person works in it. A bare one is a server: it is pushed to, under its rules."""
        self._require_present()
        return self._local if self._local and not self._local.bare else None

    def _require_present(self) -> None:
        if self._local and not any(os.path.lexists(f"{self.source}/{name}") for name in (".git", "HEAD")):
            problem = f"There is no repository at {printable(self.source)} any more."
            raise Failure("configuration", f"{problem} Put it back there, or cancel the run.")

    def _landing_directly(self, ref: str) -> PersonalRepository | None:
        return self._local if self._local and self._local.checked_out(ref) else self._working

    def _ref(self, name: str) -> str:
        return f"{'refs/' if self._working else BRANCHES}darkfactory/{ref_safe(name)}"

    def _head(self, ref: str) -> str | None:
        if "\0" in ref:
            return None
        if self._working:
            return self._working.head(ref)
        return advertised(self.source, ref, git=self._reader)[0].get(ref)

    def _fetch_ref(self, ref: str) -> str | None:
        if head := self._head(ref):
            self.clone.fetch(self.source, head)
        return head

    def _swap(self, ref: str, commit: str | None, expected: str | None) -> str | None:
        """Compare and swap; return where the ref is afterwards, whoever moved it."""
        try:
            if self._working:
                self._working.swap(ref, commit, expected)
            else:
                push(self.clone.through(self._writer), self.source, ref, commit, expected)
        except Failure:
            if (head := self._head(ref)) == expected:
                raise
            return head
        return commit

    def _holder(self, commit: str) -> Repository:
        if self._local and self._local.find(commit):
            return self._local
        self.clone.fetch(self.source, commit)
        return self.clone

    def _find_remotely(self, revision: str) -> str | None:
        refs, _ = advertised(self.source, git=self._reader)
        for ref in (revision, BRANCHES + revision, f"refs/tags/{revision}"):
            if ref in refs:
                return refs.get(f"{ref}^{{}}", refs[ref])
        if not re.fullmatch("[0-9a-fA-F]{4,40}", revision):
            return None
        self.clone.fetch(self.source, *{commit for ref, commit in refs.items() if ref.startswith(BRANCHES)})
        return self.clone.find(revision)

    def _missing(self, branch: str) -> str:
        return f"{self.name} has no branch {branch!r} any more. Create it again, or start a run on another."
