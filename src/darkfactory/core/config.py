"""How a repository is set up, checked and started: the contents of darkfactory.toml."""

import json
import tomllib
from collections.abc import Iterable, Sequence
from typing import Annotated

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, ValidationError

from darkfactory.core.contract import Contract, Text, explain
from darkfactory.core.errors import InputError

CONFIG_FILE = "darkfactory.toml"
MAX_CONFIG_BYTES = 100_000
_KEYS = (
    "It takes the lists setup, build, checks, reports and docs, and below them the tables [env], "
    "[services.NAME] (start, ready) and [uat] (seed, start, health, actors)."
)

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_-]*$")]


def _passable(text: str) -> str:
    if "\0" in text:
        raise ValueError("holds a NUL character, which no process can be given")
    return text


def _as_text(value: object) -> object:
    """Only whole numbers: 3.10 would become 3.1, and programs differ on how to spell true."""
    if isinstance(value, bool | float):
        raise ValueError("put this value in quotes")
    return str(value) if isinstance(value, int) else value


def _a_list(value: object) -> object:
    if isinstance(value, str):
        raise ValueError('must be a list, as in ["…"]')
    return value


Passable = Annotated[str, AfterValidator(_passable)]
Command = Annotated[Text, AfterValidator(_passable)]
Commands = Annotated[tuple[Command, ...], BeforeValidator(_a_list)]


def matching(patterns: Sequence[str], paths: Iterable[str]) -> list[str]:
    """The paths that gitignore-style `patterns` select."""
    selector = GitIgnoreSpec.from_lines(patterns)
    return [path for path in paths if selector.match_file(path)]


def _usable(patterns: tuple[str, ...]) -> tuple[str, ...]:
    matching(patterns, [])
    return patterns


Patterns = Annotated[tuple[Text, ...], BeforeValidator(_a_list), AfterValidator(_usable)]


class Service(Contract):
    start: Command
    """Runs in the foreground."""
    ready: Command
    """Succeeds once the service is up."""


class Uat(Contract):
    seed: Passable = ""
    """Creates the schema and any example data, before the application starts."""
    start: Command | None = None
    """Serves the application in the foreground on 127.0.0.1:$PORT. Leave out if it has no pages or API."""
    health: Annotated[str, StringConstraints(pattern=r"^/[!-~]*$")] = "/"
    """A path that answers below 400 once it is up."""
    actors: Annotated[tuple[Name, ...], BeforeValidator(_a_list)] = ()
    """Accounts that `seed` creates, each with the password in $UAT_PASSWORD_<NAME>."""


class Config(Contract):
    setup: Commands = ()
    """Installs dependencies into the checkout. The only commands with network access."""
    build: Commands = ()
    """Runs for every commit, before the checks."""
    checks: Commands = ()
    """Tests and linters. Each must exit 0."""
    reports: Commands = ()
    """Optional: JUnit files that the checks write. Those of pytest are found anyway."""
    docs: Patterns = ("/README*", "/CHANGELOG*", "/CHANGES*", "/docs/", "/doc/", "/mkdocs.yml")
    """Gitignore patterns for documentation, which the application never reads."""
    env: dict[Name, Annotated[Passable, BeforeValidator(_as_text)]] = Field(default_factory=dict)
    """Variables for every command. No secrets."""
    services: dict[Name, Service] = Field(default_factory=dict)
    """Databases and the like, by name, started before the checks and the application."""
    uat: Uat | None = None
    """Leave out only when there is no application or command for a person to use."""

    @property
    def toml(self) -> str:
        values = self.model_dump(mode="json", exclude_defaults=True)
        tables = {f"services.{name}": table for name, table in values.pop("services", {}).items()}
        tables |= {name: values.pop(name) for name in ("env", "uat") if name in values}
        values["docs"] = self.docs
        parts = [_assignments(values), *(f"[{name}]\n{_assignments(rows)}" for name, rows in tables.items())]
        return "\n\n".join(parts)


def _assignments(values: dict[str, object]) -> str:
    rows = (f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in values.items())
    return "\n".join(rows).replace("\x7f", "\\u007f")  # the one character that TOML escapes and JSON does not


def read_config(content: bytes, origin: str = CONFIG_FILE) -> Config:
    if len(content) > MAX_CONFIG_BYTES:
        raise InputError(
            f"{origin} is larger than {MAX_CONFIG_BYTES:,} bytes. Move long commands to scripts."
        )
    try:
        return Config.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise InputError(f"{origin} is not UTF-8 text. Save it as UTF-8.") from None
    except ValidationError as error:
        problems = explain(error).replace("\n", "; ")
        raise InputError(f"{origin} needs correcting: {problems}. {_KEYS}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{origin} is not valid TOML: {error}. Correct it and try again.") from None
