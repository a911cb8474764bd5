"""Setting up the demo: a repository, the scripted model and a factory of its own, all temporary."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from darkfactory.actions.home import Home
from darkfactory.actions.intake import Submission, new_run_id, prepare
from darkfactory.actions.settings import operator_from_environment
from darkfactory.adapters.browser import find_chromium
from darkfactory.adapters.git.command import require_git
from darkfactory.adapters.sandbox import check_sandbox
from darkfactory.core.errors import Failure
from darkfactory.demo.messages_api import serve_messages
from darkfactory.demo.model import REQUEST, answer
from darkfactory.deployments.background import attached
from darkfactory.deployments.prefect_settings import CREDENTIALS
from darkfactory.deployments.station import Station

APPLICATION = Path(__file__).with_name("application")
_NOT_INHERITED = (*CREDENTIALS, "DARKFACTORY_POLICY", "DARKFACTORY_RECEIPTS")


@dataclass(frozen=True)
class Show:
    station: Station
    repo: Path
    run_id: str

    def history(self) -> str:
        return _git(self.repo, "log", "--format=  %h %s")


def make_repository(path: Path) -> Path:
    shutil.copytree(APPLICATION, path, ignore=shutil.ignore_patterns("__pycache__"))
    _git(path, "init", "--quiet", "--initial-branch=main")
    _git(path, "add", ".")
    _git(path, "commit", "--quiet", "--message", "Keep a list of books")
    return path


@contextmanager
def staged(say: Callable[[str], None]) -> Iterator[Show]:
    require_git()
    check_sandbox(operator_from_environment().sandbox)
    if find_chromium() is None:
        raise Failure(
            "configuration", "The demo needs Chromium. Install it, or run: playwright install chromium"
        )
    with tempfile.TemporaryDirectory(prefix="darkfactory-demo-") as folder, serve_messages(answer) as url:
        repo, station = make_repository(Path(folder, "reading-list")), Station(Home(Path(folder, "home")))
        env = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
        say("Starting Prefect…")
        with attached(
            station, env | {"ANTHROPIC_API_KEY": "scripted-model", "ANTHROPIC_BASE_URL": url}
        ) as beacon:
            say(f"Watch it at {beacon.url} with the password {station.password}\n\nThe request: {REQUEST}\n")
            station.home.ledger.create(
                run_id := new_run_id(), prepare(station.home, Submission(REQUEST, [str(repo)]))
            )
            yield Show(station, repo, run_id)


def _git(repo: Path, *arguments: str) -> str:
    identity = ("-c", "user.name=Demo", "-c", "user.email=demo@example.com")
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(["git", "-C", repo, *identity, *arguments], env=env, text=True)
