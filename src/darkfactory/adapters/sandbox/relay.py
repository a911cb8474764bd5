"""Carrying TCP connections across the sandbox's wall."""

import selectors
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from darkfactory.adapters.sandbox.channel import hang_up

LOOPBACK = "127.0.0.1"
# Connections cost the factory's own threads and descriptors, so further ones wait their turn.
_MOST_CONNECTIONS = 128


def splice(client: socket.socket, server: socket.socket) -> None:
    """Copy both ways until the server has finished or either side breaks."""

    def copy(source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            while chunk := source.recv(2**16):
                target.sendall(chunk)

    def download() -> None:
        copy(server, client)
        hang_up(client)

    downloader = threading.Thread(target=download, name="sandbox-relay", daemon=True)
    downloader.start()
    copy(client, server)
    hang_up(server, socket.SHUT_WR)
    # A client that only finished sending still wants its answer; one that was cut off does not.
    while downloader.is_alive() and _is_writable(client):
        downloader.join(0.2)
    hang_up(server)
    downloader.join()


def _is_writable(connection: socket.socket) -> bool:
    try:
        connection.send(b"")
    except OSError:
        return False
    return True


@contextmanager
def relaying(listener: socket.socket, handle: Callable[[socket.socket], None]) -> Iterator[int]:
    """Listen on a loopback port, handle each connection in a thread, and cut them all at the end."""
    clients: set[socket.socket] = set()
    closing, close = socket.socketpair()

    def serve(client: socket.socket) -> None:
        with client, suppress(OSError):
            try:
                client.setblocking(True)
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                handle(client)
            finally:
                clients.discard(client)

    def accept() -> None:
        with selectors.PollSelector() as anything, selectors.PollSelector() as end:
            anything.register(listener, selectors.EVENT_READ)
            anything.register(closing, selectors.EVENT_READ)
            end.register(closing, selectors.EVENT_READ)
            while anything.select() and not end.select(0 if len(clients) < _MOST_CONNECTIONS else 0.02):
                if len(clients) < _MOST_CONNECTIONS:
                    with suppress(OSError):
                        client, _ = listener.accept()
                        clients.add(client)
                        threading.Thread(target=serve, args=[client], daemon=True).start()

    with listener, closing, close:
        listener.bind((LOOPBACK, 0))
        listener.listen(socket.SOMAXCONN)
        listener.setblocking(False)
        acceptor = threading.Thread(target=accept, name="sandbox-relay", daemon=True)
        acceptor.start()
        try:
            yield listener.getsockname()[1]
        finally:
            hang_up(close)
            acceptor.join()
            for client in list(clients):
                hang_up(client)
