"""`up`: the server, the deployments, a worker and the reconciler, for as long as this process lives."""

import errno
import multiprocessing
import multiprocessing.forkserver
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from darkfactory.core.errors import InputError
from darkfactory.deployments.station import Beacon, Station


def up(station: Station, port: int, say: Callable[[str], None]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with station.occupied(), _listen(port) as listener:
        beacon = Beacon(url=f"http://127.0.0.1:{listener.getsockname()[1]}", pid=os.getpid())
        station.enter(beacon.url)
        say("Starting Prefect…")
        with station.lit(beacon), _server(station, beacon.url, listener) as server:
            listener.close()
            multiprocessing.set_forkserver_preload(["darkfactory.deployments.preload"])
            multiprocessing.forkserver.ensure_running()
            # Prefect reads its settings on import, so only now.
            from darkfactory.deployments.service import serve

            serve(station, beacon, server, say)


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port), backlog=512)
    except OSError as error:
        why = "is already in use" if error.errno == errno.EADDRINUSE else "cannot be opened"
        fix = "Choose another with `darkfactory up --port N`, where 0 takes any free one."
        raise InputError(f"Port {port} {why}. {fix}") from None


@contextmanager
def _server(station: Station, url: str, listener: socket.socket) -> Iterator[subprocess.Popen[bytes]]:
    with (
        station.log.open("ab") as log,
        subprocess.Popen(
            [sys.executable, "-m", "darkfactory.deployments.server", str(listener.fileno())],
            env=station.server_environment(url),
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as server,
    ):
        yield server
