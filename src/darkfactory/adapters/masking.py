"""Keeps secrets out of text that is shown or stored."""

import os
import re
import string
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, TypeVar
from urllib.parse import unquote

from darkfactory.core.contract import Contract

Value = TypeVar("Value", bound=Contract)

MASK = "[masked]"
# Anything shorter is a placeholder such as "test", and masking it would garble ordinary words.
SHORTEST_SECRET = 6

# One pattern per prefix: a search that starts with a literal is many times faster than an alternation.
_TOKEN_SHAPES = [
    re.compile(shape, re.ASCII)
    for shape in (
        r"sk-(?:ant|proj)-[\w-]{20,500}",
        r"gl(?:pat|dt|rt|rtr|cbt|ptt|ft|imt|oas|soat|agent|ffct|wt)-[\w-]{20,400}(?:\.\w{2}\.\w{9}|\.\w{9})?",
        r"A[KS]IA[A-Z0-9]{16}(?![A-Z0-9])",
        r"gh[pousr]_[A-Za-z0-9]{36,255}",
        r"github_pat_\w{22,255}",
        r"xox[abeprs]-[A-Za-z0-9-]{20,255}",
    )
]
_TOKEN_CHARACTERS = string.ascii_letters + string.digits + "_-."
_LONGEST_TOKEN = 512


def ledger_passwords() -> list[str]:
    """Each way in which the environment may spell the password of the ledger's server."""
    url = os.environ.get("DARKFACTORY_DATABASE_URL", "")
    written = [*re.findall(r"//[^:/]*:(.*)@", url), *re.findall(r"[?&]password=([^&]*)", url)]
    return [*written, *map(unquote, written), os.environ.get("PGPASSWORD", "")]


def map_texts(value: Any, mask: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: map_texts(inner, mask) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [map_texts(inner, mask) for inner in value]
    return mask(value) if isinstance(value, str) else value


def covered(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """With one mask in place of each span, or of several that overlap."""
    return _covered_until(text, spans, len(text), hidden=0)[0]


def _covered_until(text: str, spans: Iterable[tuple[int, int]], cut: int, hidden: int) -> tuple[str, int]:
    """Mask `text[:cut]`, whose first `hidden` characters lie under an earlier mask.

    Also returns how many characters after the cut lie under the last mask.
    """
    pieces = []
    for start, end in sorted(spans):
        if start >= cut:
            break
        if start >= hidden:
            pieces += [text[hidden:start], MASK]
        hidden = max(hidden, end)
    return "".join([*pieces, text[hidden:cut]]), max(hidden - cut, 0)


class Masker:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = {secret for secret in map(str.strip, secrets) if len(secret) >= SHORTEST_SECRET}

    @classmethod
    def from_environment(cls, more: Iterable[str] = ()) -> Self:
        """For what a person types, who may paste a credential of their own."""
        names = ("ANTHROPIC_API_KEY", "GITLAB_TOKEN", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
        return cls([*(os.environ.get(name, "") for name in names), *ledger_passwords(), *more])

    def mask(self, text: str) -> str:
        return covered(text, self._spans(text))

    def masked(self, value: Value) -> Value:
        """With every text in it masked, however deep."""
        return value.model_validate(self.mask_within(value.model_dump(exclude_unset=True)))

    def mask_within(self, value: Any) -> Any:
        return map_texts(value, self.mask)

    def stream(self, emit: Callable[[str], None]) -> "MaskedStream":
        return MaskedStream(self, emit)

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        for shape in _TOKEN_SHAPES:
            yield from (found.span() for found in shape.finditer(text))
        for secret in self._secrets:
            yield from ((start, start + len(secret)) for start in _occurrences(secret, text))

    def _undecided_from(self, text: str) -> int:
        """Where the ending starts that more text could still turn into a secret."""
        tail = text[-_LONGEST_TOKEN:]
        last_word = len(text) - len(tail) + len(tail.rstrip(_TOKEN_CHARACTERS))
        openings = (
            start
            for secret in self._secrets
            for start in _occurrences(secret[0], text, max(len(text) - len(secret) + 1, 0))
            if secret.startswith(text[start:])
        )
        return min([last_word, *openings])


class MaskedStream:
    """Passes text on as it arrives, holding back no more than the length of one secret."""

    def __init__(self, masker: Masker, emit: Callable[[str], None]) -> None:
        self._masker = masker
        self._emit = emit
        self._held = ""
        self._hidden = 0

    def feed(self, chunk: str) -> None:
        self._held += chunk
        self._release(self._masker._undecided_from(self._held))

    def close(self) -> None:
        self._release(len(self._held))

    def _release(self, cut: int) -> None:
        masked, self._hidden = _covered_until(self._held, self._masker._spans(self._held), cut, self._hidden)
        self._held = self._held[cut:]
        if masked:
            self._emit(masked)


def _occurrences(part: str, text: str, start: int = 0) -> Iterator[int]:
    while (start := text.find(part, start)) >= 0:
        yield start
        start += 1
