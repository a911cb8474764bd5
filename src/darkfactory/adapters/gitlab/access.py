"""Where GitLab is, and the credentials that open it."""

import os
import re
from base64 import b64encode
from typing import Self
from urllib.parse import unquote, urlsplit

from pydantic import PositiveFloat, PositiveInt, SecretStr, ValidationError, field_validator

from darkfactory.adapters.addresses import origin_of
from darkfactory.core.contract import Contract, unpadded
from darkfactory.core.errors import InputError

_GIVE_ADDRESS = "give GitLab's web address without credentials, such as https://gitlab.example.com"


class GitLabAccess(Contract):
    url: str | None = None
    """GitLab's address, with its relative root if it has one: https://example.com/gitlab"""
    token: SecretStr | None = None
    """The bot's: Developer, with the api and write_repository scopes."""
    read_token: SecretStr | None = None
    """Optional, to read groups and repositories: read_api and read_repository."""
    merge_token: SecretStr | None = None
    """Optional: may merge into base branches. Without it, people merge in GitLab."""
    ca_file: str | None = None
    """A PEM bundle, for a server with a private certificate authority."""
    timeout_seconds: PositiveFloat = 30
    """For each request."""
    requests_per_minute: PositiveInt = 80
    """For all runs together. GitLab.com's free tier allows 100, and 5,000 an hour."""
    poll_seconds: PositiveFloat = 30
    """How often to look at a pipeline, and at a waiting run's issue and merge request."""

    _unpadded = field_validator("url", "token", "read_token", "merge_token", "ca_file", mode="before")(
        unpadded
    )

    @field_validator("url")
    @classmethod
    def _is_a_plain_address(cls, url: str | None) -> str | None:
        if url and (origin_of(url) is None or "@" in url):
            raise ValueError(_GIVE_ADDRESS)
        return url and url.rstrip("/").removesuffix("/api/v4")

    @classmethod
    def from_environment(cls) -> Self:
        """A token is never sent to a server that nobody named, so there is no default address."""
        try:
            return cls(url=os.environ.get("GITLAB_URL"), token=SecretStr(os.environ.get("GITLAB_TOKEN", "")))
        except ValidationError:
            raise InputError(f"GITLAB_URL is wrong. Unset it, or {_GIVE_ADDRESS}") from None

    def secrets(self) -> list[str]:
        held = [each.get_secret_value() for each in (self.token, self.read_token, self.merge_token) if each]
        return [*held, *map(_basic, held)]

    def path_of(self, address: str) -> str | None:
        """What follows this server's root in a web or SSH address. None if it is somewhere else."""
        if self.url is None:
            return None
        root = urlsplit(self.url)
        host = re.escape(root.hostname or "")
        if ssh := re.fullmatch(rf"(?:git@{host}:|ssh://git@{host}(?::\d+)?/)(.*)", address, re.IGNORECASE):
            return ssh[1].strip("/").removesuffix(".git")
        if "@" in address or origin_of(address) != origin_of(self.url):
            return None
        path = unquote(urlsplit(address).path)
        return (
            path.removeprefix(root.path).strip("/").removesuffix(".git")
            if path.startswith(f"{root.path}/")
            else None
        )

    def git_settings(self, token: SecretStr | None) -> dict[str, str]:
        """These reach git through its environment, so the token is in no URL, argument list or file."""
        scope = f"http.{self.url}/"
        settings = {"credential.helper": "", "http.followRedirects": "false"}
        if token:
            settings[f"{scope}.extraHeader"] = f"Authorization: Basic {_basic(token.get_secret_value())}"
        return settings


def _basic(token: str) -> str:
    return b64encode(f"oauth2:{token}".encode()).decode()
