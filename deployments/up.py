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
from contextlib import contextmanager, suppress

from darkfactory.core.errors import Failure, InputError
from darkfactory.deployments.deadline import SERVER_SECONDS, starting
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
def bare_server(station: Station) -> Iterator[None]:
    """The server alone, on any free port. With no worker, no run moves."""
    with station.occupied(), _listen(0) as listener:
        station.enter(url := _address(listener))
        with _server(station, url, listener) as server:
            listener.close()
            await_server(station, url, server)
            yield


def start_fork_server() -> None:
    """It inherits the environment, so Prefect's settings must be there first."""
    multiprocessing.set_forkserver_preload(["darkfactory.deployments.preload"])
    multiprocessing.forkserver.ensure_running()


def check_running(station: Station, server: subprocess.Popen[bytes]) -> None:
    if server.poll() is not None:
        raise Failure("configuration", f"The Prefect server has stopped. Its log is {station.log}")


def await_server(
    station: Station, url: str, server: subprocess.Popen[bytes], seconds: float = SERVER_SECONDS
) -> None:
    """Not through Prefect's client, whose retries would outlast the deadline."""
    import httpx  # slow to import

    with httpx.Client(trust_env=False, timeout=min(seconds, 5)) as client:
        try:
            for _ in starting("The Prefect server", station.log, seconds):
                with suppress(httpx.TransportError):
                    if client.get(f"{url}/api/health").is_success:
                        return
                check_running(station, server)
        except Failure:
            server.kill()  # a server that hangs would not notice its input closing
            raise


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
            env=station.prefect.for_server(url),
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        ) as server,
    ):
        yield server
