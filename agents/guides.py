"""A repository's own instructions for coding agents, as a brief quotes them."""

import posixpath
from collections.abc import Collection, Mapping

from darkfactory.agents.reading import Tree, lines_of
from darkfactory.core.guides import guides_among, included

GUIDE_CHARACTERS = 60_000


def guides(tree: Tree, paths: Collection[str] | None = None) -> str:
    """The root guides, and the nested ones that apply to `paths` (all of them, for None)."""
    files = tree.files()
    found = guides_among(files)
    shown: dict[str, str] = {}
    others, more = [], list[str]()
    for guide in sorted(found, key=lambda path: (path.count("/"), path)):
        folder = guide.removesuffix(posixpath.basename(guide))
        applies = paths is None or not folder or any(f"{path}/".startswith(folder) for path in paths)
        text = "\n".join(lines_of(tree.read(guide) or b"")) if applies else ""
        if not applies or sum(map(len, shown.values())) + len(text) > GUIDE_CHARACTERS:
            others.append(guide)
        else:
            shown[guide] = "" if text in shown.values() and not folder else text
            more += [path for path in included(guide, text, files) if path not in found]
    for path in dict.fromkeys(more):
        text = "\n".join(lines_of(tree.read(path) or b""))
        if sum(map(len, shown.values())) + len(text) <= GUIDE_CHARACTERS:
            shown[path] = text
    return "\n\n".join([*_quoted(shown), *(f"Read {path} before you touch its folder." for path in others)])


def _quoted(files: Mapping[str, str]) -> list[str]:
    return [f"--- {path}\n{text}" for path, text in files.items() if text]
