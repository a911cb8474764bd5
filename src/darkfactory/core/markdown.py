"""One way of writing Markdown's blocks. The words inside them stay as their author typed them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from types import SimpleNamespace

from markdown_it import MarkdownIt
from markdown_it.token import Token
from mdformat.plugins import PARSER_EXTENSIONS
from mdformat.renderer import DEFAULT_RENDERERS, MDRenderer, RenderContext, RenderTreeNode

from darkfactory.core.markup import one_line

Node = RenderTreeNode
LISTS = ("bullet_list", "ordered_list")

# Link definitions stay paragraphs: the parser would otherwise take them out of the document.
_BLOCKS = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table").disable(["inline", "reference"])
_INLINE = MarkdownIt("commonmark")
_CHECKBOX = re.compile(r"\A(?:\[[ xX]\]\s+)+")
_LINK_DEFINITION = re.compile(r"\[[^\]]+\]:\s")
_COMMENT = re.compile(r"\s*<!--(?:(?!-->).)*-->\s*", re.DOTALL)


def lines_of(text: str) -> list[str]:
    """Lines as the parser counts them."""
    return re.split(r"\r\n|\r|\n", text)


def tokens_of(text: str) -> list[Token]:
    return _BLOCKS.parse(text + "\n")


def is_comment(token: Token) -> bool:
    return token.type == "html_block" and bool(_COMMENT.fullmatch(token.content))


def parse(text: str) -> list[Node]:
    """The top-level blocks, less comments and rules, with checkboxes, bullets and heading levels evened."""
    tokens = [token for token in tokens_of(text) if token.type != "hr" and not is_comment(token)]
    levels = sorted({token.tag for token in tokens if token.type == "heading_open"})
    kept: list[Token] = []
    for token in tokens:
        if token.type == "heading_open":
            # Levels one and two belong to the title and the sections.
            token.markup = "#" * min(3 + levels.index(token.tag), 6)
        elif token.type == "fence":
            # No renderer shows what follows the language, so it becomes the block's first line.
            token.info, _, unseen = token.info.strip().partition(" ")
            token.content = f"{unseen}\n{token.content}" if unseen else token.content
        elif token.type == "paragraph_open":
            token.hidden = True  # which is how the parser marks a list without blank lines
        elif token.type == "inline" and len(kept) > 1 and kept[-2].type == "list_item_open":
            token.content = _CHECKBOX.sub("", token.content)
        elif token.type.endswith("_list_open") and kept and kept[-1].type == token.type[:-4] + "close":
            kept.pop()
            continue
        kept.append(token)
    blocks = Node(kept).children
    for block in blocks:
        block.parent = None  # the renderer searches a list's siblings, which is quadratic in a long section
    return blocks


def render(node: Node) -> str:
    return MDRenderer().render_tree(node, _OPTIONS, {}, finalize=False)


def words(node: Node) -> str:
    """The Markdown inside a paragraph, heading or table cell, on one line."""
    return one_line(node.children[0].content)


def join(blocks: Iterable[str], *, nested: bool = False) -> str:
    """Blocks in a row. Bullets stay together, and `nested` ones follow their item's text at once."""
    parts: list[str] = []
    for block in filter(None, blocks):
        if parts:
            in_a_list = parts[-1].startswith("- ") and block.startswith("- ")
            parts.append("\n" if in_a_list or (nested and block.startswith(("- ", "1. "))) else "\n\n")
        parts.append(block)
    return "".join(parts)


def bullet(text: str) -> str:
    return "- " + re.sub(r"\n(?=[^\n])", "\n  ", text) if text else ""


def list_items(blocks: Sequence[Node]) -> list[str]:
    """The Markdown of each outermost list item."""
    return [render(item) for block in blocks if block.type in LISTS for item in block.children]


def passages(text: str) -> Iterator[str]:
    """The Markdown of every paragraph, heading and table cell; code blocks are left out."""
    return (token.content for token in tokens_of(text) if token.type == "inline")


def prose(passage: str) -> str:
    """A passage without markup, each code span replaced by a neutral word."""
    return "".join("code" if span.type == "code_inline" else span.content for span in _spans(passage))


def code_spans(text: str) -> list[str]:
    return [span.content for part in passages(text) for span in _spans(part) if span.type == "code_inline"]


def _spans(passage: str) -> list[Token]:
    return _INLINE.parseInline(passage)[0].children or []


def _unwrapped(node: Node, context: RenderContext) -> str:
    first, *rest = (one_line(line) if "`" not in line else line.strip() for line in _lines(node))
    text = first + "".join(("\n" if _LINK_DEFINITION.match(line) else " ") + line for line in rest)
    return text.strip()


def _lines(node: Node) -> list[str]:
    return re.split(r"\\?\n", node.content)


def _list_item(node: Node, context: RenderContext) -> str:
    return join((child.render(context) for child in node.children), nested=True)


def _html_as_code(node: Node, context: RenderContext) -> str:
    """Raw HTML could hide text from the approver, or swallow the sections after it."""
    fence = Token("fence", "code", 0, content=node.content.rstrip() + "\n", info="html")
    return DEFAULT_RENDERERS["fence"](Node([fence]).children[0], context)


_OPTIONS = {
    "mdformat": {"number": True, "compact_tables": True},
    "parser_extension": [
        PARSER_EXTENSIONS["tables"],
        SimpleNamespace(
            RENDERERS={"inline": _unwrapped, "list_item": _list_item, "html_block": _html_as_code}
        ),
    ],
}
