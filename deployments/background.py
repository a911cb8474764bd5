"""Starting and stopping `up` from another command."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from darkfactory.core.errors import Failure
from darkfactory.deployments.deadline import START_SECONDS, starting
from darkfactory.deployments.station import DEFAULT_PORT, Beacon, Station

STOP_SECONDS = 20


def start_in_background(station: Station) -> Beacon:
    return await_launched(
        station, _launch(station, os.environ, subprocess.DEVNULL, f"--port={_usual_port()}")
    )


@contextmanager
def attached(station: Station, env: Mapping[str, str]) -> Iterator[Beacon]:
    """A factory on any free port, for as long as the block lasts and this process lives."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with _launch(station, env, subprocess.PIPE, "--port=0", "--attached") as process:
            try:
                yield await_launched(station, process)
            finally:
                process.communicate()
    finally:
        signal.signal(signal.SIGTERM, previous)


def _launch(station: Station, env: Mapping[str, str], stdin: int, *options: str) -> subprocess.Popen[bytes]:
    with station.up_log.open("ab") as output:
        return subprocess.Popen(
            [sys.executable, "-m", "darkfactory", "up", *options],
            env={**env, "DARKFACTORY_HOME": str(station.home.path)},
            cwd=station.folder,
            stdin=stdin,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )


def await_launched(
    station: Station, process: subprocess.Popen[bytes], seconds: float = START_SECONDS
) -> Beacon:
    """Another command may have started one first, which will do as well."""
    try:
        for _ in starting("Dark Factory", station.up_log, seconds):
            if (beacon := station.running()) and beacon.ready:
                return beacon
            if process.poll() is not None and beacon is None:
                break
    except Failure:
        process.kill()  # its server ends with it
        raise
    said = station.up_log.read_text(errors="replace")[-2000:]
    raise Failure("configuration", f"Dark Factory did not start:\n{said}")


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
    deadline = time.monotonic() + STOP_SECONDS
    with suppress(ProcessLookupError):
        os.kill(beacon.pid, signal.SIGTERM)
        while (current := station.running()) and current.pid == beacon.pid:
            if time.monotonic() > deadline:
                os.kill(beacon.pid, signal.SIGKILL)
            time.sleep(0.1)
    return True
