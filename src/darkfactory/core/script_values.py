"""The {{placeholders}} of a script, and the patterns that capture values for them."""

import re
from collections.abc import Mapping
from re import _parser  # type: ignore[attr-defined]
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import regex

PLACEHOLDER = re.compile(r"\{\{(!?)(password\.[\w-]+|[A-Za-z_]\w*)\}\}")
"""With the "!", it stands for itself less the "!"."""

_RESERVED = ("unique", "n")
_LONGEST_PATTERN = 1000
_MOST_UNROLLED = 10_000
_SEARCH_SECONDS = 1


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


def search(pattern: str, text: str) -> dict[str, str] | None:
    """What the pattern captures, if it is found. Raises `TimeoutError` where `re` would hang."""
    # `concurrent` lets other threads, such as the one that renews the lease, run meanwhile.
    found = _compiled(pattern).search(text, timeout=_SEARCH_SECONDS, concurrent=True)
    return None if found is None else found.groupdict("")


def groups(pattern: str) -> list[str]:
    return list(_compiled(_sample(pattern)).groupindex)


def check_pattern(pattern: str) -> None:
    if len(pattern) > _LONGEST_PATTERN:
        raise ValueError(f"is longer than {_LONGEST_PATTERN} characters")
    try:
        matches_nothing = search(_sample(pattern), "") is not None
    except TimeoutError:
        raise ValueError("takes too long to search for; simplify it") from None
    if matches_nothing:
        raise ValueError("matches even an empty text, so it proves nothing")
    if any(name.startswith("password.") for name in names_in(pattern)):
        raise ValueError("cannot hold a password; use text")
    if taken := [name for name in groups(pattern) if name in _RESERVED]:
        raise ValueError(f"{{{{{taken[0]}}}}} already has a meaning; give the group another name")


def _sample(pattern: str) -> str:
    return PLACEHOLDER.sub("x", pattern)


def _compiled(pattern: str) -> "regex.Pattern[str]":
    import regex

    try:
        # Compiling writes each repeat out, and no timeout covers that.
        if _unrolled_size(_parser.parse(pattern)) > _MOST_UNROLLED:
            raise ValueError("repeats too often; use + or * in place of a large count")
        re.compile(pattern)  # exported tests use `re`, which accepts less
        return regex.compile(pattern, regex.MULTILINE)
    except (re.error, regex.error, OverflowError, RecursionError) as error:
        raise ValueError(f"is not a regular expression: {error}") from None


def _unrolled_size(node: Any) -> int:
    if not isinstance(node, _parser.SubPattern | list | tuple):
        return 0
    if isinstance(node, tuple) and node and getattr(node[0], "name", "").endswith("_REPEAT"):
        least, _, body = node[1]
        return int(least + 1) * _unrolled_size(body)
    return max(1, sum(map(_unrolled_size, node)))
