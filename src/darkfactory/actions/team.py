"""A factory of several machines. The ledger says whether it is one, so no command needs to ask Prefect."""

import os
import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING

from darkfactory.actions.home import Home
from darkfactory.core.contract import Contract
from darkfactory.core.errors import InputError

if TYPE_CHECKING:
    from darkfactory.ledger.board import Pinned

TEAM_VARIABLE = "DARKFACTORY_TEAM"
"""Set by the deployments, so that a flow run can tell whether its worker has the team's ledger."""
DUTY_SECONDS = 15
SILENT_SECONDS = 180
"""Three of the scheduled sweeps."""


class Team(Contract):
    id: str
    url: str
    """Of the Prefect UI."""
    pool: str
    storage: str
    """As the machine that deployed named it. Another may have mounted the same folder elsewhere."""
    gitlab_url: str | None = None
    """The GitLab for which the workers have a token."""


def team_of(home: Home) -> Team | None:
    body = _read(home, "team").body if home.shares_ledger else ""
    return Team.model_validate_json(body) if body else None


def require_sharing(home: Home) -> None:
    missing = []
    if not home.shares_ledger:
        missing.append("The ledger is a file on this machine. Set DARKFACTORY_DATABASE_URL to PostgreSQL.")
    if not home.storage:
        missing.append(
            "Unfinished work would stay on this machine. Set DARKFACTORY_STORAGE to s3://bucket/prefix, "
            "or to a folder that every machine has mounted."
        )
    if missing:
        raise InputError("\n".join(["A team's machines must share the ledger and the storage.", *missing]))
    check_storage(home)


def check_storage(home: Home) -> None:
    """A folder of the same name on each machine would pass any check but this one."""
    if (team := team_of(home)) and not (home.storage and home.storage.exists(f"teams/{team.id}")):
        found = f"{home.storage.location} is another" if home.storage else "this machine has none"
        raise InputError(
            f"The team's storage is {team.storage}, and {found}. Set DARKFACTORY_STORAGE to the team's. "
            "If it is a folder, check that it is mounted here."
        )


def prospect(home: Home, url: str, pool: str) -> Team:
    """The team as it will be once it is founded, or deployed again."""
    require_sharing(home)
    assert home.storage
    earlier = team_of(home) or Team(id=uuid.uuid4().hex, url="", pool="", storage="")
    home.storage.put(f"teams/{earlier.id}", b"")
    return earlier.model_copy(update={"url": url, "pool": pool, "storage": home.storage.location})


def found(home: Home, team: Team) -> None:
    _revise(home, "team", lambda _: team.model_dump_json())


def join(home: Home) -> Team:
    require_sharing(home)
    if (team := team_of(home)) is None:
        raise InputError(
            f"No team uses the ledger {home.ledger.database.backend.name}. Run `darkfactory deploy` first, "
            "or correct DARKFACTORY_DATABASE_URL."
        )
    return team


def check_worker(home: Home) -> None:
    """Prefect's own workers know nothing of the factory, so each flow run checks for itself."""
    if (wanted := os.environ.get(TEAM_VARIABLE)) and join(home).id != wanted:
        raise InputError("This worker has another team's ledger. Correct its DARKFACTORY_DATABASE_URL.")


def note_gitlab(home: Home) -> None:
    url = home.gitlab.url if home.gitlab.token else None

    def change(note: "Pinned") -> str | None:
        team = Team.model_validate_json(note.body)
        return team.model_copy(update={"gitlab_url": url}).model_dump_json()

    if (team := team_of(home)) and team.gitlab_url != url:
        _revise(home, "team", change)


class Duties:
    """Chores that one worker does for all, until it falls silent. That saves work; locks keep it safe."""

    def __init__(self, home: Home) -> None:
        self._home, self._name = home, uuid.uuid4().hex

    def take(self, duty: str) -> bool:
        def change(note: "Pinned") -> str | None:
            return self._name if note.body == self._name or note.age > DUTY_SECONDS else None

        # Looking first takes no lock, which a worker that froze just then would keep from the others.
        name = f"duty/{duty}"
        return change(_read(self._home, name)) is not None and _revise(self._home, name, change)


def has_workers(home: Home) -> bool:
    return _read(home, "duty/sweep").age < SILENT_SECONDS


# The ledger is slow to import, and help needs none.


def _read(home: Home, name: str) -> "Pinned":
    from darkfactory.ledger import board

    return board.read(home.ledger.database, name)


def _revise(home: Home, name: str, change: Callable[["Pinned"], str | None]) -> bool:
    from darkfactory.ledger import board

    return board.revise(home.ledger.database, name, change)
