"""The operator's settings, as the DARKFACTORY_ variables give them."""

import re

from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from darkfactory.adapters.environments.settings import EnvironmentSettings
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.adapters.model.access import ModelAccess
from darkfactory.adapters.sandbox.settings import SandboxSettings
from darkfactory.core.contract import explain
from darkfactory.core.errors import InputError
from darkfactory.core.policy import Policy

_KIND = re.compile(r"^(environments\.[^.:]+)\.(local|pipeline|aws)\b", re.MULTILINE)
"""Pydantic puts an environment's kind into the place of an error, where no variable has it."""


class Variables(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DARKFACTORY_", env_nested_delimiter="__", extra="ignore")

    policy: Policy = Field(default_factory=Policy)
    sandbox: SandboxSettings = Field(default_factory=SandboxSettings)
    model: ModelAccess = Field(default_factory=ModelAccess)
    gitlab: GitLabAccess = Field(default_factory=GitLabAccess)
    environments: dict[str, EnvironmentSettings] = Field(default_factory=dict)


def read_variables() -> Variables:
    try:
        return Variables()
    except ValidationError as error:
        lines = (line.partition(": ") for line in _KIND.sub(r"\1", explain(error)).splitlines())
        wrong = [f"DARKFACTORY_{place.replace('.', '__').upper()}: {problem}" for place, _, problem in lines]
        raise InputError("\n".join(["A setting is wrong. Correct it, or unset it.", *wrong])) from None
    except SettingsError as error:
        advice = "Give JSON, or set one field at a time, as in DARKFACTORY_POLICY__MODEL=claude-opus-5-6."
        raise InputError(f"A DARKFACTORY_ variable is not valid JSON: {error}. {advice}") from None
