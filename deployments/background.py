"""Starting and stopping `up` from another command."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from darkfactory.core.errors import Failure
from darkfactory.deployments.station import DEFAULT_PORT, Beacon, Station

STOP_SECONDS = 20


def start_in_background(
    station: Station, port: int | None = None, env: Mapping[str, str] | None = None
) -> Beacon:
    log = station.home.path / "up.log"
    with log.open("ab") as output:
        process = subprocess.Popen(
            [
                sys.executable,
                "-m",
                "darkfactory",
                "up",
                "--port",
                str(_usual_port() if port is None else port),
            ],
            env={**(os.environ if env is None else env), "DARKFACTORY_HOME": str(station.home.path)},
            cwd=station.folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    while not ((beacon := station.running()) and beacon.ready):
        if process.poll() is not None and beacon is None:
            raise Failure("configuration", f"Dark Factory did not start:\n{log.read_text()[-2000:]}")
        time.sleep(0.1)
    return beacon


@contextmanager
def attached(station: Station, env: Mapping[str, str]) -> Iterator[Beacon]:
    """A factory on any free port, for as long as the block lasts."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield start_in_background(station, 0, env)
    finally:
        stop(station)
        signal.signal(signal.SIGTERM, previous)


def _usual_port() -> int:
    """Nobody asked for a port, so any free one will do when the user's own Prefect has the usual one."""
    try:
        socket.create_server(("127.0.0.1", DEFAULT_PORT)).close()
    except OSError:
        return 0
    return DEFAULT_PORT


def stop(station: Station) -> bool:
    if (beacon := station.running()) is None:
        return False
    os.kill(beacon.pid, signal.SIGTERM)
    deadline = time.monotonic() + STOP_SECONDS
    while station.running():
        if time.monotonic() > deadline:
            os.kill(beacon.pid, signal.SIGKILL)
        time.sleep(0.1)
    return True
