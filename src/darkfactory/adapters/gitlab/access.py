"""Where GitLab is, and the credentials that open it."""

import os
import re
from base64 import b64encode
from typing import Self
from urllib.parse import unquote, urlsplit

from pydantic import PositiveFloat, PositiveInt, SecretStr, field_validator

from darkfactory.core.contract import Contract
from darkfactory.core.errors import InputError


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

    @field_validator("url", "token", "read_token", "merge_token", "ca_file", mode="before")
    @classmethod
    def _without_pasted_whitespace(cls, value: object) -> object:
        text = value.get_secret_value() if isinstance(value, SecretStr) else value
        return (text.strip() or None) if isinstance(text, str) else text

    @field_validator("url")
    @classmethod
    def _is_a_plain_address(cls, url: str | None) -> str | None:
        if url and (origin(url)[0] not in ("http", "https") or not origin(url)[1] or "@" in url):
            raise ValueError(
                "give GitLab's web address without credentials, such as https://gitlab.example.com"
            )
        return url and url.rstrip("/").removesuffix("/api/v4")

    @classmethod
    def from_environment(cls) -> Self:
        """A token is never sent to a server that nobody named, so there is no default address."""
        return cls(url=os.environ.get("GITLAB_URL"), token=SecretStr(os.environ.get("GITLAB_TOKEN", "")))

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
        if "@" in address or not address.lower().startswith("http") or origin(address) != origin(self.url):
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


def origin(url: str) -> tuple[str, str | None, int]:
    try:
        parts = urlsplit(url)
        return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        raise InputError("That address, or GITLAB_URL, has a malformed host or port.") from None
