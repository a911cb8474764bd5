"""The factory's end of the conversation with the supervisor. Safe to use from several threads."""

import json
import selectors
import socket
from collections.abc import Mapping
from contextlib import suppress

from darkfactory.adapters.sandbox.inside.supervisor import NEW_SOCKET, RUN
from darkfactory.core.errors import Failure

PATIENCE_SECONDS = 30


class SandboxLost(Failure):
    def __init__(self) -> None:
        super().__init__("transient", "The sandbox ended unexpectedly or stopped answering.")


def hang_up(connection: socket.socket, how: int = socket.SHUT_RDWR) -> None:
    """Unlike closing, this wakes whoever is blocked on the connection."""
    with suppress(OSError):
        connection.shutdown(how)


class Channel:
    def __init__(self, control: socket.socket) -> None:
        self._control = control

    def new_socket(self) -> socket.socket:
        """An unconnected TCP socket on the sandbox's own network, for use from out here."""
        try:
            with self._ask(NEW_SOCKET) as line:
                _, [descriptor], _, _ = socket.recv_fds(line, 1, 1)
        except (OSError, ValueError) as error:
            raise SandboxLost from error
        made = socket.socket(fileno=descriptor)
        made.set_inheritable(False)
        return made

    def launch(self, request: Mapping[str, object], output: int) -> socket.socket:
        """Start a command and return the line on which its report will come."""
        message = json.dumps(request).encode() + b"\n"
        try:
            line = self._ask(RUN, output)
            line.sendall(message)
        except OSError as error:
            raise SandboxLost from error
        return line

    def _ask(self, kind: bytes, *descriptors: int) -> socket.socket:
        if self._control.fileno() < 0:
            raise ConnectionAbortedError
        ours, theirs = socket.socketpair()
        with ours, theirs, selectors.PollSelector() as selector:
            selector.register(ours, selectors.EVENT_READ)
            selector.register(self._control, selectors.EVENT_READ)  # Readable only once it has ended.
            socket.send_fds(self._control, [kind], [theirs.fileno(), *descriptors])
            # macOS may discard a socket that is closed while on its way, so wait for the receipt.
            if ours not in [key.fileobj for key, _ in selector.select(PATIENCE_SECONDS)]:
                raise ConnectionAbortedError
            ours.settimeout(PATIENCE_SECONDS)
            ours.recv(1)
            return ours.dup()
