"""A spec with all that is approved along with it. Stored inside facts: a changed shape needs a migration."""

from typing import Literal

from pydantic import Field

from darkfactory.core.config import Config
from darkfactory.core.contract import Contract, digest
from darkfactory.core.sources import Source
from darkfactory.core.spec import Spec


class Link(Contract):
    repository: str
    request: str = Field(min_length=1, max_length=20_000)
    """What is needed there, complete enough to stand alone."""


class Draft(Contract):
    """What a person approves, and what is frozen by that."""

    spec: Spec
    source: Source
    config: Config
    config_origin: Literal["option", "repository", "agent", "convention"]
    linked: tuple[Link, ...] = ()
    coverage: dict[str, str] = Field(default_factory=dict)
    """Where each part of the person's document went."""
    notices: tuple[str, ...] = ()

    @property
    def digest(self) -> str:
        # Without defaults, so that a setting which a later release adds renames no stored spec.
        config = self.config.model_dump(exclude_defaults=True)
        return digest(self.spec.markdown, config, self.source.repo, self.source.branch, self.linked)
