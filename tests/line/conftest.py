import pytest

from tests.support.cast import Cast
from tests.support.ledgers import violations_in
from tests.support.model_server import ModelServer
from tests.support.world import World


@pytest.fixture
def cast():
    return Cast()


@pytest.fixture
def world(tmp_path, cast):
    with ModelServer(cast) as server:
        yield (world := World(tmp_path, cast, server))
    assert server.violations == []
    assert violations_in(world.home) == []
