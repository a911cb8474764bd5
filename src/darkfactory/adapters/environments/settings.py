"""Where each repository's acceptance tests run. A repository can change none of this."""

import re
from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PositiveFloat, SecretStr, field_validator, model_validator

from darkfactory.adapters.addresses import origin_of
from darkfactory.adapters.masking import SHORTEST_SECRET
from darkfactory.core.config import Name, Passable
from darkfactory.core.contract import Contract, Text
from darkfactory.core.errors import InputError
from darkfactory.core.sources import Source
from darkfactory.core.templates import fields_of

_PLAIN = re.compile(r"https?://(\[[0-9a-fA-F:]+\]|[\w.-]+)(:\d+)?(/[^\s?#@]*)?")
"""With no credentials, query or fragment."""
SHORTEST_COMMIT = 7


def _using(*allowed: str) -> AfterValidator:
    def check(template: str) -> str:
        if not fields_of(template) <= set(allowed):
            raise ValueError(f"may use only {', '.join(f'{{{name}}}' for name in allowed)}")
        template.format_map(dict.fromkeys(allowed, ""))
        return template

    return AfterValidator(check)


def _is_plain(address: str) -> bool:
    return bool(origin_of(address) and _PLAIN.fullmatch(address))


def _origin(address: str) -> str:
    if not _is_plain(origin := address.rstrip("/")) or urlsplit(origin).path:
        raise ValueError("give a scheme and a host alone, such as https://login.example.com")
    return origin


def _maskable(secret: SecretStr) -> SecretStr:
    if len(secret.get_secret_value().strip()) < SHORTEST_SECRET:
        raise ValueError(f"needs at least {SHORTEST_SECRET} characters, or it could not be masked")
    return secret


Secrets = dict[Name, Annotated[SecretStr, AfterValidator(_maskable)]]


class _Common(Contract):
    repositories: tuple[Text, ...] = Field(min_length=1)
    """GitLab projects or groups (acme/shop), folders or git URLs. The most specific entry wins, and a tie is
    an error."""
    origins: tuple[Annotated[Text, AfterValidator(_origin)], ...] = ()
    """What the browser may reach besides the application, such as https://login.example.com"""

    def secrets(self) -> list[str]:
        return []


class LocalSettings(_Common):
    kind: Literal["local"] = "local"


class RemoteSettings(_Common):
    SECRETS: ClassVar = ("passwords", "reset_secrets")

    url: Annotated[Text, _using("run", "slug")]
    """The application's address. May use {run} and {slug}. A * in the host is filled in by GitLab."""
    branch: Annotated[Text, _using("run")] = "uat"
    """The branch that is deployed, which the bot must be allowed to force-push to. With {run}, each run has a
    review app of its own."""
    gitlab_environment: Annotated[str, _using("run", "branch", "slug")] = "uat"
    """The environment's name in .gitlab-ci.yml. May use {run}, {branch} and {slug}."""
    version_path: Annotated[str, Field(pattern=r"^(/[!-~]*)?$")] = ""
    """A path whose answer holds the running commit's id, or its first 7 characters. It is checked with
    health."""
    passwords: Secrets = Field(default_factory=dict)
    """By actor, for the accounts that exist there. Each name in `uat.actors` needs one."""
    reset: Passable = ""
    """A command that restores fresh data before each play. It runs on the factory's machine, unconfined."""
    reset_secrets: Secrets = Field(default_factory=dict)
    """Variables for `reset`."""
    deploy_seconds: PositiveFloat = 3600
    """How long one deployment may take. Health then gets the policy's `startup_seconds`."""

    @field_validator("url")
    @classmethod
    def _is_a_plain_address(cls, url: str) -> str:
        sample = url.format(run="run", slug="slug")
        if not _is_plain(sample.replace("*", "any")) or "*" in urlsplit(sample).path:
            raise ValueError("give a web address without credentials, such as https://uat.example.com")
        if "*" in sample and not re.search(r"\*[\w-]*(\.[\w-]+){2,}$", urlsplit(sample).hostname or ""):
            raise ValueError("a * needs your own domain after it, as in https://*.review.example.com")
        return url.rstrip("/")

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        for name in ("url", "gitlab_environment", "service"):
            template = getattr(self, name, "")
            if "run" in fields_of(template) and not self.per_run:
                raise ValueError(f"branch must use {{run}}, since {name} does")
            if self.per_run and template and not (fields_of(template) or "*" in template):
                raise ValueError(f"{name} must use {{run}} or {{slug}}, since each run has its own branch")
        if not self.gitlab_environment and ("*" in self.url or not isinstance(self, AwsSettings)):
            raise ValueError("gitlab_environment must name the environment in .gitlab-ci.yml")
        return self

    @property
    def per_run(self) -> bool:
        return "run" in fields_of(self.branch)

    def secrets(self) -> list[str]:
        return [each.get_secret_value() for name in self.SECRETS for each in getattr(self, name).values()]

    def filled(self, template: str, run_id: str) -> str:
        branch = self.branch.format(run=run_id)
        slug = re.sub("[^a-z0-9]", "-", branch.lower())[:63].strip("-")  # as CI_COMMIT_REF_SLUG
        return template.format(run=run_id, branch=branch, slug=slug)


class PipelineSettings(RemoteSettings):
    kind: Literal["pipeline"] = "pipeline"


class AwsSettings(RemoteSettings):
    kind: Literal["aws"] = "aws"
    role_arn: Annotated[str, Field(pattern=r"^arn:aws[\w-]*:iam::\d{12}:role/\S+$")]
    """The role to assume in the acceptance account."""
    external_id: str = ""
    """If the role's trust policy asks for one."""
    profile: str = ""
    """Whose credentials assume the role. Empty means AWS's usual variables, files and roles."""
    region: Annotated[str, Field(pattern=r"^[a-z0-9-]+$")]
    """The cluster's region, such as eu-west-1."""
    cluster: Text
    """The ECS cluster."""
    service: Annotated[Text, _using("run", "slug")]
    """The ECS service. May use {run} and {slug}."""
    image_tag: Annotated[Text, _using("commit")] = "{commit}"
    """How the pipeline tags a commit's image. {commit:.8} is CI_COMMIT_SHORT_SHA."""

    @field_validator("image_tag")
    @classmethod
    def _names_the_commit(cls, tag: str) -> str:
        if "\0" * SHORTEST_COMMIT not in tag.format(commit="\0" * 40):
            raise ValueError(f"must hold {{commit}}, or at least its first {SHORTEST_COMMIT} characters")
        return tag


EnvironmentSettings = Annotated[LocalSettings | PipelineSettings | AwsSettings, Field(discriminator="kind")]


def chosen_for(source: Source, environments: Mapping[str, EnvironmentSettings]) -> EnvironmentSettings:
    """The one that lists the repository, or else its nearest group or folder. By default, the sandbox."""
    address = _plain(source.project or source.repo)
    claims = [
        (len(_plain(entry)), name)
        for name, settings in environments.items()
        for entry in settings.repositories
        if address.startswith(_plain(entry))
    ]
    if not claims:
        return LocalSettings(repositories=(source.repo,))
    nearest = sorted({name for length, name in claims if length == max(claims)[0]})
    if len(nearest) > 1:
        raise InputError(f"The environments {' and '.join(nearest)} both list {source.name}. Keep it in one.")
    return environments[nearest[0]]


def address_from(pattern: str, reported: str) -> str | None:
    """GitLab's address for an environment, if it fits. A job can set it, and passwords are typed there."""
    shape = re.escape(pattern).replace(r"\*", r"[a-z0-9-]+")
    found = re.fullmatch(f"({shape})(/.*)?", reported, re.IGNORECASE | re.ASCII)
    return found[1] if found else None


def _plain(repository: str) -> str:
    plain = repository.rstrip("/").removesuffix(".git") + "/"
    return plain if plain.startswith("/") else plain.lower()
