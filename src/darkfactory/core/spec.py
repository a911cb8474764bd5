"""The spec: what a person approves and every agent works from."""

from collections.abc import Iterable
from difflib import unified_diff

from darkfactory.core.contract import Contract

BASELINE = "As-Is Baseline"
REQUIREMENTS = "Functional Requirements"
CRITERIA = "Acceptance Criteria"
OPEN_ITEMS = "Open Items"
DECISIONS = "Decisions"
PREAMBLE = "The text under the title"
SECTIONS = ("Goal", BASELINE, "Scope", "Non-Goals", REQUIREMENTS, CRITERIA, "Guardrails", "UAT", OPEN_ITEMS)


def in_order(names: Iterable[str]) -> list[str]:
    """Our sections, then any others by name, so that no store's key order can change a spec."""
    known = (*SECTIONS, DECISIONS)
    return sorted(names, key=lambda name: (known.index(name) if name in known else len(known), name))


class Item(Contract):
    id: str
    """Such as FR-1 or AC-1."""
    text: str
    covers: tuple[str, ...] = ()
    """The requirements that a criterion names, as in `AC-1 (FR-1, FR-2): Given ...`."""


class Spec(Contract):
    title: str
    sections: dict[str, str]
    """Section name to normalised Markdown. Sections that are not ours are kept too."""
    requirements: tuple[Item, ...]
    criteria: tuple[Item, ...]
    open_items: tuple[str, ...]
    preamble: str = ""
    """Markdown between the title and the first section."""

    @property
    def items(self) -> dict[str, Item]:
        return {item.id: item for item in self.requirements + self.criteria}

    def unchanged_since(self, earlier: "Spec") -> set[str]:
        """The criteria that read as they did, as do the requirements that they name."""
        now, then = self.items, earlier.items
        same = {name for name in now.keys() & then.keys() if now[name].text == then[name].text}
        return {
            item.id
            for item in self.criteria
            if item.id in same and same.issuperset(item.covers + then[item.id].covers)
        }

    def changes_since(self, earlier: "Spec") -> str:
        """As a unified diff, without its header."""
        lines = unified_diff(earlier.markdown.splitlines(), self.markdown.splitlines(), n=1, lineterm="")
        return "\n".join(list(lines)[2:])

    @property
    def markdown(self) -> str:
        return self.markdown_without()

    def markdown_without(self, *section_names: str) -> str:
        blocks = [f"# {self.title}", self.preamble]
        for name in in_order(self.sections.keys() - section_names):
            blocks += [f"## {name}", self.sections[name]]
        return "\n\n".join(filter(None, blocks)) + "\n"
