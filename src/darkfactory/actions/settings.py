"""The operator's settings, and the folder in which the factory keeps everything."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from darkfactory.adapters.evidence import Evidence
from darkfactory.adapters.forge.local import LocalForge
from darkfactory.adapters.model.access import ModelAccess
from darkfactory.adapters.sandbox.settings import SandboxSettings
from darkfactory.core.contract import explain
from darkfactory.core.errors import InputError
from darkfactory.core.policy import Policy
from darkfactory.ledger.runs import Ledger


@dataclass(frozen=True)
class Operator:
    policy: Policy
    sandbox: SandboxSettings
    model: ModelAccess


class _Environment(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DARKFACTORY_", env_nested_delimiter="__", extra="ignore")

    policy: Policy = Field(default_factory=Policy)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    model: ModelAccess = Field(default_factory=ModelAccess.from_environment)


def operator_from_environment() -> Operator:
    try:
        found = _Environment()
    except ValidationError as error:
        raise InputError(f"A DARKFACTORY_ variable is wrong. {explain(error)}") from None
    except SettingsError as error:
        raise InputError(f"A DARKFACTORY_ variable is not valid JSON: {error}.") from None
    return Operator(found.policy, found.sandbox, found.model)


class Home:
    def __init__(self, path: Path | None = None) -> None:
        chosen = path or os.environ.get("DARKFACTORY_HOME") or user_data_path("darkfactory")
        self.path = Path(chosen).expanduser().resolve()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self.path.chmod(0o700)
        except OSError as error:
            problem = f"{self.path} cannot be used: {error.strerror}."
            raise InputError(f"{problem} Set DARKFACTORY_HOME to a folder of your own.") from None
        self.evidence = Evidence(self.path / "evidence")
        self.setups = self.path / "setups"
        self.results = self.path / "results"
        self._forges: dict[str, LocalForge] = {}

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.path / "ledger.db")

    def work(self, run_id: str) -> Path:
        return self.path / "work" / run_id

    def forge(self, repo: str) -> LocalForge:
        if repo not in self._forges:
            self._forges[repo] = LocalForge(repo, self.path / "clones")
        return self._forges[repo]
