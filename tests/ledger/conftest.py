"""Whatever takes `location`, `ledger` or `opened` runs on both databases."""

import pytest

from darkfactory.actions.home import Home
from darkfactory.ledger.backend import Patience
from darkfactory.ledger.runs import Ledger
from tests.support.ledgers import REQUESTED, RUN
from tests.support.postgres import Postgres


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return tmp_path / "ledger.db"
    return request.getfixturevalue("postgres").new_schema()


@pytest.fixture
def opened(location):
    """Opens the ledger once more, as another process would."""
    ledgers = []

    def open_again(elsewhere=None, **patience):
        ledger = Ledger(elsewhere or location, Patience(**{"restart": 0, "opening": 240} | patience))
        ledgers.append(ledger)
        return ledger

    yield open_again
    for ledger in ledgers:
        ledger.database.close()


@pytest.fixture
def new_home(tmp_path, opened):
    def make():
        home = Home(tmp_path / "home")
        home.ledger = opened()
        return home

    return make


@pytest.fixture
def ledger(opened):
    ledger = opened()
    ledger.create(RUN, REQUESTED)
    return ledger
