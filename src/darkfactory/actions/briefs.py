"""The pieces from which an agent's first message is built."""

from collections.abc import Collection

from darkfactory.agents.guides import guides
from darkfactory.agents.reading import CommitTree, Tree, listing, numbered, relative
from darkfactory.agents.tools import Refused
from darkfactory.core.results import Task

PRELOADED = 30_000
"""Characters of likely files that go into a brief, which saves the turn that would read them."""


def brief(**parts: str) -> str:
    """Each part that has content, between tags that the content cannot close."""
    tagged = []
    for name, text in parts.items():
        if body := text.strip().replace(f"</{name}>", f"<\\/{name}>"):
            tagged.append(f"<{name}>\n{body}\n</{name}>")
    return "\n\n".join(tagged)


def task_text(task: Task) -> str:
    lists = {
        "Criteria": task.criteria,
        "Not in this task": task.non_goals,
        "Likely files": task.files,
        "Tests": task.tests,
        "Verify commands": task.verify,
        "Must exist afterwards": task.artifacts,
        "Guardrails": task.guardrails,
    }
    listed = ["\n- ".join([f"{name}:", *items]) for name, items in lists.items() if items]
    return "\n".join([task.title, task.goal, *listed])


def surroundings(base: CommitTree, tree: Tree, paths: Collection[str] | None = None) -> dict[str, str]:
    """Guides come from the base commit, so that no change can rewrite its own instructions."""
    return {"guides": guides(base, paths) or "None.", "files": listing(tree.files())}


def preload(tree: Tree, paths: Collection[str]) -> str:
    shown: list[str] = []
    for path in paths:
        try:
            content = tree.read(relative(path))
        except Refused:
            continue
        if content and sum(map(len, shown)) + len(content) <= PRELOADED:
            shown.append(f"--- {path}\n{numbered(content)}")
    return "\n\n".join(shown)
