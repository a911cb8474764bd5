"""Setting up the operator's blocks by asking."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import typer
from pydantic import SecretStr, ValidationError

from darkfactory.actions.home import Home
from darkfactory.actions.settings import Operator
from darkfactory.adapters.environments.settings import AwsSettings
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.adapters.model.access import ModelAccess
from darkfactory.cli.terminal import complain, say
from darkfactory.core.contract import Contract, explain
from darkfactory.core.errors import InputError
from darkfactory.core.markup import one_line
from darkfactory.deployments.block_store import BlockStore, open_block_store
from darkfactory.deployments.station import Station

Settings = TypeVar("Settings", bound=Contract)

_OF_PROVIDER = {
    "anthropic": ("api_key", "base_url"),
    "bedrock": ("aws_region", "aws_profile", "aws_access_key_id", "aws_secret_access_key", "base_url"),
}
_GITLAB = ("url", "token", "read_token", "merge_token", "ca_file")
_AWS = ("repositories", "url", "branch", "gitlab_environment", "role_arn", "external_id", "profile")
_ECS = ("region", "cluster", "service", "image_tag")


@dataclass(frozen=True)
class _Part:
    title: str
    contract: type[Contract]
    ask: Callable[[Operator], Contract]
    named: bool = False


def interview(operator: Operator) -> None:
    """`operator` is the environment's. A block replaces that, so its values are offered."""
    parts = (
        _Part("model", ModelAccess, _model),
        _Part("GitLab", GitLabAccess, _gitlab),
        _Part("AWS acceptance environment", AwsSettings, _aws, named=True),
    )
    say("\nNow the operator's settings, which are saved as Prefect blocks. Each is optional.")
    say("Enter takes the value in [brackets], and - clears it.")
    with ExitStack() as stack:

        @cache
        def store() -> BlockStore:
            say("Opening Prefect's blocks…")
            return stack.enter_context(open_block_store(Station(Home())))

        saved = [part for part in parts if _offer(part, store, operator)]
    if saved:
        say("\nWith `darkfactory up` running, `darkfactory doctor --online` tries what you saved.")


def _offer(part: _Part, store: Callable[[], BlockStore], operator: Operator) -> bool:
    if not typer.confirm(f"\nSet up the {part.title} block?"):
        return False
    name = _name() if part.named else "default"
    if store().holds(part.contract, name) and not typer.confirm(f'"{name}" exists. Replace all of it?'):
        return False
    while True:
        try:
            settings = part.ask(operator)
        except InputError as error:
            complain(str(error))
            if not typer.confirm("Try again?", default=True):
                return False
        else:
            store().save(settings, name)
            say(f'Saved the {part.title} block "{name}".')
            return True


def _name() -> str:
    while not re.fullmatch("[a-z0-9-]{1,100}", name := typer.prompt("Its name", "uat").strip()):
        complain("Use lower-case letters, digits and hyphens.")
    return str(name)


def _model(operator: Operator) -> ModelAccess:
    provider = _fill(ModelAccess, ["provider"], {"provider": operator.model.provider}).provider
    # One provider's gateway is not the other's.
    offered = dict(operator.model) if provider == operator.model.provider else {"provider": provider}
    access = _fill(ModelAccess, _OF_PROVIDER[provider], offered)
    if problem := access.problem():
        raise InputError(problem)
    return access


def _gitlab(operator: Operator) -> GitLabAccess:
    url = _fill(GitLabAccess, _GITLAB[:1], dict(operator.gitlab)).url
    # A token is offered only for the server that it is from.
    offered = dict(operator.gitlab) if url == operator.gitlab.url else {"url": url}
    access = _fill(GitLabAccess, _GITLAB[1:], offered) if url else None
    if not (access and access.token):
        raise InputError("GitLab needs both its address and the bot's token.")
    return access


def _aws(_: Operator) -> AwsSettings:
    settings = _fill(AwsSettings, [*_AWS, *_ECS], {})
    while actor := typer.prompt(
        "An account that tests sign in with, or Enter", "", show_default=False
    ).strip():
        passwords = settings.passwords | {actor: typer.prompt("Its password", hide_input=True)}
        try:
            settings = AwsSettings.model_validate(dict(settings) | {"passwords": passwords})
        except ValidationError as error:
            complain(explain(error))
    return settings


def _fill(contract: type[Settings], names: Sequence[str], offered: Mapping[str, Any]) -> Settings:
    """Asks for these fields, and again for any that is wrong."""
    values, wrong = dict(offered), list(names)
    while True:
        for name in wrong:
            values[name] = _ask(contract, name, offered.get(name))
        try:
            return contract.model_validate(values)
        except ValidationError as error:
            if not (wrong := [name for name in names if any(name in each["loc"] for each in error.errors())]):
                raise InputError(explain(error)) from None
            complain(explain(error))


def _ask(contract: type[Contract], name: str, offered: Any) -> Any:
    field = contract.model_fields[name]
    say(f"  {one_line(field.description or '')}")
    if "SecretStr" in str(field.annotation):
        hint = "Enter keeps the environment's" if offered else "hidden"
        typed = typer.prompt(f"{name} ({hint})", "", show_default=False, hide_input=True).strip()
        return SecretStr(typed) if typed else offered
    if field.is_required():
        typed = typer.prompt(name).strip()
        return typed.replace(",", " ").split() if name == "repositories" else typed
    usual = offered or field.default or ""
    typed = typer.prompt(name, usual, show_default=bool(usual)).strip()
    return "" if typed == "-" else typed
