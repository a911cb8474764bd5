"""Reading the manual's pages, to try what they say."""

import re
import shlex
from pathlib import Path

from markdown_it import MarkdownIt

CHECKOUT = Path(__file__).parents[2]
PAGES = [*sorted(CHECKOUT.glob("*.md")), *sorted((CHECKOUT / "docs").rglob("*.md"))]
_COMMAND = re.compile(r"(?:^|\s)(?:\.venv/bin/)?darkfactory( [a-z-].*)")


def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def blocks_in(page, language=None):
    blocks = [token for token in _tokens(page) if token.type in ("fence", "code_block")]
    return [block.content for block in blocks if language in (None, block.info)]


def spans_in(page):
    inner = [child for token in _tokens(page) for child in token.children or ()]
    return [child.content for child in inner if child.type == "code_inline"]


def lines_in(page):
    return [line for block in blocks_in(page) for line in block.splitlines()]


def commands_among(texts):
    """The words after each `darkfactory`."""
    return [shlex.split(found[1], comments=True) for text in texts if (found := _COMMAND.search(text))]


def commands_in(page):
    """Those that stand on a line of their own."""
    return commands_among(lines_in(page))
