"""A factory that never becomes ready is given up on."""

import re
import signal
import socket
import subprocess

import pytest

from darkfactory.actions.home import Home
from darkfactory.core.errors import Failure
from darkfactory.deployments.background import await_launched
from darkfactory.deployments.station import Beacon, Station
from darkfactory.deployments.up import await_server


@pytest.fixture
def station(tmp_path):
    return Station(Home(tmp_path))


@pytest.fixture
def hung():
    with subprocess.Popen(["sleep", "600"]) as process:
        yield process
        process.terminate()


def late(log):
    return pytest.raises(Failure, match=rf"not ready after 0.2 seconds.*{re.escape(str(log))}$")


def test_a_server_that_takes_connections_and_never_answers_is_ended(station, hung):
    with socket.create_server(("127.0.0.1", 0)) as silent, late(station.log):
        await_server(station, f"http://127.0.0.1:{silent.getsockname()[1]}", hung, 0.2)

    assert hung.wait() == -signal.SIGKILL


def test_a_background_factory_that_hangs_is_ended(station, hung):
    with late(station.up_log):
        await_launched(station, hung, 0.2)

    assert hung.wait() == -signal.SIGKILL


def test_another_commands_factory_that_hangs_is_left_alone(station, hung):
    with station.lit(Beacon(url="http://127.0.0.1:1", pid=hung.pid)), late(station.log):
        station.await_ready(0.2)

    assert hung.poll() is None
