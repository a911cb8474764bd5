"""Gitignore-style patterns for a repository's paths."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Annotated

from pathspec import GitIgnoreSpec
from pydantic import (
    AfterValidator,
    BeforeValidator,
)

from darkfactory.core.contract import Text, a_list

_selector = lru_cache(maxsize=64)(GitIgnoreSpec.from_lines)


def matching(patterns: Sequence[str], paths: Iterable[str]) -> list[str]:
    """The paths that gitignore-style `patterns` select."""
    selector = _selector(tuple(patterns))
    return [path for path in paths if selector.match_file(path)]


def _usable(patterns: tuple[str, ...]) -> tuple[str, ...]:
    matching(patterns, [])
    return patterns


Patterns = Annotated[tuple[Text, ...], BeforeValidator(a_list), AfterValidator(_usable)]
