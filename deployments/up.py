"""`up`: the server, the deployments, a worker and the reconciler, for as long as this process lives."""

import errno
import multiprocessing
import multiprocessing.forkserver
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from darkfactory.core.errors import Failure, InputError
from darkfactory.deployments.station import Beacon, Station


def up(station: Station, port: int, say: Callable[[str], None]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with station.occupied(), _listen(port) as listener:
        beacon = Beacon(url=_address(listener), pid=os.getpid())
        station.enter(beacon.url)
        say("Starting Prefect…")
        with station.lit(beacon), _server(station, beacon.url, listener) as server:
            listener.close()
            start_fork_server()
            # Prefect reads its settings on import, so only now.
            from darkfactory.deployments.service import serve

            serve(station, beacon, server, say)


@contextmanager
def bare_server(station: Station) -> Iterator[subprocess.Popen[bytes]]:
    """The server alone, on any free port. With no worker, no run moves."""
    with station.occupied(), _listen(0) as listener:
        station.enter(url := _address(listener))
        with _server(station, url, listener) as server:
            listener.close()
            yield server


def start_fork_server() -> None:
    """It inherits the environment, so Prefect's settings must be there first."""
    multiprocessing.set_forkserver_preload(["darkfactory.deployments.preload"])
    multiprocessing.forkserver.ensure_running()


def check_running(station: Station, server: subprocess.Popen[bytes]) -> None:
    if server.poll() is not None:
        raise Failure("configuration", f"The Prefect server has stopped. Its log is {station.log}")


def await_server(station: Station, server: subprocess.Popen[bytes]) -> None:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True) as client:
        while client.api_healthcheck() is not None:
            check_running(station, server)
            time.sleep(0.1)


def _address(listener: socket.socket) -> str:
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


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
