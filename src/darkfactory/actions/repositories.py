"""The requirements agent's view of a run's repositories. One is cloned only when it is first read."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from darkfactory.actions.settings import Home
from darkfactory.adapters.git.repository import Matches
from darkfactory.agents.reading import CommitTree
from darkfactory.agents.tools import Refused
from darkfactory.core.facts import Source


def open_source(home: Home, source: Source) -> CommitTree:
    clone = home.forge(source.repo).clone
    clone.fetch(source.repo, source.commit)
    return CommitTree(clone, source.commit)


class Forest:
    """Several repositories as one tree, each in a folder of its name."""

    def __init__(self, home: Home, sources: Sequence[Source]) -> None:
        self._home = home
        self._sources = {source.name: source for source in sources}
        self._trees: dict[str, CommitTree] = {}

    def files(self, folder: str = "") -> Collection[str]:
        name, tree, _ = self._enter(folder)
        return [f"{name}/{path}" for path in tree.files()]

    def read(self, path: str) -> bytes | None:
        _, tree, inner = self._enter(path)
        return tree.read(inner)

    def search(self, pattern: str, path: str, ignore_case: bool) -> Matches:
        name, tree, inner = self._enter(path)
        found = tree.search(pattern, inner, ignore_case)
        return replace(found, lines=[f"{name}/{line}" for line in found.lines])

    def _enter(self, path: str) -> tuple[str, CommitTree, str]:
        name, _, inner = path.partition("/")
        if name not in self._sources:
            raise Refused(f"Start the path with a repository's name: {', '.join(self._sources)}.")
        if name not in self._trees:
            self._trees[name] = open_source(self._home, self._sources[name])
        return name, self._trees[name], inner
