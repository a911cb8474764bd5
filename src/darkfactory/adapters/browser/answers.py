"""Reading addresses and responses.

Exported tests get a copy of this file, so it imports nothing of ours.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import parse_qsl, unquote, urljoin, urlsplit

MOST_REDIRECTS = 10


def contains(seen: str, wanted: str) -> bool:
    return "".join(wanted.split()) in "".join(seen.split())


def same_address(wanted: str, seen: str, search: Callable[[str, str], object] = re.search) -> bool:
    """In `wanted`, * is one segment, and the query and the fragment count only if given."""
    expected, actual = urlsplit(wanted), urlsplit(seen)

    def fits(pattern: str, text: str) -> bool:
        segments = "[^/]+".join(re.escape(unquote(part)) for part in pattern.split("*"))
        return search(rf"\A{segments}\Z", unquote(text)) is not None

    def query(text: str) -> list[tuple[str, str]]:
        return sorted(parse_qsl(text, keep_blank_values=True))

    return (
        not actual.scheme
        and fits(expected.path, actual.path)
        and (not expected.query or query(expected.query) == query(actual.query))
        and (not expected.fragment or fits(expected.fragment, actual.fragment))
    )


def redirect(url: str, status: int, location: str | None) -> str | None:
    with suppress(ValueError):
        return urljoin(url, location) if location and status in (301, 302, 303, 307, 308) else None
    return None


def readable(body: bytes) -> str:
    """JSON is written again, so that text in it is not hidden behind escapes."""
    text = body.decode(errors="replace")
    with suppress(ValueError, RecursionError):
        if "\\" in text:
            return json.dumps(json.loads(text), ensure_ascii=False).encode(errors="replace").decode()
    return text
