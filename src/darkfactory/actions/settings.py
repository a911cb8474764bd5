"""The operator's settings, and how the environment gives them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from darkfactory.adapters.environments.settings import EnvironmentSettings, chosen_for
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.adapters.masking import Masker
from darkfactory.adapters.model.access import ModelAccess
from darkfactory.adapters.sandbox.settings import SandboxSettings
from darkfactory.core.errors import InputError
from darkfactory.core.policy import Policy
from darkfactory.core.sources import Source


@dataclass(frozen=True)
class Operator:
    policy: Policy
    sandbox: SandboxSettings
    model: ModelAccess
    gitlab: GitLabAccess = field(default_factory=GitLabAccess)
    environments: Mapping[str, EnvironmentSettings] = field(default_factory=dict)

    def environment_of(self, source: Source) -> EnvironmentSettings:
        return chosen_for(source, self.environments)

    def secrets(self) -> list[str]:
        holders = (self.model, self.gitlab, self.sandbox, *self.environments.values())
        return [secret for holder in holders for secret in holder.secrets()]


def operator_from_environment() -> Operator:
    from darkfactory.actions.variables import read_variables  # slow to import, and `status` needs none

    found = read_variables()
    model = found.model
    if model.provider == "anthropic":
        model = ModelAccess.from_environment().model_copy(update=model.model_dump(exclude_none=True))
    gitlab = GitLabAccess.from_environment().model_copy(update=found.gitlab.model_dump(exclude_none=True))
    return Operator(found.policy, found.sandbox, model, gitlab, found.environments)


def typed_text_masker(more: Sequence[str] = ()) -> Masker:
    """Knows the secrets in this process's own variables, and `more`."""
    try:
        return Masker.from_environment([*operator_from_environment().secrets(), *more])
    except InputError:  # whatever needs the settings says what is wrong with them
        return Masker.from_environment(more)
