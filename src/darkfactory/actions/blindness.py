"""Keeping the code from the tester, whose commands run beside it and whose errors may quote it."""

import re

from darkfactory.adapters.git.clone import Clone
from darkfactory.core.script import Played

WITHHELD = "[a line of the program, withheld]"
_MOST_MATCHES = 5000
_SHORTEST = 8
_COMPARED = 200
"""A search cuts long lines short."""
_SOURCE_LINE = re.compile(
    r"(?:(?:[^:]*/)?[^:./]+|[^:]+\.(?:py|[cm]?[jt]sx?|vue|svelte|rb|go|rs|java|kt|scala|cs|php|exs?|swift"
    r"|dart|lua|pl|c|cc|cpp|h|hpp|sh|bash)):\d+:(.*)"
)
"""A match in a file with no extension, or with that of a programming language."""
# Prose in a source file, such as a help text, is what the program prints.
_SYNTAX = re.compile(r"\w\((?!s\))|\s[:=!<>+-]?=\s|[;{]$|=>|\$[A-Za-z_{(]")
_PLACE = re.compile(r"^\s*(?:\S+\.\w+[:-](?:\d+[:-])?|\d+\s*[:|\t-])")
"""What `grep`, `cat -n` and compilers put before a line."""


def without_code(clone: Clone, commit: str, played: Played) -> Played:
    """The page and the message, less the lines of `commit`'s code that the last answer holds."""
    lines = [(line, _PLACE.sub("", line).strip()) for line in played.page.split("\n")]
    code = _in_source(clone, commit, {text for _, text in lines if _looks_like_code(text)})
    if not code:
        return played
    page = "\n".join(WITHHELD if text[:_COMPARED] in code else line for line, text in lines)
    # The message of a failure quotes the answer.
    message = played.message if played.passed else f"Step {played.failed_step} failed."
    return played.model_copy(update={"page": page, "message": message})


def _looks_like_code(text: str) -> bool:
    return len(text) >= _SHORTEST and "\0" not in text and bool(_SYNTAX.search(text))


def _in_source(clone: Clone, commit: str, texts: set[str]) -> set[str]:
    if not texts:
        return set()
    pattern = rf"^\s*(?:{'|'.join(map(re.escape, sorted(texts)))})\s*$"
    matches = map(_SOURCE_LINE.fullmatch, clone.search(commit, pattern, limit=_MOST_MATCHES).lines)
    return {match[1].strip()[:_COMPARED] for match in matches if match}
