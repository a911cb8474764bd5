"""Putting text from people and models into Markdown or a terminal, where it must stay text."""

import re
from collections.abc import Iterable, Sequence

from darkfactory.core.sure_code import sure_code

PROSE = "prose"
_CONTROLS = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\U000e0000-\U000e007f]"
)
_ACTIVE = re.compile(
    r"""
      !(?=\[)            # an image
    | <(?=[A-Za-z/!?])   # a tag, a comment or a declaration
    | \](?=[:(])         # a definition or a link, whose address and title would not show
    | mer(?=maid)        # the language that makes a diagram of a code block
    | &(?=\#|\w+;)       # a character reference, which can spell that language
    """,
    re.VERBOSE,
)


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def prose(text: str) -> str:
    """Fenced, and so exact, but marked for `reflowed` to show as sentences."""
    return fenced(text, PROSE)


def one_line(text: str) -> str:
    return " ".join(text.split())


def inline(text: str) -> str:
    return _escaped(one_line(text))


def with_code(text: str) -> str:
    """Like `inline`, for words that were written as Markdown: their code spans stay code."""
    text, parts, done = one_line(text), [], 0
    for start, end in sure_code(text):
        ticks = start - len(text[:start].rstrip("`"))
        parts += [_escaped(text[done : start - ticks]), text[start - ticks : end + ticks]]
        done = end + ticks
    return "".join([*parts, _escaped(text[done:])])


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]|~]|\A[#>])", r"\\\1", text)


def bullets(items: Iterable[str]) -> str:
    return "\n".join(f"- {inline(item)}" for item in items)


def listed(names: Sequence[str], most: int = 10) -> str:
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def section(title: str, *parts: str) -> str:
    """Nothing, when there is nothing to say."""
    return paragraphs(f"### {title}", *parts) if any(parts) else ""


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def printable(text: str) -> str:
    """Without the characters that steer a terminal, reorder a line or spell words invisibly."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def inert(markdown: str) -> str:
    """Reads the same, but fetches no image, runs no diagram and hides nothing in a tag or a link.

    Code is left exact, so that it can be copied. The result must start a document, or follow a closed block.
    """
    text, parts, done = printable(markdown), [], 0
    if not _ACTIVE.search(text):
        return text
    for start, end in [*sure_code(text), (len(text), len(text))]:
        parts += [_ACTIVE.sub("\\g<0>\u200b", text[done:start]), text[start:end]]
        done = end
    return "".join(parts)


def clip(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    half = limit // 2
    clipped = f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[-half:]}"
    return min(text, clipped, key=len)
