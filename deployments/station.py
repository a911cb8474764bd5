"""Where this data folder's Prefect server is, and whether it is running."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from filelock import FileLock, Timeout
from pydantic import ValidationError

from darkfactory.actions.home import Home
from darkfactory.actions.links import run_link
from darkfactory.actions.team import Team, has_workers, team_of
from darkfactory.adapters.files import write_whole
from darkfactory.core.contract import Contract
from darkfactory.core.errors import Failure, InputError
from darkfactory.deployments.deadline import START_SECONDS, starting
from darkfactory.deployments.prefect_settings import PrefectSettings

DEFAULT_PORT = 4200


class Beacon(Contract):
    """What `up` tells the other commands."""

    url: str
    pid: int
    ready: bool = False
    uses_blocks: bool = False
    blocks_shape_commands: bool = False
    """Whether one changes the policy or the sandbox. Only then must `check` start a server to read them."""
    blocks_hold_secrets: bool = False
    """Only then must a command read them, to mask what a person has typed."""
    gitlab_url: str | None = None
    """The GitLab for which it has a token."""
    problem: str | None = None
    """Why no run could start with its settings."""


class Station:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.prefect = PrefectSettings(home)
        self.folder = self.prefect.folder
        if not home.untouched:
            self.folder.mkdir(exist_ok=True)
        self.log = home.path / "server.log"
        self.up_log = home.path / "up.log"
        self._beacon = home.path / "server.json"
        self._alive = home.path / "server.alive"

    @cached_property
    def team(self) -> Team | None:
        """If there is one, it takes the place of the embedded server."""
        return team_of(self.home)

    def idle(self) -> str | None:
        """If nothing is there to work on runs, that and the fix."""
        if self.team:
            fix = "`darkfactory worker` continues the work."
            return None if has_workers(self.home) else f"No worker of the team is running. {fix}"
        return None if self.running() else "Dark Factory is not running. `darkfactory up` continues the work."

    @property
    def password(self) -> str:
        return self.prefect.password

    def enter(self, url: str) -> None:
        self.prefect.enter(url)

    def how_to_sign_in(self, *, reveal: bool) -> str:
        """Output that is not a terminal ends up in logs, so it gets only the password's place."""
        return f"Sign in with the password {self.password if reveal else f'in {self.prefect.password_file}'}"

    def last_beacon(self) -> Beacon | None:
        try:
            return Beacon.model_validate_json(self._beacon.read_bytes())
        except (FileNotFoundError, NotADirectoryError, ValidationError):
            return None

    def running(self) -> Beacon | None:
        if not self._alive.exists():
            return None
        with self._alive.open() as alive:
            try:
                # Shared, so that two commands that look at once do not take each other for `up`.
                fcntl.flock(alive, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return self.last_beacon()
        return None

    def await_ready(self, seconds: float = START_SECONDS) -> Beacon:
        for _ in starting("Dark Factory", self.log, seconds, "`darkfactory down` stops it."):
            if (beacon := self.running()) is None:
                break
            if beacon.ready:
                return beacon
        raise Failure("configuration", f"Dark Factory stopped while it was starting. See {self.log}")

    def signal(self, beacon: Beacon) -> None:
        write_whole(self._beacon, beacon.model_dump_json())

    @contextmanager
    def occupied(self) -> Iterator[None]:
        try:
            lock = FileLock(self.home.path / "server.lock").acquire(timeout=1)
        except Timeout:
            where = f" at {beacon.url}" if (beacon := self.running()) else ""
            raise InputError(
                f"Dark Factory is already running{where}. `darkfactory down` stops it."
            ) from None
        with lock:
            yield

    @contextmanager
    def lit(self, beacon: Beacon) -> Iterator[None]:
        """The beacon comes first, so that nobody takes an earlier one's process id for ours."""
        self.signal(beacon)
        with self._alive.open("a") as alive:
            fcntl.flock(alive, fcntl.LOCK_EX)
            yield

    def link(self, flow_run_id: str | None) -> str | None:
        embedded = beacon.url if (beacon := self.last_beacon()) else None
        return run_link(self.team, embedded, flow_run_id) if flow_run_id and (self.team or embedded) else None
