"""One request and its reply."""

import json
from dataclasses import dataclass, field


@dataclass
class Record:
    """`path` is decoded and lacks the URL root and /api/v4. `user` is a username, `body` is parsed."""

    method: str
    path: str
    query: dict
    time: float
    git: bool
    target: str = field(repr=False)  # As it was sent.
    headers: object = field(repr=False)
    body: object = None
    user: str | None = None
    status: int | None = None


@dataclass
class Reply:
    status: int
    content: bytes = b""
    headers: dict = field(default_factory=dict)
    write: object = None  # What tells this write from others, if it took effect.


def as_json(status, value, headers=None):
    return Reply(status, json.dumps(value).encode(), {"Content-Type": "application/json"} | (headers or {}))


def as_text(status, text, headers=None):
    content = text.encode() if isinstance(text, str) else text
    return Reply(status, content, {"Content-Type": "text/plain"} | (headers or {}))
