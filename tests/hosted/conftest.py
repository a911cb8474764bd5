import pytest

from tests.support.cast import Cast
from tests.support.gitlab import GitLab
from tests.support.hosted import Hosted
from tests.support.ledgers import violations_in
from tests.support.model_server import ModelServer


@pytest.fixture
def cast():
    return Cast()


@pytest.fixture
def gitlab(tmp_path, request):
    with GitLab(tmp_path, **getattr(request, "param", {})) as server:
        yield server


@pytest.fixture
def world(tmp_path, cast, gitlab):
    with ModelServer(cast) as server:
        yield (world := Hosted(tmp_path, cast, server, gitlab))
    assert server.violations == []
    assert violations_in(world.home) == []
    assert [each for each in gitlab.quick_actions if each.user.bot] == []
    assert [each for each in gitlab.mentions if each.user.bot] == []
