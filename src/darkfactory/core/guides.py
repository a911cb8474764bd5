"""What counts as documentation, and the guides that a repository keeps for coding agents."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from darkfactory.core.agent_settings import settings_among
from darkfactory.core.config import Config
from darkfactory.core.markup import one_line
from darkfactory.core.patterns import matching

GUIDES = ("CLAUDE.md", "AGENTS.md")
RULES_AND_SKILLS = ("**/.claude/rules/**/*.md", "**/.claude/skills/**/*.md", "**/.agents/skills/**/*.md")
IMPORT = re.compile(r"(?<!\S)@((?:[\w.-]+/)*[\w.-]*\w\.\w+)")
_SHORTEST_RULE = 40


def documentation_patterns(config: Config) -> tuple[str, ...]:
    """The repository's own come last, so that `!AGENTS.md` can take a guide out."""
    return (*GUIDES, *RULES_AND_SKILLS, *config.docs)


def documentation(config: Config, paths: Iterable[str]) -> list[str]:
    pages = matching(documentation_patterns(config), paths)
    settings = set(settings_among(pages))
    return [path for path in pages if path not in settings]


def guides_among(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if posixpath.basename(path) in GUIDES]


def lacks_guide(config: Config, files: Iterable[str]) -> bool:
    return config.create_guide and bool(documentation(config, GUIDES)) and not guides_among(files)


def beside(page: str, path: str) -> str:
    """Where `path` leads from the folder of `page`."""
    return posixpath.normpath(posixpath.join(posixpath.dirname(page), path))


def included(guide: str, text: str, files: Collection[str]) -> list[str]:
    """The files that a guide imports, or that it links to: git keeps a symlink's target as its text."""
    paths = (beside(guide, name) for name in (text.strip(), *IMPORT.findall(text)))
    return [path for path in dict.fromkeys(paths) if path in files]


def arrangement(files: Collection[str], links: Mapping[str, str], read: Callable[[str], str]) -> list[str]:
    """Which guide holds the text, where one stands for another."""
    lines = []
    for guide in guides_among(files):
        twin = beside(guide, "AGENTS.md")
        if guide in links:
            lines.append(f"{guide} is a symlink to {links[guide]}. Write there, and keep the link.")
        elif imported := included(guide, read(guide), files):
            lines.append(f"{guide} imports {', '.join(imported)}. Keep that, and repeat nothing from there.")
        elif twin != guide and twin in files and read(twin) == read(guide):
            lines.append(f"{guide} and {twin} are copies. Keep them the same.")
    return lines


def repetitions(before: Mapping[str, str], after: Mapping[str, str]) -> Iterator[str]:
    """New lines that an agent would read twice, given the text of each guide by its path."""
    old, new = ({path: _rules(text) for path, text in texts.items()} for texts in (before, after))
    for guide, rules in new.items():
        loaded = included(guide, after[guide], after)
        for other, others in new.items():
            above = posixpath.dirname(other) in folders_above(guide)[:-1]
            if above or (other in loaded and other != guide):
                known = old.get(guide, set()) & old.get(other, set())
                yield from (f"{guide} repeats {other}: {rule}" for rule in sorted(rules & others - known))


def folders_above(path: str) -> list[str]:
    """From the root, which is empty, to the one that holds it."""
    parts = path.split("/")
    return ["/".join(parts[:depth]) for depth in range(len(parts))]


def _rules(text: str) -> set[str]:
    lines = (one_line(line).lstrip("-*+ ") for line in text.splitlines())
    return {line for line in lines if len(line) >= _SHORTEST_RULE and line[0] not in "#|<"}
