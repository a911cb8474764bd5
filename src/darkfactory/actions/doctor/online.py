"""The services that a run would call. Each request only reads, but for one token from each model."""

from contextlib import closing
from datetime import date, timedelta
from typing import Any

from pydantic import SecretStr

from darkfactory.actions.doctor.findings import Seen
from darkfactory.adapters.environments.ecs import EcsService
from darkfactory.adapters.environments.settings import AwsSettings
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.adapters.gitlab.client import Client, unless_missing
from darkfactory.adapters.gitlab.discovery import projects_at
from darkfactory.adapters.gitlab.members import DEVELOPER, MAINTAINER, Members
from darkfactory.adapters.model.access import ModelAccess
from darkfactory.adapters.model.client import Model
from darkfactory.adapters.objects import Objects
from darkfactory.core.errors import InputError

EXPIRY_NOTICE = timedelta(days=14)
MOST_PROJECTS = 10
"""Of one group, to stay within GitLab's rate limit."""
SCOPES = {
    "token": ("api", "write_repository"),
    "read_token": ("read_api", "read_repository"),
    "merge_token": ("api",),
}
_INCLUDED_IN = {"read_api": "api", "read_repository": "write_repository"}
_PROTECT = "Under Settings > Repository > Protected branches, let only Maintainers push and merge."


def model(access: ModelAccess, name: str) -> Seen:
    with closing(Model(access)) as client:
        client.probe(name)
    yield "ok", f"{name} answered"


def token(access: GitLabAccess, field: str) -> Seen:
    found = _get(access, getattr(access, field), "/personal_access_tokens/self")
    held, expires = found["scopes"], found.get("expires_at")
    if lacking := [scope for scope in SCOPES[field] if not {scope, _INCLUDED_IN.get(scope)} & set(held)]:
        yield "failed", f"It lacks {' and '.join(lacking)}. Make one with {' and '.join(SCOPES[field])}."
    elif expires and date.fromisoformat(expires) < date.today() + EXPIRY_NOTICE:
        yield "warning", f"It expires on {expires}. Rotate it in GitLab, and give Dark Factory the new one."
    else:
        yield "ok", f"{', '.join(held)}; {f'until {expires}' if expires else 'it never expires'}"


def projects(access: GitLabAccess, path: str, base: str | None) -> Seen:
    """A project, or those of a group."""
    bot = Client(access, access.token)
    bot_id = _get(access, access.token, "/user")["id"]
    found = projects_at(Client(access, access.read_token or access.token), path, ())
    merger_id = _get(access, access.merge_token, "/user")["id"] if access.merge_token else None
    for each in found[:MOST_PROJECTS]:
        yield from _project(bot, each, base, bot_id, merger_id)
    if len(found) > MOST_PROJECTS:
        yield "ok", f"{path} has {len(found) - MOST_PROJECTS} more projects. Name one with --repo to check it"


def _project(bot: Client, path: str, base: str | None, bot_id: int, merger_id: int | None) -> Seen:
    members = Members(lazy := bot.projects.get(path, lazy=True))
    if (level := members.level(bot_id)) < DEVELOPER:
        yield "failed", f"The bot cannot push to {path}. Give it the Developer role there."
        return
    name = base or bot.projects.get(path).default_branch
    if (branch := unless_missing(lambda: lazy.branches.get(name))) is None:
        yield "failed", f"{path} has no branch {name}. Correct --base."
        return
    where = f"{name} of {path}"
    open_to_developers = not branch.protected or branch.developers_can_push or branch.developers_can_merge
    if level >= MAINTAINER:
        yield "warning", f"The bot is more than a Developer in {path}, so it may merge. Make it a Developer."
    elif open_to_developers or branch.can_push:
        yield "warning", f"The bot may change {where}, so GitLab does not enforce the human merge. {_PROTECT}"
    else:
        yield "ok", f"The bot is a Developer, and {where} is protected from it"
    if merger_id and members.level(merger_id) < (DEVELOPER if open_to_developers else MAINTAINER):
        yield "warning", f"The merge_token's role may not merge into {where}. Make its user a Maintainer."


def aws_role(settings: AwsSettings) -> Seen:
    EcsService(settings, "doctor").credentials()
    yield "ok", f"{settings.role_arn} was assumed"


def store(objects: Objects) -> Seen:
    objects.exists("doctor")
    yield "ok", f"{objects.location} can be listed. Writing was not tried"


def _get(access: GitLabAccess, secret: SecretStr | None, path: str) -> dict[str, Any]:
    found = Client(access, secret).http_get(path)
    if not isinstance(found, dict):
        raise InputError(f"{access.url} did not answer as GitLab does. Correct the address.")
    return found
