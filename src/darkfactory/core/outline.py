"""The parts of a person's document, each of which the spec must account for."""

import re
from itertools import pairwise

from darkfactory.core.markdown import tokens_of

MOST_PARTS = 80
_SCENARIO = re.compile(r"^\s*(Scenario(?: Outline)?:.+)$", re.MULTILINE)


def outline(document: str) -> list[str]:
    """Its headings, as deep as stays within `MOST_PARTS`, and its Gherkin scenarios."""
    pairs = pairwise(tokens_of(document))
    headings = [(int(token.tag[1]), text.content) for token, text in pairs if token.type == "heading_open"]
    depths = [depth for depth in range(1, 7) if sum(level <= depth for level, _ in headings) <= MOST_PARTS]
    chosen = [text for level, text in headings if level <= max(depths, default=1)]
    parts = (" ".join(text.split())[:120] for text in [*chosen, *_SCENARIO.findall(document)])
    return list(dict.fromkeys(filter(None, parts)))
