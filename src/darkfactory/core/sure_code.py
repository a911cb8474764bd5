"""Which parts of some Markdown are code to every renderer.

Prefect, GitLab and editors each have their own, with extensions that take a backtick for something else.
So this accepts only the plainest forms, and calls everything prose once it cannot be sure.
"""

import re
from collections.abc import Iterator

Range = tuple[int, int]

_FENCE = re.compile(r"( {0,3})(`{3,}+(?!.*`)|~{3,})")
# A fence inside a list or a quotation, and GitLab's long quotations and formulas.
_DOUBTFUL_BLOCK = re.compile(r"[\s>*+\-\d.):~]*?(?:```(?!`*[^`]+`)|~~~|>>>|\$\$)")
_FRONT_MATTER = re.compile(r"[\s\ufeff]*(?:---|\+\+\+|;;;)")
_NEW_BLOCK = re.compile(r"[ \t]*\Z|- \S|#{1,6} ")
_TABLE_RULE = re.compile(r"[\s>|:]*-[\s>|:-]*")
_PIECE = re.compile(
    r"""
      # A code span at the start of a word. Inside one it could belong to a bare address.
      (?<!\S) [("'*_]*+ (?P<ticks>`++) (?P<code>.+?) (?<!`) (?P=ticks) (?!`)
      # A word that is no address, in which even a backtick may be escaped.
    | (?<!\S) (?: [^\s`$<\\\[:.@] | \\\S )*+ (?!\S)
    | \\[^`]
    | (?P<doubt> [`$<] | \[\[ )
    """,
    re.VERBOSE | re.ASCII,
)


def sure_code(markdown: str) -> Iterator[Range]:
    """In order. It holds for a text that has no HTML block, link or link definition outside of them."""
    if _FRONT_MATTER.match(markdown):
        return
    lines = list(re.finditer(r"^.*$", markdown, re.MULTILINE))
    number, plain, tabular = 0, True, False
    while number < len(lines):
        line = lines[number]
        if opening := _FENCE.match(line[0]):
            if (closing := _closing(lines, number, *opening.groups())) is None:
                return
            yield line.end(), lines[closing].start()
            number, plain, tabular = closing + 1, True, False
            continue
        if _DOUBTFUL_BLOCK.match(line[0]):
            return
        number += 1
        if _NEW_BLOCK.match(line[0]):
            plain, tabular = True, False
        tabular = tabular or (number < len(lines) and bool(_TABLE_RULE.fullmatch(lines[number][0])))
        # A span may run over several lines, so one doubtful line spoils the rest of its paragraph.
        for piece in _PIECE.finditer(markdown, *line.span()) if plain else ():
            if piece["doubt"] or (tabular and "|" in (piece["code"] or "")):
                plain = False
                break
            if piece["code"]:
                yield piece.span("code")


def _closing(lines: list[re.Match[str]], opening: int, indent: str, fence: str) -> int | None:
    """Only if it is the same line whether or not an indented block belongs to a list item."""
    for number in range(opening + 1, len(lines)):
        text = lines[number][0]
        if text.lstrip().startswith(fence):
            return number if text.rstrip(" ").rstrip(fence[0]) == indent else None
        if text.strip(" ") and not text.startswith(indent):
            return None
    return None
