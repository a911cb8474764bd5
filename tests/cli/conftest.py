import pytest

from tests.cli.command import Command
from tests.line.conftest import cast, world

__all__ = ["cast", "world"]


@pytest.fixture
def darkfactory(world):
    return Command(world)
