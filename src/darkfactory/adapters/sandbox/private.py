"""Downloading from private registries on setup's behalf. The login is added out here, and never goes in.

Package managers keep using the registry's true address, so lock files stay right.
"""

import socket
import ssl
from collections.abc import Callable, Sequence
from contextlib import suppress
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from pathlib import Path

import certifi

from darkfactory.adapters.sandbox.authority import Authority
from darkfactory.adapters.sandbox.logins import Registry, canonical_origin, registry_for
from darkfactory.adapters.sandbox.messages import ESTABLISHED, Refusal, Request, head, read_request

Connect = Callable[[Request, bool], socket.socket]
"""The flag says that the operator named this very address, so no rule about hosts applies."""

_SILENCE_SECONDS = 120
# No ranges and no compression: an answer must be whole and plain to be searched for the login.
_ASKED = ("accept", "user-agent", "if-none-match", "if-modified-since")
_WITHHELD = ("set-cookie", "accept-ranges", "connection", "keep-alive", "transfer-encoding", "alt-svc")
# A shorter password may be a word that packages contain.
_SHORTEST_SOUGHT = 12


class _HoldsLogin(ConnectionAbortedError):
    """Some registries have a page that tells callers their own login."""


class PrivateRegistries:
    def __init__(self, registries: Sequence[Registry], authorities: Sequence[Path]) -> None:
        self.registries = registries
        self.problems: set[str] = set()
        trusted = authorities or [Path(certifi.where())]
        self._outward = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        for file in trusted:
            with suppress(ssl.SSLError):
                self._outward.load_verify_locations(file)
        authority = Authority()
        self._inward = {registry.origin: authority.serving(registry.origin.host) for registry in registries}
        self.bundle = b"\n".join([*(file.read_bytes() for file in trusted), authority.certificate])
        """What clients must trust."""

    def concern(self, request: Request) -> bool:
        return canonical_origin(request.url) in self._inward

    def answer(self, client: socket.socket, request: Request, connect: Connect) -> None:
        if request.method != "CONNECT":
            self._exchange(client, request, connect)
            return
        client.sendall(ESTABLISHED)
        origin = canonical_origin(request.url)
        tunnel = origin.netloc.removesuffix(":443")
        # A copy, because wrapping takes the socket over, and the relay must still be able to cut it.
        with self._inward[origin].wrap_socket(client.dup(), server_side=True) as secured:
            try:
                self._exchange(secured, read_request(secured, tunnel), connect)
            except Refusal as refusal:
                secured.sendall(refusal.response)
            secured.settimeout(1)
            secured.unwrap()

    def _exchange(self, client: socket.socket, request: Request, connect: Connect) -> None:
        registry = registry_for(request.url, self.registries)
        if registry and request.method not in ("GET", "HEAD"):
            raise Refusal(HTTPStatus.METHOD_NOT_ALLOWED, "Setup may only download from a private registry.")
        with self._secured(connect(request, registry is not None), request) as server:
            if registry:
                headers = [header for header in request.headers if header[0].lower() in _ASKED]
                login = [("Authorization", registry.authorization)] if registry.authorization else []
                server.sendall(request.for_origin([*headers, ("Accept-Encoding", "identity"), *login]))
            else:
                _pass_on(request, client, server)
            with HTTPResponse(server, method=request.method) as response:
                try:
                    response.begin()
                    self._judge(response.status, request, registry)
                    _hand_back(response, client, registry.secrets if registry else ())
                except _HoldsLogin:
                    self.problems.add(
                        f"an answer from {request.url.hostname} held the login, and was cut off"
                    )
                    raise
                except HTTPException as error:
                    raise ConnectionAbortedError from error

    def _secured(self, server: socket.socket, request: Request) -> socket.socket:
        server.settimeout(_SILENCE_SECONDS)
        scheme, host, _ = canonical_origin(request.url)
        try:
            return self._outward.wrap_socket(server, server_hostname=host) if scheme == "https" else server
        except ssl.SSLError as error:
            problem = f"{host} could not be verified ({error.reason}): name its authority in SSL_CERT_FILE"
            raise self._refuse(HTTPStatus.BAD_GATEWAY, problem) from error

    def _judge(self, status: int, request: Request, registry: Registry | None) -> None:
        """A package manager would answer 401 by asking for a password, which hides the cause."""
        host = request.url.hostname
        if registry and status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            problem = f"{host}{registry.folder} answered {status}: the operator can check its login"
            raise self._refuse(HTTPStatus.FORBIDDEN, f"{problem} in the sandbox's registries")
        if status == HTTPStatus.UNAUTHORIZED:
            self.problems.add(
                f"{host} wants a login outside the path that the sandbox's registries give: the operator can"
                " shorten that path"
            )

    def _refuse(self, status: HTTPStatus, problem: str) -> Refusal:
        self.problems.add(problem)
        return Refusal(status, f"{problem}.")


def _pass_on(request: Request, client: socket.socket, server: socket.socket) -> None:
    """A request for something else on a registry's host goes as it came, without the login."""
    length = request.header("content-length") or "0"
    if request.header("transfer-encoding") or not length.isdecimal():
        raise Refusal(HTTPStatus.LENGTH_REQUIRED, "Say how long the body is.")
    server.sendall(request.for_origin())
    left = int(length)
    while left and (piece := client.recv(min(left, 2**16))):
        server.sendall(piece)
        left -= len(piece)


def _hand_back(response: HTTPResponse, client: socket.socket, secrets: Sequence[str]) -> None:
    sought = [secret.encode() for secret in secrets if len(secret) >= _SHORTEST_SOUGHT]
    room = max(map(len, sought), default=0)
    chunked = response.length is None

    def screened(data: bytes) -> bytes:
        if any(secret in data for secret in sought):
            raise _HoldsLogin
        return data

    def send(data: bytes) -> None:
        if data:
            client.sendall(b"%x\r\n%b\r\n" % (len(data), data) if chunked else data)

    headers = [header for header in response.getheaders() if header[0].lower() not in _WITHHELD]
    framing = [("Transfer-Encoding", "chunked")] if chunked else []
    client.sendall(screened(head(f"HTTP/1.1 {response.status} {response.reason}", [*headers, *framing])))
    held = b""  # The end of what has come, which may be the start of a secret.
    while piece := response.read(2**16):
        held = screened(held + piece)
        cut = max(len(held) - room, 0)
        send(held[:cut])
        held = held[cut:]
    send(held)
    if chunked:
        client.sendall(b"0\r\n\r\n")
