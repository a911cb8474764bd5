import pytest

from tests.environments.site import Site
from tests.hosted.conftest import cast, gitlab, world  # noqa: F401
from tests.support import aws
from tests.support.hosted import CI
from tests.support.loopback import serving
from tests.support.world import CHECKED


@pytest.fixture
def site(world):  # noqa: F811
    """Its project cannot be started locally."""
    world.host(CI | {"darkfactory.toml": f'{CHECKED}[uat]\nhealth = "/health"\n'})
    with serving(None) as server:
        yield Site(world, server)


@pytest.fixture
def ecs(monkeypatch):
    from tests.environments.ecs import Ecs

    aws.use(monkeypatch)
    return Ecs()
