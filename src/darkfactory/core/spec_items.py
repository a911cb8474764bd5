"""Requirements and criteria: found in the shapes that people write, kept as `- AC-1 (FR-1): text`."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from darkfactory.core import markdown
from darkfactory.core.markdown import LISTS, Node
from darkfactory.core.markup import one_line
from darkfactory.core.spec import CRITERIA, DECISIONS, OPEN_ITEMS, PREAMBLE, REQUIREMENTS, Item, Spec

PREFIXES = {REQUIREMENTS: "FR", CRITERIA: "AC"}
FORMS = {
    REQUIREMENTS: "- FR-1: The system ...",
    CRITERIA: "- AC-1 (FR-1, FR-2): Given ..., when ..., then ...",
}

_NUMBER = r"[- \u2010-\u2013]?(\d+(?:\.\d+)*[a-z]?)(?![a-z0-9])"
_REQUIREMENT = re.compile("FR" + _NUMBER, re.IGNORECASE)
_ID = re.compile(rf"\[?(FR|AC){_NUMBER}\]?", re.IGNORECASE)
_EMPHASIS = re.compile(r"\A(\*{1,3}|_{1,3}|`)(.+?)\1")
_BRACKETS = re.compile(r"\s*[(\[\uff08]([^()\[\]\uff09]*)[)\]\uff09](?!\()")
_CONNECTIVES = re.compile(r"(?:covers|and|und|et|[ye\s,;:&+/*_`\u3001\uff0c])*", re.IGNORECASE)
_SEPARATOR = re.compile(r"[ \t]*(?:[:\uff1a\u2013\u2014]|[-.)](?!\S))")
_DEFINITION = re.compile(r"\b((?:FR|AC)-\d+(?:\.\d+)*[a-z]?)[*_]* ?(?:\([^()]*\))?[*_]*:")


class _Block(NamedTuple):
    kind: Literal["bullet", "heading", "label", "text"]
    text: str


def read_item(text: str, prefix: str) -> Item | None:
    """The item that `text` defines; None if it only mentions one, or has no id."""
    text = _EMPHASIS.sub(r"\2", text)
    head = _ID.match(text)
    if not head or head[1].upper() != prefix:
        return None
    rest, covers = text[head.end() :], None
    if prefix == "AC" and (brackets := _BRACKETS.match(rest)) and (covers := _covered(brackets[1])):
        rest = rest[brackets.end() :]
    if separator := _SEPARATOR.match(rest):
        rest = rest[separator.end() :]
    elif not covers and (rest[:1].strip() or rest.lstrip()[:1].islower()):
        return None
    return Item(id=f"{prefix}-{head[2].lower()}", text=rest.strip(), covers=covers or ())


def _covered(text: str) -> tuple[str, ...]:
    """The requirements that `text` lists, if it says nothing else."""
    if not _CONNECTIVES.fullmatch(_REQUIREMENT.sub("", text)):
        return ()
    return tuple(dict.fromkeys(f"FR-{number.lower()}" for number in _REQUIREMENT.findall(text)))


def starts_item(line: str, prefix: str, *, in_list: bool) -> bool:
    """Whether a line inside a paragraph begins the next item, rather than wraps onto a mention of one."""
    item = read_item(line, prefix)
    return item is not None and bool(_DEFINITION.match(line.lstrip("*_")) or (item.text and not in_list))


def items_in(body: str, prefix: str) -> tuple[Item, ...]:
    found = (read_item(text, prefix) for text in markdown.list_items(markdown.parse(body)))
    return tuple(item for item in found if item)


def as_list(nodes: Sequence[Node], prefix: str) -> str:
    """The section with each item as one bullet. An item in a heading or paragraph owns what follows it."""
    entries: list[tuple[Item | None, list[str]]] = []
    owning = False
    for kind, text in _flatten(nodes, prefix):
        if item := read_item(text, prefix):
            entries.append((item, []))
            owning = kind != "bullet"
            continue
        shown = {"bullet": markdown.bullet(text), "heading": f"### {text}"}.get(kind, text)
        owning = owning and kind in ("bullet", "text")
        if owning:
            entries[-1][1].append(shown)
        else:
            entries.append((None, [shown]))
    return markdown.join(_written(item, blocks) if item else blocks[0] for item, blocks in entries)


def _written(item: Item, following: list[str]) -> str:
    head = f"{item.id} ({', '.join(item.covers)}):" if item.covers else f"{item.id}:"
    text = markdown.join([item.text, *following], nested=True)
    starts_a_block = re.match(r"- |\d+\. |```|~~~|[>|] ", text)
    blocks = [head, text] if starts_a_block else [f"{head} {text}".rstrip()]
    return markdown.bullet(markdown.join(blocks, nested=True))


def _flatten(nodes: Sequence[Node], prefix: str) -> Iterator[_Block]:
    for node in nodes:
        if node.type in LISTS:
            for entry in node.children:
                yield from _flatten_entry(entry, prefix)
        elif node.type == "table" and _holds_item(node, prefix):
            yield from _rows(node, prefix)
        elif node.type == "heading":
            yield _Block("heading", markdown.words(node))
        else:
            yield _Block("text", markdown.render(node))


def _flatten_entry(entry: Node, prefix: str) -> Iterator[_Block]:
    if any(_holds_item(child, prefix) for child in entry.children[1:]):
        yield _Block("label", markdown.render(entry.children[0]))
        yield from _flatten(entry.children[1:], prefix)
    else:
        yield _Block("bullet", markdown.render(entry))


def _holds_item(node: Node, prefix: str) -> bool:
    return any(part.type == "inline" and read_item(part.content, prefix) for part in node.walk())


def _rows(table: Node, prefix: str) -> Iterator[_Block]:
    header, *rows = (
        [markdown.words(cell) for cell in row.children] for part in table.children for row in part.children
    )
    for first, *cells in rows:
        covers = next((cell for cell in cells if prefix == "AC" and _covered(cell)), None)
        said = [
            (title, cell) for title, cell in zip(header[1:], cells, strict=True) if cell not in ("", covers)
        ]
        text = said[0][1] if len(said) == 1 else "; ".join(f"{title}: {cell}" for title, cell in said)
        yield _Block("bullet", f"{first} ({covers}): {text}" if covers else f"{first}: {text}")


def uncounted(spec: Spec) -> list[str]:
    """What reads as a requirement or a criterion, yet is not among the spec's items."""
    found = []
    for name, prefix in PREFIXES.items():
        blocks = markdown.parse(spec.sections.get(name, ""))
        paragraphs = (markdown.words(block) for block in blocks if block.type == "paragraph")
        scenarios = [text for text in paragraphs if re.match(r"[*_]*Given\b", text)]
        found += [
            f'{name}: "{excerpt(text)}" has no id. Write it as `{FORMS[name]}`, or indent it under its item.'
            for text in markdown.list_items(blocks) + scenarios
            if not read_item(text, prefix)
        ]
    known = spec.items.keys()
    for name, body in {PREAMBLE: spec.preamble, **spec.sections}.items():
        if name not in (OPEN_ITEMS, DECISIONS) and set(_DEFINITION.findall(body)) - known:
            defined = _DEFINITION.findall("\n".join(map(markdown.prose, markdown.passages(body))))
            found += [
                f"{name}: {stray} is not an item of the spec. Give it a list item of its own under "
                f"{REQUIREMENTS if stray.startswith('FR') else CRITERIA}, or remove it."
                for stray in dict.fromkeys(defined)
                if stray not in known
            ]
    return found


def excerpt(text: str) -> str:
    line = one_line(text[:200])
    return line if len(line) <= 70 else line[:69] + "…"
