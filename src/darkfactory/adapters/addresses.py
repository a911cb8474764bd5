"""The one reading of a web address: its scheme, its host and its port."""

from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

_PORTS = {"http": 80, "https": 443}


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    @property
    def netloc(self) -> str:
        """As in an address, always with the port."""
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def require_origin(url: SplitResult) -> Origin:
    """Raises `ValueError` unless it is a web address."""
    if url.scheme not in _PORTS or not url.hostname or url.port == 0:
        raise ValueError("not a web address")
    return Origin(url.scheme, url.hostname, url.port or _PORTS[url.scheme])


def origin_of(address: str) -> Origin | None:
    try:
        return require_origin(urlsplit(address))
    except ValueError:
        return None
