"""How a repository is set up, checked and started: the contents of darkfactory.toml."""

import json
import tomllib
from collections.abc import Iterable, Sequence
from typing import Annotated

from pathspec import GitIgnoreSpec
from pydantic import AfterValidator, Field, StringConstraints, ValidationError

from darkfactory.core.contract import Contract, Text, explain
from darkfactory.core.errors import InputError

CONFIG_FILE = "darkfactory.toml"
MAX_CONFIG_BYTES = 100_000

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_-]*$")]


def matching(patterns: Sequence[str], paths: Iterable[str]) -> list[str]:
    """The paths that gitignore-style `patterns` select."""
    selector = GitIgnoreSpec.from_lines(patterns)
    return [path for path in paths if selector.match_file(path)]


def _usable(patterns: tuple[str, ...]) -> tuple[str, ...]:
    matching(patterns, [])
    return patterns


Patterns = Annotated[tuple[Text, ...], AfterValidator(_usable)]


class Service(Contract):
    start: Text
    """Runs in the foreground."""
    ready: Text
    """Succeeds once the service is up."""


class Uat(Contract):
    seed: str = ""
    """Loads fresh data before the application starts."""
    start: Text
    """Serves the application in the foreground on 127.0.0.1:$PORT."""
    health: Annotated[str, StringConstraints(pattern=r"^/[!-~]*$")] = "/"
    """A path that answers below 400 once it is up."""


class Config(Contract):
    setup: tuple[Text, ...] = ()
    """Installs dependencies into the checkout. The only commands with network access."""
    build: tuple[Text, ...] = ()
    """Runs for every commit, before the checks."""
    checks: tuple[Text, ...] = ()
    """Tests and linters. Each must exit 0."""
    reports: tuple[Text, ...] = ()
    """JUnit files that the checks write. Not needed for pytest."""
    docs: Patterns = ("/README*", "/CHANGELOG*", "/CHANGES*", "/docs/", "/doc/", "/mkdocs.yml")
    """Gitignore patterns for documentation, which the application never reads."""
    env: dict[Name, Annotated[str, Field(coerce_numbers_to_str=True)]] = Field(default_factory=dict)
    services: dict[Name, Service] = Field(default_factory=dict)
    uat: Uat | None = None
    """Leave out only when there is no web application."""

    @property
    def toml(self) -> str:
        values = self.model_dump(mode="json", exclude_defaults=True)
        tables = {f"services.{name}": table for name, table in values.pop("services", {}).items()}
        tables |= {name: values.pop(name) for name in ("env", "uat") if name in values}
        values["docs"] = self.docs
        parts = [_assignments(values), *(f"[{name}]\n{_assignments(rows)}" for name, rows in tables.items())]
        return "\n\n".join(parts)


def _assignments(values: dict[str, object]) -> str:
    return "\n".join(f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in values.items())


def read_config(content: bytes, origin: str = CONFIG_FILE) -> Config:
    if len(content) > MAX_CONFIG_BYTES:
        raise InputError(
            f"{origin} is larger than {MAX_CONFIG_BYTES:,} bytes. Move long commands to scripts."
        )
    try:
        return Config.model_validate(tomllib.loads(content.decode("utf-8-sig")))
    except UnicodeDecodeError:
        raise InputError(f"{origin} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{origin} is not valid TOML: {error}. Correct it and try again.") from None
    except ValidationError as error:
        problems = explain(error).replace("\n", "; ")
        keys = ", ".join(Config.model_fields)
        raise InputError(f"{origin} needs correcting: {problems}. Its keys are {keys}.") from None
