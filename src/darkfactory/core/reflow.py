"""Markdown for where it shows badly: a page whose code blocks do not wrap, or a pipe."""

import re

from markdown_it import MarkdownIt

from darkfactory.core.markdown import lines_of
from darkfactory.core.markup import PROSE, fenced, inline

_BLOCKS = MarkdownIt("js-default").disable("inline")
_MARKER = re.compile(r"\A\d*(?=[-+=.)])")
"""Ends where a line would turn into a list or a rule."""
_ESCAPE_OR_CODE = re.compile(r"\\([!-/:-@\[-`{-~])|(`++).+?(?<!`)\2(?!`)")


def reflowed(markdown: str, columns: int) -> str:
    """Fenced prose becomes a quotation, and long lines of code are broken."""
    lines = lines_of(markdown)
    for token in reversed(_BLOCKS.parse(markdown)):
        if token.type == "fence" and token.level == 0 and token.map:
            start, end = token.map
            content = token.content.splitlines()
            if token.info == PROSE:
                lines[start:end] = [_quoted(content)]
            else:
                broken = "\n".join(_broken(line.expandtabs(4), columns) for line in content)
                lines[start:end] = [fenced(broken, token.info.replace("`", "'"))]
    return "\n".join(lines)


def unescaped(markdown: str) -> str:
    """For reading as it is: without the backslashes and the label that only a renderer needs."""
    source = lines_of(markdown)
    lines = [_ESCAPE_OR_CODE.sub(lambda match: match[1] or match[0], line) for line in source]
    for token in _BLOCKS.parse(markdown):
        if token.type in ("fence", "code_block") and token.map:
            start, end = token.map
            lines[start:end] = source[start:end]
            if token.info == PROSE:
                lines[start] = lines[start].removesuffix(PROSE)
    return "\n".join(lines)


def _quoted(lines: list[str]) -> str:
    escaped = (_MARKER.sub(r"\g<0>\\", inline(line)) for line in lines if line.strip())
    return "\n>\n".join(f"> {line}" for line in escaped) + "\n"


def _broken(line: str, columns: int) -> str:
    return "\n↪".join(line[at : at + columns] for at in range(0, len(line), columns))
