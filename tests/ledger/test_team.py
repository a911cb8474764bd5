"""What a team's machines leave for each other in the ledger."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlmodel import update

from darkfactory.actions import team as teams
from darkfactory.actions.home import Home
from darkfactory.actions.shared_pace import SharedTurns
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.adapters.gitlab.pace import Pace
from darkfactory.core.errors import InputError
from darkfactory.deployments.reaching import lacks_token_for
from darkfactory.deployments.station import Station
from darkfactory.ledger.tables import BoardRow


@pytest.fixture
def machine(postgres, tmp_path, monkeypatch):
    url, homes = postgres.new_schema(), []

    def make(storage="storage", database=url):
        monkeypatch.setenv("DARKFACTORY_STORAGE", storage and str(tmp_path / storage))
        homes.append(Home(tmp_path / f"home-{len(homes)}", database))
        return homes[-1]

    yield make
    for home in homes:
        home.ledger.database.close()


def founded(home):
    teams.found(home, team := teams.prospect(home, "https://prefect.example.com", "pool"))
    return team


def pass_time(home, seconds):
    home.ledger.database.write(lambda each: each.execute(update(BoardRow).values(at=BoardRow.at - seconds)))


def test_a_machine_joins_only_with_the_teams_own_ledger_and_storage(machine, monkeypatch):
    with pytest.raises(InputError, match="Run `darkfactory deploy` first"):
        teams.join(machine())
    team = founded(machine())
    assert teams.join(machine()) == team == founded(machine())
    with pytest.raises(InputError, match="elsewhere is another"):
        teams.join(machine("elsewhere"))
    with pytest.raises(InputError, match="this machine has none"):
        teams.check_storage(machine(""))

    monkeypatch.setenv(teams.TEAM_VARIABLE, team.id)
    teams.check_worker(machine())
    with pytest.raises(InputError, match=r"DATABASE_URL.*\n.*DARKFACTORY_STORAGE"):
        teams.check_worker(machine("", database=""))
    monkeypatch.setenv(teams.TEAM_VARIABLE, "another")
    with pytest.raises(InputError, match="another team's ledger"):
        teams.check_worker(machine())


def test_one_worker_has_a_duty_until_it_falls_silent(machine):
    founded(home := machine())
    workers = [teams.Duties(machine()) for _ in range(4)]
    assert "No worker" in Station(home).idle()
    with ThreadPoolExecutor(4) as pool:
        taken = list(pool.map(lambda each: each.take("sweep"), workers))
    assert taken.count(True) == 1 and Station(home).idle() is None

    holder, other = workers[taken.index(True)], workers[taken.index(False)]
    assert holder.take("sweep") and other.take("rounds") and not other.take("sweep")
    pass_time(home, teams.DUTY_SECONDS + 1)
    assert other.take("sweep") and not holder.take("sweep")
    pass_time(home, teams.SILENT_SECONDS)
    assert "No worker" in Station(home).idle()


def test_a_command_without_a_token_knows_the_workers_gitlab(machine):
    founded(worker := machine())
    worker.connect(GitLabAccess(url="https://gitlab.example.com", token="dummy"))
    teams.note_gitlab(worker)
    assert lacks_token_for(Station(machine()), ["https://gitlab.example.com/acme/shop"])


def test_all_machines_share_one_budget_of_gitlab_requests(machine):
    homes = [machine() for _ in range(4)]
    for home in homes:
        home.connect(GitLabAccess(requests_per_minute=5))
        assert home.pace.has_spare()
        home.pace.take()
    assert not homes[0].pace.has_spare()

    started = time.time()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda home: Pace(SharedTurns(home.ledger.database), 1, 0.3).take(), homes))
    assert time.time() >= started + 0.9
