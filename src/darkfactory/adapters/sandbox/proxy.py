"""The HTTP proxy through which setup reaches package registries, and nothing on this machine."""

import secrets
import socket
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import TYPE_CHECKING

from darkfactory.adapters.sandbox.logins import basic, canonical, canonical_origin
from darkfactory.adapters.sandbox.messages import ESTABLISHED, Refusal, Request, read_request
from darkfactory.adapters.sandbox.relay import LOOPBACK, relaying, splice

if TYPE_CHECKING:
    from darkfactory.adapters.sandbox.private import PrivateRegistries

Address = IPv4Address | IPv6Address

_CONNECT_SECONDS = 15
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


class Proxy:
    def __init__(
        self,
        allowed: Collection[str] | None,
        permits: Callable[[Address], bool] = is_elsewhere,
        *,
        private: "PrivateRegistries | None" = None,
        guarded: bool = False,
    ) -> None:
        """A `guarded` proxy wants a password of its own, for a loopback that others can reach too."""
        self.env: dict[str, str] = {}
        """The variables that make package managers use the proxy."""
        self.used: set[str] = set()
        self.refused: set[str] = set()
        self._nearby: set[str] = set()
        self._allowed = None if allowed is None else set(map(canonical, allowed))
        self._permits = permits
        self._private = private
        self._login = f"setup:{secrets.token_hex(16)}" if guarded else ""

    @property
    def problems(self) -> list[str]:
        """What was refused, and what went wrong with private registries, each with its fix."""
        fixes = {
            "the operator can add to registry_hosts": self.refused - self._nearby,
            "a mirror on the factory's own machine must be in the sandbox's registries": self._nearby,
        }
        refusals = [
            f"not allowed to reach {', '.join(sorted(hosts))}: {fix}" for fix, hosts in fixes.items() if hosts
        ]
        return [*refusals, *sorted(self._private.problems if self._private else ())]

    @contextmanager
    def serving(self, listener: socket.socket) -> Iterator[int]:
        with relaying(listener, self._handle) as port:
            url = f"http://{self._login and f'{self._login}@'}{LOOPBACK}:{port}"
            mirrors = {registry.origin.host for registry in self._private.registries} if self._private else ()
            direct = ",".join(host for host in ("localhost", LOOPBACK) if host not in mirrors)
            lower = {"http_proxy": url, "https_proxy": url, "no_proxy": direct}
            self.env |= lower | {name.upper(): value for name, value in lower.items()}
            # Yarn 2 and later read only their own.
            self.env |= {"YARN_HTTP_PROXY": url, "YARN_HTTPS_PROXY": url}
            yield port

    def _handle(self, client: socket.socket) -> None:
        try:
            request = read_request(client)
            self._admit(request)
            if self._private and self._private.concern(request):
                self._private.answer(client, request, self._connect)
                return
            server = self._connect(request)
        except Refusal as refusal:
            client.sendall(refusal.response)
            return
        with server:
            if request.method == "CONNECT":
                client.sendall(ESTABLISHED)
            else:
                server.sendall(request.for_origin())
            splice(client, server)

    def _admit(self, request: Request) -> None:
        given = request.header("proxy-authorization").partition(" ")[2]
        if self._login and not secrets.compare_digest(given.encode(), basic(self._login).encode()):
            challenge = [("Proxy-Authenticate", 'Basic realm="setup"')]
            raise Refusal(HTTPStatus.PROXY_AUTHENTICATION_REQUIRED, "This proxy is one setup's.", challenge)

    def _connect(self, request: Request, named: bool = False) -> socket.socket:
        _, host, port = canonical_origin(request.url)
        # A refused name is never looked up: the lookup alone could carry data out.
        if not named and self._allowed is not None and host not in self._allowed:
            raise self._refuse(host, "is not an allowed registry. The operator can add it to registry_hosts")
        try:
            found = [str(entry[4][0]) for entry in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
        except OSError as error:
            raise Refusal(HTTPStatus.BAD_GATEWAY, f"{host} could not be found: {error}") from error
        if not named and not all(self._permits(ip_address(address)) for address in found):
            self._nearby.add(host)
            raise self._refuse(host, "is on the factory's own machine or its local link")
        for address in found:
            with suppress(OSError):
                server = socket.create_connection((address, port), _CONNECT_SECONDS)
                server.settimeout(None)
                self.used.add(host)
                return server
        raise Refusal(HTTPStatus.BAD_GATEWAY, f"{host} did not answer on port {port}.")

    def _refuse(self, host: str, reason: str) -> Refusal:
        self.refused.add(host)
        return Refusal(HTTPStatus.FORBIDDEN, f"{host} {reason}.")
