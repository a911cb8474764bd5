"""Writes docs/reference from the commands' help and the settings' docstrings. `make docs` runs it."""

import json
import re
from pathlib import Path

from pydantic_core import to_jsonable_python
from typer.main import get_command

from darkfactory.actions.home import VARIABLES
from darkfactory.adapters.environments.settings import AwsSettings, LocalSettings, PipelineSettings
from darkfactory.adapters.gitlab.access import GitLabAccess
from darkfactory.adapters.model.access import ModelAccess
from darkfactory.adapters.sandbox.settings import SandboxSettings
from darkfactory.cli.main import COMMANDS, app_for
from darkfactory.core.config import CheckTable, Config, Process, Service, Uat
from darkfactory.core.markup import one_line, paragraphs
from darkfactory.core.policy import ROLES, GitLabPolicy, Policy, RoleSettings
from darkfactory.core.pricing import PRICES, Price
from scripts import diagrams

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
_NOTICE = "<!-- Written by `make docs`. Change the help or the docstring in the code instead. -->"
_COMMON = ("RUN", "--json")


def pages() -> dict[Path, str]:
    parts = {"commands.md": _commands(), "settings.md": _settings(), "toml.md": _toml()}
    written = {FOLDER / name: paragraphs(each[0], _NOTICE, *each[1:]) + "\n" for name, each in parts.items()}
    return written | {
        FOLDER.parent / f"images/{draw.__name__}.svg": draw() for draw in (diagrams.parts, diagrams.stages)
    }


def _commands() -> list[str]:
    parts = [
        "# Commands",
        "Exit codes are 0 for done, 1 for failed, and 2 for bad usage or input. "
        "`RUN` is a run's id, or the start of it. `--json` prints JSON.",
    ]
    for name, command in get_command(app_for(COMMANDS)).commands.items():
        shown = [each for each in command.params if not each.hidden]
        arguments = [each for each in shown if each.param_type_name == "argument"]
        options = [each for each in shown if each not in arguments]
        ordered = [*arguments, *options]
        usage = [_form(each) if each.required else f"[{_form(each)}]" for each in ordered]
        rows = [
            (f"`{_form(each)}`", _help(each)) for each in ordered if each.help and _form(each) not in _COMMON
        ]
        parts += [f"## {name}", _prose(command.help), " ".join(["    darkfactory", name, *usage])]
        parts.append(_table(("Given", "Meaning"), rows) if rows else "")
    return parts


def _form(parameter) -> str:
    value = (parameter.metavar or parameter.name.upper()).strip("[]")
    if parameter.param_type_name == "argument":
        return value
    return parameter.opts[0] if parameter.is_flag else f"{parameter.opts[0]} {value}"


def _help(parameter) -> str:
    stated = not parameter.default or "Default" in parameter.help
    return _prose(parameter.help if stated else f"{parameter.help} Default: {parameter.default}.")


def _settings() -> list[str]:
    def group(title: str, contract) -> list[str]:
        where = f"The block **Dark Factory {title}**, or `DARKFACTORY_{title.upper()}__FIELD`."
        return [f"## {title}", where, _fields(contract)]

    prices = [(f"`{name}`", *map(str, (it.input, it.output, it.cache_read))) for name, it in PRICES.items()]
    return [
        "# Settings",
        "These are the operator's. [Operating](../operating.md#settings) says how to give them.",
        *("## Variables", "These have no block."),
        _table(("Variable", "Meaning"), [(f"`{name}`", _prose(text)) for name, text in VARIABLES.items()]),
        *group("Model", ModelAccess),
        *group("Policy", Policy),
        *("### A role", f"The roles are {', '.join(f'`{role}`' for role in ROLES)}.", _fields(RoleSettings)),
        *("### A price", _prose(Price.__doc__), _fields(Price)),
        _table(("Built in", "`input`", "`output`", "`cache_read`"), prices),
        *("### The policy for GitLab", _fields(GitLabPolicy)),
        *group("Sandbox", SandboxSettings),
        *group("GitLab", GitLabAccess),
        "## Environments",
        "[Blocks under any name](../environments.md#choosing-one), or `DARKFACTORY_ENVIRONMENTS`. Each has:",
        _fields(LocalSettings),
        *("A `pipeline` or `aws` environment also has:", _fields(PipelineSettings, beyond=LocalSettings)),
        *("An `aws` environment also has:", _fields(AwsSettings, beyond=PipelineSettings)),
    ]


def _toml() -> list[str]:
    tables = {
        "A check": CheckTable,
        "`[services.NAME]`": Service,
        "`[uat]`": Uat,
        "`[uat.processes.NAME]`": Process,
    }
    return [
        "# Keys of darkfactory.toml",
        "[Describing a repository](../configuration.md) has examples.",
        _fields(Config),
        *(part for title, contract in tables.items() for part in (f"## {title}", _fields(contract))),
    ]


def _fields(contract, beyond=None) -> str:
    rows = []
    for name, field in contract.model_fields.items():
        if (beyond and name in beyond.model_fields) or (contract is LocalSettings and name == "kind"):
            continue
        if not field.description:
            raise SystemExit(f"Give {contract.__name__}.{name} a docstring. The manual is made from it.")
        rows.append((f"`{field.alias or name}`", _default(field), _prose(field.description)))
    return _table(("Field", "Default", "Meaning"), rows)


def _default(field) -> str:
    if field.is_required():
        return "Required"
    if field.default_factory or field.default in (None, "", ()):
        return ""
    return f"`{json.dumps(to_jsonable_python(field.default))}`"


def _prose(text: str) -> str:
    """Docstrings are plain text, with `code` in backticks."""
    pieces = one_line(text).split("`")
    pieces[::2] = [re.sub(r"[*\[\]]", r"\\\g<0>", piece).replace("<", "&lt;") for piece in pieces[::2]]
    return "`".join(pieces)


def _table(heads, rows) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def _cell(text: str) -> str:
    # Renderers disagree on how to write a bar inside code in a table.
    return text.replace("|", " or ")


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for path, text in pages().items():
        path.write_text(text)
