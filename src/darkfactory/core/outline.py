"""The parts of a person's document, each of which the spec must account for."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from darkfactory.core.markdown import lines_of, tokens_of
from darkfactory.core.spec_items import excerpt

ITEMISED = 150
"""Up to this many parts, every list item and table row is one, whatever its language."""

_SCENARIO = re.compile(r"\s*(?:Scenario(?: Outline)?|Szenario|Scénario|Escenario|Cenário) ?:")
_ABOUT_CRITERIA = re.compile(r"accept|a[ck]z?ept|[ck]rit[eèé]r|validation|definition of done", re.IGNORECASE)
_CRITERION = re.compile(r"\A(?:\[[ xX]\]|\W*[A-Z]{2,}-\d|\W*(?i:given)\b)")
_HEADING_DEPTH = 3


class _Part(NamedTuple):
    line: int
    text: str
    essential: bool


def outline(document: str) -> dict[int, str]:
    """The first words of each part, by line. In a long document, only the main headings and the criteria."""
    parts = sorted([*_blocks(document), *_scenarios(document)])
    kept = (part for part in parts if part.text and (part.essential or len(parts) <= ITEMISED))
    return {part.line: excerpt(part.text) for part in kept}


def _blocks(document: str) -> Iterator[_Part]:
    tokens, lines = tokens_of(document), lines_of(document)
    headings: dict[int, str] = {}
    for index, token in enumerate(tokens):
        line = token.map[0] if token.map else 0
        if token.type == "heading_open":
            level, text = int(token.tag[1]), tokens[index + 1].content
            headings = {depth: above for depth, above in headings.items() if depth < level} | {level: text}
            yield _Part(line + 1, text, level <= _HEADING_DEPTH)
            continue
        if token.type == "list_item_open":
            text, outermost = tokens[index + 2].content, token.level == 1
        elif token.type == "tr_open" and tokens[index + 1].type == "td_open":
            text, outermost = lines[line].strip("| "), True
        else:
            continue
        marked = bool(_CRITERION.match(text))
        if outermost or marked:
            yield _Part(line + 1, text, marked or any(map(_ABOUT_CRITERIA.search, headings.values())))


def _scenarios(document: str) -> Iterator[_Part]:
    lines = enumerate(lines_of(document), 1)
    return (_Part(number, line, True) for number, line in lines if _SCENARIO.match(line))
