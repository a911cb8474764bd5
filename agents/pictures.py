"""The pictures in a model's copy of a conversation, kept within what the API takes in one request."""

import base64
import struct
from typing import Any

from darkfactory.adapters.evidence import Evidence

MOST_PICTURES = 20
MOST_BYTES = 12_000_000
LARGEST_BYTES = 3_750_000
"""5 MB in base64."""
LONGEST_SIDE = 8000
PIXELS_PER_TOKEN = 750

_PNG = b"\x89PNG\r\n\x1a\n"
_HEADER = struct.Struct(">16xII")


class Album:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence
        self._sizes: list[int] = []

    def clear(self) -> None:
        self._sizes.clear()

    @property
    def overfull(self) -> bool:
        return len(self._sizes) > MOST_PICTURES or sum(self._sizes) > MOST_BYTES

    def add(self, name: str) -> tuple[dict[str, Any], int]:
        """The block that shows a stored picture, and about how many tokens it takes."""
        png = stored_picture(self._evidence, name)
        if not png.startswith(_PNG) or len(png) < _HEADER.size:
            return {"type": "text", "text": "(There is no picture.)"}, 10
        width, height = _HEADER.unpack_from(png)
        if len(png) > LARGEST_BYTES or max(width, height) > LONGEST_SIDE:
            return {"type": "text", "text": "(The picture is too large to show.)"}, 10
        self._sizes.append(len(png))
        source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(png).decode()}
        return {"type": "image", "source": source}, width * height // PIXELS_PER_TOKEN + 1


def stored_picture(evidence: Evidence, name: str) -> bytes:
    """Empty if it has been removed."""
    path = evidence.path(name)
    return path.read_bytes() if path.is_file() else b""
