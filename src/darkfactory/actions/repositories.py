"""The requirements agent's view of a run's repositories. One is cloned only when it is first read."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from darkfactory.actions.briefs import brief
from darkfactory.actions.home import Home
from darkfactory.adapters.git.search import Matches
from darkfactory.agents.guides import guides
from darkfactory.agents.reading import CommitTree, Tree, lines_of, relative
from darkfactory.agents.tools import Refused, Tool
from darkfactory.core.config import CONFIG_FILE
from darkfactory.core.errors import Failure
from darkfactory.core.sources import Source


def open_source(home: Home, source: Source) -> CommitTree:
    forge = home.forge(source.repo)
    forge.clone.fetch(forge.source, source.commit)
    return CommitTree(forge.clone, source.commit)


def line_count(tree: Tree, path: str) -> int | None:
    try:
        content = tree.read(relative(path))
    except Refused:
        return None
    return None if content is None else len(lines_of(content))


class Forest:
    """Several repositories as one tree, each in a folder of its name."""

    def __init__(self, home: Home, sources: Sequence[Source], briefed: Source) -> None:
        self._home = home
        self._sources = {source.name: source for source in sources}
        self._trees = {briefed.name: open_source(home, briefed)}
        self._briefed = briefed.name
        self._introduced = {briefed.name}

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

    def introducing(self, tool: Tool[Any]) -> Tool[Any]:
        """The tool, with a repository's guides ahead of the first thing that is read from it."""

        def run(asked: Any) -> str:
            output = tool.run(asked)
            return "\n\n".join(filter(None, [self.introductions(), str(output)]))

        return replace(tool, run=run)

    def introductions(self, *, again: bool = False) -> str:
        """For the repositories that have been opened, besides the one in the brief."""
        known = {self._briefed} if again else self._introduced
        texts = [self._introduction(name) for name in self._trees if name not in known]
        self._introduced = set(self._trees)
        return "\n\n".join(texts)

    def _introduction(self, name: str) -> str:
        tree = self._trees[name]
        own = CONFIG_FILE in tree.files()
        configuration = (
            f"Fixed by its {CONFIG_FILE}." if own else "None: propose one if your spec changes it."
        )
        return brief(repository=name, guides=guides(tree), configuration=configuration)

    def _enter(self, path: str) -> tuple[str, CommitTree, str]:
        name, _, inner = path.partition("/")
        if name not in self._sources:
            raise Refused(f"Start the path with a repository's name: {', '.join(self._sources)}.")
        if name not in self._trees:
            try:
                self._trees[name] = open_source(self._home, self._sources[name])
            except Failure as failure:
                if failure.cause == "transient":
                    raise
                raise Refused(f"{name} cannot be read: {failure}") from None
        return name, self._trees[name], inner
