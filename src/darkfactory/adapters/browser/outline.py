"""An accessibility snapshot without the lines that say nothing, so that more of a page fits."""

import re

BLANK = "(The page is blank.)"
_ORNAMENT = re.compile(r" *- (separator|img)")
_ROW_GROUP = re.compile(r" *- rowgroup:")
_NAMED_BY_ITS_CELLS = re.compile(r"""^( *- )(?:row ".*"|'row ".*"'):$""")


def condensed(snapshot: str) -> str:
    kept: list[str] = []
    groups: list[int] = []
    for line in snapshot.split("\n"):
        depth = len(line) - len(line.lstrip(" "))
        groups = [outer for outer in groups if outer < depth]
        if _ROW_GROUP.fullmatch(line):
            groups.append(depth)
        elif not _ORNAMENT.fullmatch(line):
            kept.append(_NAMED_BY_ITS_CELLS.sub(r"\1row:", line[2 * len(groups) :]))
    return "\n".join(kept) or snapshot
