"""The folder in which the factory keeps everything, and the way to its ledger and forges."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_data_path

from darkfactory.actions.settings import Operator, operator_from_environment, typed_text_masker
from darkfactory.adapters.evidence import Evidence
from darkfactory.adapters.forge.local import LocalForge
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.adapters.gitlab.pace import Pace
from darkfactory.adapters.masking import Masker
from darkfactory.adapters.objects import Objects, open_objects
from darkfactory.core.errors import InputError
from darkfactory.core.sources import GITLAB

if TYPE_CHECKING:
    from darkfactory.adapters.gitlab.client import Client
    from darkfactory.adapters.gitlab.forge import GitLabForge
    from darkfactory.ledger.runs import Ledger

VARIABLES = {
    "DARKFACTORY_HOME": "Where all data is kept. Default: the platform's user data folder.",
    "DARKFACTORY_DATABASE_URL": "A PostgreSQL database for the ledger. Default: SQLite, in the data folder.",
    "DARKFACTORY_STORAGE": "What several machines share: s3://bucket/prefix, or a folder's absolute path.",
    "DARKFACTORY_RECEIPTS": "Where receipts are exported: s3://bucket/prefix, or a folder's absolute path.",
    "DARKFACTORY_RECEIPTS_MODE": "With `required`, work waits for that export. Default: `observational`.",
}
"""What `Home` reads, for the manual."""


def _store(variable: str) -> Objects | None:
    location = os.environ.get(variable, "").strip()
    try:
        return open_objects(location) if location else None
    except InputError as error:
        raise InputError(f"{variable} is wrong: {error} Correct it, or unset it.") from None


def _receipts_required(store: Objects | None) -> bool:
    mode = os.environ.get("DARKFACTORY_RECEIPTS_MODE", "").strip() or "observational"
    if mode not in ("observational", "required"):
        raise InputError("DARKFACTORY_RECEIPTS_MODE is wrong. Set it to observational or required.")
    if mode == "required" and store is None:
        raise InputError("Receipts are required. Set DARKFACTORY_RECEIPTS to a folder or s3://bucket/prefix.")
    return mode == "required"


class Home:
    def __init__(self, path: Path | None = None, database_url: str = "", *, untouched: bool = False) -> None:
        """With a `path`, as for the demo, it keeps clear of the environment's ledger and receipts."""
        self.untouched = untouched
        """Only looked at, so the folder need not exist."""
        self._database_url = database_url
        self.receipts: Objects | None = None
        self.receipts_required = False
        if path is None:
            self._database_url = database_url or os.environ.get("DARKFACTORY_DATABASE_URL", "").strip()
            self.receipts = _store("DARKFACTORY_RECEIPTS")
            self.receipts_required = _receipts_required(self.receipts)
        chosen = path or os.environ.get("DARKFACTORY_HOME") or user_data_path("darkfactory")
        self.path = Path(chosen).expanduser().resolve()
        try:
            if not untouched:
                self.path.mkdir(parents=True, exist_ok=True)
                self.path.chmod(0o700)
        except OSError as error:
            problem = f"{self.path} cannot be used: {error.strerror}."
            raise InputError(f"{problem} Set DARKFACTORY_HOME to a folder of your own.") from None
        self.storage = _store("DARKFACTORY_STORAGE")
        """What several machines share. None if all stays in this folder."""
        self.evidence = Evidence(self.path / "evidence", self.storage and self.storage.under("evidence"))
        self.setups = self.path / "setups"
        self.results = self.path / "results"
        self._forges: dict[str, LocalForge] = {}
        self._projects: dict[str, GitLabForge] = {}
        self._gitlab: GitLabAccess | None = None
        self.block_secrets: list[str] | None = None
        """None until the blocks have been read."""

    @cached_property
    def ledger(self) -> "Ledger":
        from darkfactory.ledger.runs import Ledger  # slow to import, and help or a refusal needs none

        return Ledger(self.ledger_location)

    @property
    def ledger_location(self) -> Path | str:
        return self._database_url or self.path / "ledger.db"

    @property
    def shares_ledger(self) -> bool:
        return bool(self._database_url)

    def work(self, run_id: str) -> Path:
        return self.path / "work" / run_id

    def forge(self, repo: str) -> LocalForge:
        if repo.startswith(GITLAB):
            return self.gitlab_forge(repo)
        if repo not in self._forges:
            self._forges[repo] = LocalForge(repo, self.path / "clones")
        return self._forges[repo]

    def adopt(self, operator: Operator) -> None:
        """For a process that has read the blocks."""
        self.connect(operator.gitlab)
        self.block_secrets = operator.secrets()

    @property
    def masker(self) -> Masker:
        """For what people type, who may paste a secret."""
        return typed_text_masker(self.block_secrets or ())

    def connect(self, gitlab: GitLabAccess) -> None:
        """Use these credentials for GitLab, and not the environment's."""
        if gitlab != self._gitlab:
            self._gitlab, self._projects = gitlab, {}

    @property
    def gitlab(self) -> GitLabAccess:
        self._gitlab = self._gitlab or operator_from_environment().gitlab
        return self._gitlab

    @property
    def pace(self) -> Pace:
        if self.shares_ledger:
            from darkfactory.actions.shared_pace import SharedTurns

            return Pace(SharedTurns(self.ledger.database), self.gitlab.requests_per_minute)
        return Pace(self.path / "gitlab-requests.json", self.gitlab.requests_per_minute)

    # python-gitlab is slow to import, and most commands never need it.

    def gitlab_forge(self, repo: str) -> "GitLabForge":
        from darkfactory.adapters.gitlab.forge import GitLabForge

        if repo not in self._projects:
            self._projects[repo] = GitLabForge(
                repo.removeprefix(GITLAB), self.path / "clones", self.gitlab, self.pace
            )
        return self._projects[repo]

    def gitlab_reader(self) -> "Client":
        from darkfactory.adapters.gitlab.client import Client

        return Client(self.gitlab, self.gitlab.read_token or self.gitlab.token, self.pace)
