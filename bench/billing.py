"""What the provider would bill for the input of a series of requests, by its published cache rules."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

from darkfactory.core.pricing import PRICES, Usage
from darkfactory.demo.messages_api import BYTES_PER_TOKEN, Json

MODEL = "claude-sonnet-5-5"
"""The newest that both peers know."""
SHORTEST_PREFIX = 512
LOOKBACK_BLOCKS = 20
MOST_BREAKPOINTS = 4
_MARK = "cache_control"


class Cache:
    """Nothing in it expires: a new one stands for a pause of over five minutes."""

    def __init__(self) -> None:
        self._prefixes: set[bytes] = set()

    def charge(self, request: Json) -> Usage:
        placed = list(_blocks(request))
        marks = [index for index, (_, block) in enumerate(placed) if _is_marked(block)]
        if _MARK in request:
            marks.append(len(placed) - 1)
        if len(set(marks)) > MOST_BREAKPOINTS:
            raise ValueError(f"The API refuses a request with {len(set(marks))} cache breakpoints.")
        plain = [(place, _plain(block)) for place, block in placed]
        tokens = [size // BYTES_PER_TOKEN for size in accumulate(_size(block) for _, block in plain)]
        prefixes = list(accumulate(plain, _chained, initial=request["model"].encode()))[1:]

        marks = [mark for mark in marks if tokens[mark] >= SHORTEST_PREFIX]
        reach = (at for mark in marks for at in range(max(mark - LOOKBACK_BLOCKS + 1, 0), mark + 1))
        read = max((tokens[at] for at in reach if prefixes[at] in self._prefixes), default=0)
        cached = max((tokens[mark] for mark in marks), default=0)
        self._prefixes.update(prefixes[mark] for mark in marks)
        return Usage(input=tokens[-1] - cached, cache_write=cached - read, cache_read=read)


def bill(requests: Iterable[Json]) -> list[Usage]:
    return list(map(Cache().charge, requests))


def cents(usages: Iterable[Usage]) -> float:
    return 100 * sum(map(PRICES[MODEL].of, usages))


def _blocks(request: Json) -> Iterator[tuple[str, Json]]:
    """In the order in which the cache sees them."""
    yield from (("tools", tool) for tool in request.get("tools", ()))
    yield from (("system", block) for block in _listed(request.get("system", [])))
    for message in request["messages"]:
        yield from ((message["role"], block) for block in _listed(message["content"]))


def _listed(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _is_marked(block: Json) -> bool:
    return _MARK in block or any(_MARK in inner for inner in _listed(block.get("content", [])))


def _plain(block: Json) -> Json:
    """Without what the model does not see: a breakpoint, and whether text was sent bare or as a block."""
    plain = {key: value for key, value in block.items() if key != _MARK}
    return plain | ({"content": list(map(_plain, _listed(block["content"])))} if "content" in block else {})


def _chained(before: bytes, block: tuple[str, Json]) -> bytes:
    return hashlib.sha256(before + json.dumps(block, sort_keys=True).encode()).digest()


def _size(value: Any) -> int:
    """Of keys and values as a model reads them, so that nobody pays for JSON's escapes."""
    if isinstance(value, dict):
        return sum(len(key) + _size(inner) for key, inner in value.items())
    return sum(map(_size, value)) if isinstance(value, list) else len(str(value).encode())
