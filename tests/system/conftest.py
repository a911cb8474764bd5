import re

import pytest

from tests.support.factory import Factory


def crashes_in(log):
    """Not those of Prefect's server when a client leaves during a request, as a browser may."""
    entries = re.split(r"^(?=\d\d:\d\d:\d\d\.\d+ \|)", log, flags=re.MULTILINE)
    return [
        each for each in entries if "Traceback" in each and "starlette.requests.ClientDisconnect" not in each
    ]


@pytest.fixture(scope="module")
def unstarted(tmp_path_factory):
    with Factory(tmp_path_factory.mktemp("factory")) as factory:
        yield factory


@pytest.fixture
def factory(unstarted):
    """The module's one factory, running. It is left with no open run for the next test."""
    yield unstarted if unstarted.station.running() else unstarted.up()
    unstarted.cancel_open_runs()
    assert unstarted.server.violations == []
    said = unstarted.forget_output()
    assert crashes_in(said) == [], said
