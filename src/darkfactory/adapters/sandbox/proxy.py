"""The HTTP proxy through which setup reaches package registries, and nothing on this machine."""

import socket
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import SplitResult, urlsplit

from darkfactory.adapters.sandbox.relay import LOOPBACK, relaying, splice

Address = IPv4Address | IPv6Address

_CONNECT_SECONDS = 15
_LONGEST_HEAD = 2**16
_REPLACED_HEADERS = ("host:", "connection:", "keep-alive:", "proxy-")
_NAT64 = ip_network("64:ff9b::/96")
# "This network", then the cloud metadata services that are not link-local.
_FORBIDDEN = [
    ip_network(network)
    for network in (
        "0.0.0.0/8",
        "100.100.100.200",
        "168.63.129.16",
        "192.0.0.192",
        "fd00:ec2::/32",
        "fd20:ce::254",
    )
]


def is_elsewhere(address: Address) -> bool:
    """Whether an address may be a registry's. Private ones may: company mirrors have them."""
    import psutil

    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        address = IPv4Address(address.packed[-4:])
    own = {
        ip_address(entry.address.partition("%")[0])
        for entries in psutil.net_if_addrs().values()
        for entry in entries
        if entry.family in (socket.AF_INET, socket.AF_INET6)
    }
    return not (
        address.is_loopback
        or address.is_link_local
        or address.is_unspecified
        or address.is_multicast
        or address.is_reserved
        or ip_address(address.packed) in own
        or any(address in network for network in _FORBIDDEN)
    )


class _Refusal(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        body = f"{reason}\n".encode()
        head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Length: {len(body)}\r\nConnection: close"
        self.response = f"{head}\r\n\r\n".encode() + body


class Proxy:
    def __init__(
        self, allowed: Collection[str] | None, permits: Callable[[Address], bool] = is_elsewhere
    ) -> None:
        self.env: dict[str, str] = {}
        """The variables that make package managers use the proxy."""
        self.used: set[str] = set()
        self.refused: set[str] = set()
        self._allowed = None if allowed is None else set(map(_canonical, allowed))
        self._permits = permits

    @contextmanager
    def serving(self, listener: socket.socket) -> Iterator[int]:
        with relaying(listener, self._handle) as port:
            url = f"http://{LOOPBACK}:{port}"
            lower = {"http_proxy": url, "https_proxy": url, "no_proxy": f"localhost,{LOOPBACK}"}
            self.env |= lower | {name.upper(): value for name, value in lower.items()}
            yield port

    def _handle(self, client: socket.socket) -> None:
        try:
            method, url, headers = _read_request(client)
            server = self._connect(_canonical(url.hostname or ""), url.port or 80)
        except ValueError:
            client.sendall(_Refusal(HTTPStatus.BAD_REQUEST, "Use CONNECT or a whole http:// URL.").response)
            return
        except _Refusal as refusal:
            client.sendall(refusal.response)
            return
        with server:
            if method == "CONNECT":
                client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                server.sendall(_for_origin(method, url, headers))
            splice(client, server)

    def _connect(self, host: str, port: int) -> socket.socket:
        # A refused name is never looked up: the lookup alone could carry data out.
        if self._allowed is not None and host not in self._allowed:
            raise self._refuse(host, "is not an allowed registry. The operator can add it to registry_hosts")
        try:
            found = [str(entry[4][0]) for entry in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        except OSError as error:
            raise _Refusal(HTTPStatus.BAD_GATEWAY, f"{host} could not be found: {error}") from error
        if not all(self._permits(ip_address(address)) for address in found):
            raise self._refuse(host, "is on the factory's own machine or its local link")
        for address in found:
            with suppress(OSError):
                server = socket.create_connection((address, port), _CONNECT_SECONDS)
                server.settimeout(None)
                self.used.add(host)
                return server
        raise _Refusal(HTTPStatus.BAD_GATEWAY, f"{host} did not answer on port {port}.")

    def _refuse(self, host: str, reason: str) -> _Refusal:
        self.refused.add(host)
        return _Refusal(HTTPStatus.FORBIDDEN, f"{host} {reason}.")


def _canonical(host: str) -> str:
    return host.lower().removesuffix(".")


def _read_request(client: socket.socket) -> tuple[str, SplitResult, list[str]]:
    lines = []
    room = _LONGEST_HEAD
    # Unbuffered, so that whatever follows the head stays in the socket.
    with client.makefile("rb", buffering=0) as reader:
        while (line := reader.readline(room)) not in (b"\r\n", b"\n"):
            if not line:
                raise ValueError("the head is unfinished or too long")
            room -= len(line)
            lines.append(line.decode("latin-1").rstrip("\r\n"))
    request, *headers = lines
    method, target, _ = request.split(" ")
    url = urlsplit(f"http://{target}" if method == "CONNECT" else target)
    if url.scheme != "http" or not url.hostname or len(url.hostname) > 254:
        raise ValueError("no usable host")
    return method, url, headers


def _for_origin(method: str, url: SplitResult, headers: list[str]) -> bytes:
    """One request per connection, since a client's next one may be meant for another host."""
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    lines = [
        f"{method} {path} HTTP/1.1",
        f"Host: {url.netloc.rpartition('@')[2]}",
        "Connection: close",
        *(header for header in headers if not header.lower().startswith(_REPLACED_HEADERS)),
    ]
    return "\r\n".join([*lines, "", ""]).encode("latin-1")
