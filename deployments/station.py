"""The embedded Prefect installation: its secrets, its settings, and whether it is running."""

import base64
import fcntl
import os
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from darkfactory.actions.home import Home
from darkfactory.actions.team import Team, check_storage, has_workers, team_of
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.core.contract import Contract
from darkfactory.core.errors import Failure, InputError
from darkfactory.core.snapshot import Snapshot

DEFAULT_PORT = 4200
USER = "factory"
CREDENTIALS = ("ANTHROPIC_", "AWS_", "GITLAB_", "DARKFACTORY_MODEL", "DARKFACTORY_DATABASE", "PGPASSWORD")
"""How the names of environment variables that may hold one begin."""
QUIET_FLOW_RUNS = {
    "PREFECT_LOGGING_TO_API_BATCH_INTERVAL": "0.5",
    "PREFECT_LOGGING_LEVEL": "WARNING",
    # The executor records and tells every failure of a task, without the traceback.
    "PREFECT_LOGGING_LOGGERS_PREFECT_TASK_RUNS_LEVEL": "CRITICAL",
}


class Beacon(Contract):
    """What `up` tells the other commands."""

    url: str
    pid: int
    ready: bool = False
    uses_blocks: bool = False
    blocks_shape_commands: bool = False
    """Whether one changes the policy or the sandbox. Only then must `check` start a server to read them."""
    gitlab_url: str | None = None
    """The GitLab for which it has a token."""
    problem: str | None = None
    """Why no run could start with its settings."""


class Station:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.folder = home.path / "prefect"
        if not home.untouched:
            self.folder.mkdir(exist_ok=True)
        self.log = home.path / "server.log"
        self.up_log = home.path / "up.log"
        self._beacon = home.path / "server.json"
        self._password = home.path / "password"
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
        return _secret(self._password, f"{USER}:{secrets.token_urlsafe(18)}")

    def how_to_sign_in(self, *, reveal: bool) -> str:
        """Output that is not a terminal ends up in logs, so it gets only the password's place."""
        return f"Sign in with the password {self.password if reveal else f'in {self._password}'}"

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

    def await_ready(self) -> Beacon:
        while beacon := self.running():
            if beacon.ready:
                return beacon
            time.sleep(0.1)
        raise Failure("configuration", f"Dark Factory stopped while it was starting. See {self.log}")

    def signal(self, beacon: Beacon) -> None:
        draft = self._beacon.with_suffix(".draft")
        draft.write_text(beacon.model_dump_json())
        draft.replace(self._beacon)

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

    def enter(self, url: str) -> None:
        """Point this process at the embedded server, whatever the user's own Prefect settings say."""
        for name in [name for name in os.environ if name.upper().startswith("PREFECT_")]:
            del os.environ[name]
        os.environ |= {
            "DARKFACTORY_HOME": str(self.home.path),
            "PREFECT_HOME": str(self.folder),
            "PREFECT_API_URL": f"{url}/api",
            "PREFECT_API_AUTH_STRING": self.password,
            "PREFECT_RESULTS_LOCAL_STORAGE_PATH": str(self.home.results),
            "PREFECT_WORKER_QUERY_SECONDS": "0.25",
            "PREFECT_WORKER_PREFETCH_SECONDS": "0",
            **QUIET_FLOW_RUNS,
            "DO_NOT_TRACK": "1",
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
            "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
        }
        for name in ("NO_PROXY", "no_proxy"):
            os.environ[name] = ",".join(filter(None, [os.environ.get(name), "127.0.0.1"]))
        # Prefect also reads prefect.toml, pyproject.toml and .env from the current folder.
        os.chdir(self.folder)

    def lacks_token_for(self, addresses: Sequence[str]) -> bool:
        """Whether one is on the GitLab that the factory last worked with, and this process cannot open it."""
        known, ours = self.team or self.last_beacon(), self.home.gitlab
        theirs = GitLabAccess(url=known.gitlab_url if known else None)
        return any(theirs.path_of(each) and not (ours.token and ours.path_of(each)) for each in addresses)

    def connect_gitlab(self) -> None:
        """Give a command the GitLab block's credentials. That imports Prefect, so only if it must."""
        if self.team:
            if not self.home.gitlab.token and self.team.gitlab_url:
                self._connect_team_gitlab()
        elif (beacon := self.running()) and beacon.uses_blocks:
            with chdir(self.folder):
                self.enter(beacon.url)
                from darkfactory.blocks.settings import load_operator

                self.home.connect(load_operator().gitlab)

    def reach_work(self, run: Snapshot) -> None:
        """Get ready to read a run's commits, which may have been made on another machine."""
        check_storage(self.home)
        if self.team and run.source.on_gitlab:
            self.connect_gitlab()

    def _connect_team_gitlab(self) -> None:
        from prefect.settings import get_current_settings

        from darkfactory.blocks.settings import load_operator
        from darkfactory.deployments.team import check_server

        if get_current_settings().api.url:
            check_server()
            self.home.connect(load_operator().gitlab)

    def server_environment(self, url: str) -> dict[str, str]:
        key = _secret(self.home.path / "encryption.key", base64.urlsafe_b64encode(os.urandom(32)).decode())
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(CREDENTIALS)}
        return inherited | {
            "PREFECT_SERVER_API_AUTH_STRING": self.password,
            "PREFECT_SERVER_API_CSRF_PROTECTION_ENABLED": "true",
            "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": url,
            "PREFECT_SERVER_ENCRYPTION_KEY": key,
            "PREFECT_SERVER_UI_API_URL": f"{url}/api",
            "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(self.folder / "ui"),
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
            "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
            "PREFECT_SERVER_DATABASE_CONNECTION_TIMEOUT": "60",
        }

    def link(self, flow_run_id: str | None) -> str | None:
        if self.team:
            return f"{self.team.url}/runs/flow-run/{flow_run_id}" if flow_run_id else None
        beacon = self.last_beacon()
        return f"{beacon.url}/v2/runs/flow-run/{flow_run_id}" if beacon and flow_run_id else None


def _secret(path: Path, fresh: str) -> str:
    if not path.exists():
        draft = path.with_suffix(".draft")
        draft.touch(mode=0o600)
        draft.write_text(fresh)
        draft.replace(path)
    return path.read_text().strip()
