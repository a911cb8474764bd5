"""How a repository is set up, checked and started: the contents of darkfactory.toml."""

import posixpath
import re
import shlex
import tomllib
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from darkfactory.core.contract import Contract, Text, a_list, explain
from darkfactory.core.errors import InputError
from darkfactory.core.patterns import Patterns
from darkfactory.core.toml_text import toml_text

CONFIG_FILE = "darkfactory.toml"
MAX_CONFIG_BYTES = 100_000
_KEYS = (
    "It takes the lists setup, build, checks, reports and docs, and create_guide, and below them the tables "
    "[env], [services.NAME] (kind, user, database; or start, ready), "
    "[uat] (seed, start, health, actors, commands) and [uat.processes.NAME] (start, health). "
    "A check is a command or { run, folder, timeout, report, paths }."
)

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_-]*$")]


def variable_name(name: str) -> str:
    return name.upper().replace("-", "_")


def port_variable(name: str) -> str:
    return f"{variable_name(name)}_PORT"


def password_variable(actor: str) -> str:
    return f"UAT_PASSWORD_{variable_name(actor)}"


def _passable(text: str) -> str:
    if "\0" in text:
        raise ValueError("holds a NUL character, which no process can be given")
    return text


def _as_text(value: object) -> object:
    """Only whole numbers: 3.10 would become 3.1, and programs differ on how to spell true."""
    if isinstance(value, bool | float):
        raise ValueError("put this value in quotes")
    return str(value) if isinstance(value, int) else value


Passable = Annotated[str, AfterValidator(_passable)]
Command = Annotated[Text, AfterValidator(_passable)]
Commands = Annotated[tuple[Command, ...], BeforeValidator(a_list)]


def _inside(path: str) -> str:
    plain = posixpath.normpath(path.replace("\\", "/"))
    if posixpath.isabs(plain) or plain.split("/")[0] == "..":
        raise ValueError("must be a relative path that stays inside the repository")
    return "" if plain == "." else plain


Inside = Annotated[Passable, AfterValidator(_inside)]
Health = Annotated[str, StringConstraints(pattern=r"^/[!-~]*$")]


class CheckTable(Contract):
    run: Command
    """The command."""
    folder: Inside = ""
    """Where it runs, if not at the root."""
    timeout: Annotated[int, Field(gt=0, strict=True)] | None = None
    """In seconds."""
    report: Passable = ""
    """The JUnit file that it writes, from its folder."""
    paths: Patterns = ()
    """Gitignore patterns, from the root. A task that touches none skips it; it still runs before handoff."""

    @property
    def command(self) -> str:
        """The same thing, as it would be typed at the root. A check is known by this."""
        return f"cd {shlex.quote(self.folder)} && {self.run}" if self.folder else self.run

    @property
    def report_path(self) -> str:
        return _inside(posixpath.join(self.folder, self.report)) if self.report else ""

    @model_validator(mode="after")
    def _report_is_inside(self) -> Self:
        try:
            _ = self.report_path
        except ValueError as error:
            raise ValueError(f"report {error}") from None
        return self


_COMMAND = TypeAdapter[str](Command, config=ConfigDict(defer_build=True))


def _one_check(value: object) -> object:
    """Chooses between the two forms, so that a mistake in one is not also reported for the other."""
    if isinstance(value, dict | CheckTable):
        return CheckTable.model_validate(value)
    return _COMMAND.validate_python(value)


def _table(check: str | CheckTable) -> CheckTable:
    return CheckTable(run=check) if isinstance(check, str) else check


def _distinct(checks: tuple[str | CheckTable, ...]) -> tuple[str | CheckTable, ...]:
    seen: dict[str, CheckTable] = {}
    for check in map(_table, checks):
        if seen.setdefault(check.command, check) != check:
            raise ValueError(f"{check.command!r} is there twice, with different settings. Make them one")
    return checks


Checks = Annotated[
    tuple[Annotated[str | CheckTable, BeforeValidator(_one_check)], ...],
    BeforeValidator(a_list),
    AfterValidator(_distinct),
]


class Service(Contract):
    kind: Literal["postgresql", "redis"] | None = None
    """Started empty on 127.0.0.1, on its usual port, with no password. Otherwise give `start` and `ready`."""
    user: Name = "postgres"
    """PostgreSQL's superuser."""
    database: Name = "postgres"
    """PostgreSQL's database."""
    start: Command | None = None
    """Runs in the foreground."""
    ready: Command | None = None
    """Succeeds once the service is up."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.start or self.ready) if self.kind else not (self.start and self.ready):
            raise ValueError("give either kind, or both start and ready")
        if self.kind != "postgresql" and {self.user, self.database} != {"postgres"}:
            raise ValueError('user and database go only with kind = "postgresql"')
        return self


class Process(Contract):
    start: Command
    """Runs in the foreground. Its $PORT is $<NAME>_PORT to the others, and $UAT_URL_<NAME> to a browser."""
    health: Health | None = None
    """A path that answers below 400 once it is up. Leave out if it serves no HTTP."""


class Uat(Contract):
    seed: Passable = ""
    """Creates the schema and any example data, before the application starts."""
    start: Command | None = None
    """Serves the application in the foreground on 127.0.0.1:$PORT. Leave out if it has no pages or API."""
    health: Health = "/"
    """A path that answers below 400 once it is up."""
    actors: Annotated[tuple[Name, ...], BeforeValidator(a_list)] = ()
    """Accounts that `seed` creates, each with the password in $UAT_PASSWORD_<NAME>."""
    commands: bool = False
    """Lets the tester run commands beside a served application, where the code is. Without `start` it may."""
    processes: dict[Name, Process] = Field(default_factory=dict)
    """Further parts of the application, such as an API or a worker, started in order before `start`."""


class Config(Contract):
    model_config = ConfigDict(serialize_by_alias=True)

    setup: Commands = ()
    """Installs dependencies into the checkout. The only commands with network access."""
    build: Commands = ()
    """Runs for every commit, before the checks."""
    checks_as_written: Checks = Field(default=(), alias="checks")
    """Tests and linters. Each must exit 0."""
    reports: Commands = ()
    """Optional: JUnit files that the checks write. Those of pytest are found anyway."""
    docs: Patterns = (
        "/README*",
        "/CHANGELOG*",
        "/CHANGES*",
        "/CONTRIBUTING*",
        "/docs/",
        "/doc/",
        "/mkdocs.yml",
    )
    """Gitignore patterns for documentation, which the application never reads."""
    create_guide: bool = True
    """False if a repository without a CLAUDE.md or AGENTS.md is to stay so."""
    env: dict[Name, Annotated[Passable, BeforeValidator(_as_text)]] = Field(default_factory=dict)
    """Variables for every command. No secrets."""
    services: dict[Name, Service] = Field(default_factory=dict)
    """Databases and the like, by name, started before the checks and the application."""
    uat: Uat | None = None
    """Leave out only when there is no application or command for a person to use."""

    @property
    def check_tables(self) -> dict[str, CheckTable]:
        """By command."""
        return {check.command: check for check in map(_table, self.checks_as_written)}

    @property
    def checks(self) -> tuple[str, ...]:
        """The commands, as they would be typed at the root."""
        return tuple(self.check_tables)

    @property
    def toml(self) -> str:
        return toml_text(self.model_dump(mode="json", exclude_defaults=True) | {"docs": self.docs})

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        """Each becomes part of a variable's name."""
        processes, actors = (self.uat.processes, self.uat.actors) if self.uat else ((), ())
        for names in ([*self.services, *processes], actors):
            variables = list(map(variable_name, names))
            if same := [name for name in names if variables.count(variable_name(name)) > 1]:
                raise ValueError(f"the names {' and '.join(same)} are too alike. Rename one")
        return self

    @model_validator(mode="after")
    def _fixed_ports_are_ports(self) -> Self:
        for name in map(port_variable, [*self.services, *(self.uat.processes if self.uat else ())]):
            port = self.env.get(name, "1")
            if not (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 2**16):
                raise ValueError(f"env.{name} must be a port's number, or be left out to get a free one")
        return self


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
