"""The little HTTP that the proxy reads and writes itself."""

import socket
from collections.abc import Iterable
from dataclasses import dataclass
from http import HTTPStatus
from urllib.parse import SplitResult, urlsplit

from darkfactory.adapters.addresses import require_origin

Headers = list[tuple[str, str]]

ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_LONGEST_HEAD = 2**16


class Refusal(Exception):
    def __init__(self, status: HTTPStatus, reason: str, headers: Iterable[tuple[str, str]] = ()) -> None:
        body = f"{reason}\n".encode()
        line = f"HTTP/1.1 {status.value} {status.phrase}"
        self.response = head(line, [*headers, ("Content-Length", str(len(body)))]) + body


def head(line: str, headers: Headers) -> bytes:
    """One exchange per connection, since a client's next request may be meant for another host."""
    lines = [line, *(f"{name}: {value}" for name, value in headers), "Connection: close", "", ""]
    return "\r\n".join(lines).encode("latin-1")


@dataclass(frozen=True)
class Request:
    method: str
    url: SplitResult
    headers: Headers

    def header(self, name: str) -> str:
        return next((value for given, value in self.headers if given.lower() == name), "")

    def for_origin(self, headers: Headers | None = None) -> bytes:
        if headers is None:
            ours = ("host", "connection", "keep-alive", "proxy-")
            headers = [header for header in self.headers if not header[0].lower().startswith(ours)]
        path = (self.url.path or "/") + (f"?{self.url.query}" if self.url.query else "")
        host = self.url.netloc.rpartition("@")[2]
        return head(f"{self.method} {path} HTTP/1.1", [("Host", host), *headers])


def read_request(client: socket.socket, tunnel: str = "") -> Request:
    """Within a `tunnel`, requests name only a path, and the host is the tunnel's whatever they say."""
    try:
        line, *lines = _read_head(client)
        method, target, _ = line.split(" ")
        if tunnel and not target.startswith("/"):
            raise ValueError("not a path")
        scheme = "https" if tunnel or method == "CONNECT" else "http"
        url = urlsplit(f"https://{tunnel}{target}" if scheme == "https" else target)
        origin = require_origin(url)
        if origin.scheme != scheme or len(origin.host) > 254:
            raise ValueError("no usable host")
        origin.host.encode("idna")
    except ValueError:
        raise Refusal(HTTPStatus.BAD_REQUEST, "Use CONNECT or a whole http:// URL.") from None
    parts = (line.partition(":") for line in lines)
    return Request(method, url, [(name, value.strip()) for name, _, value in parts])


def _read_head(client: socket.socket) -> list[str]:
    lines = []
    room = _LONGEST_HEAD
    # Unbuffered, so that whatever follows the head stays in the socket.
    with client.makefile("rb", buffering=0) as reader:
        while (line := reader.readline(room)) not in (b"\r\n", b"\n"):
            if not line or b"\r" in line.rstrip():
                raise ValueError("the head is unfinished, too long or ambiguous")
            room -= len(line)
            lines.append(line.decode("latin-1").rstrip("\r\n"))
    return lines
