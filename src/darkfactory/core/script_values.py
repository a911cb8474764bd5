"""The {{placeholders}} of a script, and the patterns that capture values for them."""

import re
from collections.abc import Mapping

PLACEHOLDER = re.compile(r"\{\{(!?)(password\.[\w-]+|[A-Za-z_]\w*)\}\}")
"""With the "!", it stands for itself less the "!"."""

_RESERVED = ("unique", "n")


def names_in(value: object) -> list[str]:
    if isinstance(value, str):
        return [name for literal, name in PLACEHOLDER.findall(value) if not literal]
    if isinstance(value, Mapping):
        value = tuple(value.values())
    return [name for inner in value for name in names_in(inner)] if isinstance(value, tuple) else []


def unknown(name: str) -> str:
    return (
        f"{{{{{name}}}}} has no value here. Capture it earlier with a pattern's (?P<{name}>...), "
        f"or write {{{{!{name}}}}} for that very text."
    )


def groups(pattern: str) -> list[str]:
    return list(_compiled(pattern).groupindex)


def check_pattern(pattern: str) -> None:
    try:
        compiled = _compiled(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    if compiled.search(""):
        raise ValueError("matches even an empty text, so it proves nothing")
    if any(name.startswith("password.") for name in names_in(pattern)):
        raise ValueError("cannot hold a password; use text")
    if taken := [name for name in compiled.groupindex if name in _RESERVED]:
        raise ValueError(f"{{{{{taken[0]}}}}} already has a meaning; give the group another name")


def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(PLACEHOLDER.sub("x", pattern))
