import pytest

from tests.support.factory import Factory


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
    assert "Traceback" not in said, said
