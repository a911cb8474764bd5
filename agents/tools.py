"""What a tool is, and how a model is told about it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from inspect import cleandoc
from typing import Any, Generic, TypeVar

from darkfactory.core.contract import Contract

Params = TypeVar("Params", bound=Contract)
PAGE = 40_000
"""The most characters that a tool returns at once."""


class Refused(Exception):
    """The call was wrong. The message tells the model how to put it right."""


def refuse_if(problems: list[str]) -> None:
    if problems:
        raise Refused("\n".join(problems))


@dataclass(frozen=True)
class Picture:
    """A tool's answer that the model sees as an image, after the text."""

    png: bytes
    text: str


@dataclass(frozen=True)
class Tool(Generic[Params]):
    name: str
    description: str
    params: type[Params]
    run: Callable[[Params], str | Picture | Contract]
    """Text or a picture goes back to the model. A contract is the role's result, and ends its turn."""
    repeatable: bool = True
    """Safe to run again after a crash."""
    final: bool = False

    def definition(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "input_schema": schema_of(self.params)}


@cache
def schema_of(params: type[Contract]) -> dict[str, Any]:
    """Pydantic's schema with references inlined, less what costs tokens and tells a model nothing."""
    schema = params.model_json_schema()
    definitions = schema.pop("$defs", {})

    def tidy(node: dict[str, Any]) -> dict[str, Any]:
        options = [option for option in node.pop("anyOf", ()) if option != {"type": "null"}]
        if len(options) == 1:
            node = options[0] | node
        elif options:
            node = node | {"anyOf": [tidy(dict(option)) for option in options]}
        if reference := node.pop("$ref", None):
            node = definitions[reference.rpartition("/")[2]] | node
        node = {key: value for key, value in node.items() if key not in ("title", "minLength")}
        for key in ("default", "additionalProperties", "minimum", "exclusiveMinimum"):
            if not node.get(key):
                node.pop(key, None)
        if patterns := node.pop("patternProperties", None):
            node["additionalProperties"] = next(iter(patterns.values()))
        if "description" in node:
            node["description"] = cleandoc(node["description"])
        if "properties" in node:
            node["properties"] = {name: tidy(dict(child)) for name, child in node["properties"].items()}
        for key in ("items", "additionalProperties"):
            if isinstance(node.get(key), dict):
                node[key] = tidy(dict(node[key]))
        return node

    return tidy(schema)
